import math

import pytest
import torch
from torch import nn

from zoo_core.imaging.geometry import Box
from zoo_core.inference.runtime import fold_norms
from zoo_core.interfaces import Task
from zoo_core.interfaces.values import AgentOutput
from zoo_plugins import networks
from zoo_plugins.networks.blocks import Head, Pointwise
from zoo_plugins.networks.denseaspp import DenseASPPBlock
from zoo_plugins.networks.skips import Attention

TASK = Task(1, 2, (0.7, 0.365, 0.365), 0)
SMALL = {"widths": (4, 6, 8), "stem_stride": (1, 2, 2)}
BACKBONES = {
    "vnet": networks.AttentionVNet(**SMALL),
    "d1": networks.DenseASPP(variant="d1", **SMALL),
    "d2": networks.DenseASPP(variant="d2", **SMALL),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(network, kind):
    return sum(isinstance(layer, kind) for layer in network.modules())


def test_the_fast_path_leaves_no_norm():
    assert count(fold_norms(BACKBONES["d2"].build(TASK, networks.AttentionSkip())), nn.BatchNorm3d) == 0


@pytest.mark.parametrize(("name", "blocks", "gates"), [("vnet", 0, 2), ("d1", 2, 0), ("d2", 1, 2)])
def test_where_the_variants_have_denseaspp_and_attention(name, blocks, gates):
    network = BACKBONES[name].build(TASK, networks.AttentionSkip())
    assert (count(network, DenseASPPBlock), count(network, Attention)) == (blocks, gates)


def test_attention_by_hand():
    gate = Attention(1, 1, 1)
    weights = {"c_l.weight": 2, "c_l.bias": 0, "c_h.weight": -1, "m.weight": 1, "m.bias": 0}
    gate.load_state_dict(
        {key: torch.full_like(value, weights[key]) for key, value in gate.state_dict().items()}
    )
    low, high = torch.tensor([2.0, 1.0]), torch.tensor([3.0, 5.0])
    merged = gate(low.view(1, 1, 1, 1, 2), high.view(1, 1, 1, 1, 2))
    # relu(2·2 − 3) = 1 and relu(2·1 − 5) = 0
    assert merged.flatten().tolist() == pytest.approx([2 / (1 + math.exp(-1)), 1 * 0.5, 3, 5])


def test_pointwise_and_head_are_the_convolutions_that_they_stand_for():
    features, pointwise, head = torch.randn(2, 3, 4, 5, 6), Pointwise(3, 5), Head(3, 2, (1, 2, 3))
    assert torch.allclose(pointwise(features), nn.Conv3d.forward(pointwise, features), atol=1e-5)
    nn.init.zeros_(head.predict.bias)
    kernel = head.predict.weight.view(2, 1, 2, 3, 3).movedim(-1, 0)
    assert torch.allclose(
        head(features), nn.functional.conv_transpose3d(features, kernel, stride=(1, 2, 3)), atol=1e-5
    )


def test_the_discriminator_gives_one_logit_that_depends_on_image_and_mask():
    network = networks.ResidualDiscriminator().build(Task(5, 1, (1, 1, 1), 0))
    image, mask = (torch.rand(2, channels, 17, 18, 19, requires_grad=True) for channels in (1, 4))
    logit = network(image, mask)
    assert logit.shape == (2,)
    assert all(gradient.any() for gradient in torch.autograd.grad(logit[0], [image, mask]))


def output(probability, start, stop):
    box = Box((start, 0, 0), (stop, 1, 1))
    logits = torch.full((1, 1, *box.shape), probability).logit().requires_grad_()
    return AgentOutput(logits, box)


def test_fusion_by_hand_where_rois_overlap_and_leave_the_volume():
    outputs = [output(0.8, -2, 2), output(0.5, 1, 3), output(0.25, 4, 9)]
    fused = networks.RoiFuser().build(3)(outputs, (5, 1, 1))
    expected = [
        [0.2, 0.8, 0, 0],
        [1 / 6, 4 / 6, 1 / 6, 0],  # the odds are 4 and 1 against the background's 1
        [0.5, 0, 0.5, 0],
        [1, 0, 0, 0],
        [0.75, 0, 0, 0.25],
    ]
    assert torch.allclose(fused[0, :, :, 0, 0].T, torch.tensor(expected))

    fused[:, 0].sum().backward()
    reached = [(part.logits.grad.flatten() < 0).tolist() for part in outputs]
    assert reached == [[False, False, True, True], [True, True], [True, False, False, False, False]]


def test_fusion_stays_a_distribution_with_absent_agents_and_extreme_logits():
    sure = AgentOutput(torch.tensor([1e4, -1e4]).view(1, 1, 2, 1, 1), Box.of((2, 1, 1)))
    fuse = networks.RoiFuser().build(3)
    assert fuse([sure, None, sure], (2, 1, 1))[0, :, :, 0, 0].T.tolist() == [[0, 0.5, 0, 0.5], [1, 0, 0, 0]]
    assert fuse([None, output(0.9, 7, 9), None], (1, 1, 1)).flatten().tolist() == [1, 0, 0, 0]
