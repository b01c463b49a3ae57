from math import log

import pytest
import torch

from tests.helpers import config_of
from zoo_core.training import losses
from zoo_core.training.optimizers import Progress, Solver, _orthogonalise


def voxels(*channels):
    return torch.tensor(channels, dtype=torch.float)[None, :, :, None, None]


def test_equation_1():
    real, fake = torch.tensor([0.8]).logit(), torch.tensor([0.3]).logit()
    assert losses.discriminator_loss(real, fake).item() == pytest.approx(-log(0.8) - log(0.7))


@pytest.mark.parametrize("weight", [1, 0.1])
def test_equation_2(weight):
    own = [
        losses.agent_loss(voxels([0.9, 0.2]).logit(), voxels([1, 0])),
        losses.agent_loss(voxels([0.5]).logit(), voxels([0])),
        losses.agent_loss(voxels([0.25]).logit(), voxels([0])),
    ]
    fused = voxels([0.1, 0.4], [0.9, 0.1], [0, 0.4], [0, 0.1])
    target = voxels([0, 1], [1, 0], [0, 0], [0, 0])
    single = -(log(0.9) + log(0.8)) / 2 - log(0.5) - log(0.75)
    joint_label, adversarial = -(log(0.9) + log(0.4)) / 2, -log(0.3)
    total = losses.collaborative_loss(own, fused, target, torch.tensor([0.3]).logit(), weight)
    assert total.item() == pytest.approx(single + joint_label + weight * adversarial)


def test_the_localizers_cross_entropy_takes_partial_volumes():
    logits, labels = voxels([0.5, 0.2], [0.25, 0.7], [0.25, 0.1]).log(), voxels([0, 0.5], [1, 0])
    expected = -(log(0.25) + 0.5 * log(0.2) + 0.5 * log(0.7)) / 2
    assert losses.localizer_loss(logits, labels).item() == pytest.approx(expected)


def test_soft_dice():
    predicted, target = voxels([1] * 100 + [0] * 50), voxels([0] * 25 + [1] * 125)
    assert losses.soft_dice(predicted, target).item() == pytest.approx((25 + 50) / (100 + 125 + 50))
    assert losses.soft_dice(target, target) == 0


def test_the_papers_learning_rate_falls_by_a_twentieth_every_ten_epochs():
    stage = config_of("collab-knee-paper").training.joint
    solver = Solver(torch.nn.Linear(1, 1), stage.optimizer, stage, epoch=120)
    assert [solver.learning_rate(Progress(step, 0)) for step in (0, 1199, 1200, 2400)] == pytest.approx(
        [1e-3, 1e-3, 9.5e-4, 9.025e-4]
    )


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_evens_out_the_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, shape[1])
    values = torch.linalg.svdvals(_orthogonalise(matrix))
    assert 0.6 < values.min() <= values.max() < 1.25


def test_an_unlabelled_structure_is_not_taught_to_be_background():
    labelled, labels = torch.tensor([True, False]).view(1, 2, 1, 1, 1), voxels([1, 0], [0, 0])
    logits = voxels([0.1, 0.3], [0.7, 0.1], [0.2, 0.6]).log()
    loss = losses.localizer_loss(logits, labels, labelled=labelled)
    assert loss.item() == pytest.approx(-(log(0.7) + log(0.3 + 0.6)) / 2)

    earlier = voxels([1, 0.1], [1, 0.6], [1, 0.3]).log()  # the rest is divided one to three
    loss = losses.localizer_loss(logits, labels, labelled=labelled, earlier=earlier)
    assert loss.item() == pytest.approx(-(log(0.7) + 0.25 * log(0.3) + 0.75 * log(0.6)) / 2)

    logits = logits[:, 1:].requires_grad_()
    losses.agent_loss(logits, labels, 1, labelled).backward()
    assert logits.grad[0, 0].all() and not logits.grad[0, 1].any()


def test_the_written_out_gradients_are_those_of_the_values():
    generator = torch.Generator().manual_seed(0)
    logits = (4 * torch.randn(2, 3, 3, 2, 2, generator=generator, dtype=torch.float64)).round()
    labels = torch.rand(logits.shape, generator=generator, dtype=torch.float64) / 3
    assert (logits == 0).any()
    assert torch.autograd.gradcheck(lambda x: losses.agent_loss(x, labels, 1), logits.requires_grad_())
    assert torch.autograd.gradcheck(lambda x: losses.localizer_loss(x, labels[:, 1:], 1), logits)
