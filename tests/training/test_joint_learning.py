import copy
import math

import pytest
import torch
from torch import nn

from tests import knees
from tests.helpers import SMALL_GRID, TINY, config_of
from zoo_core.imaging.geometry import Grid
from zoo_core.inference.networks import Networks
from zoo_core.training import joint
from zoo_core.training.optimizers import Progress
from zoo_core.training.process_group import ProcessGroup
from zoo_core.training.run import planned_stages
from zoo_core.training.stages import Setup, SharedStage
from zoo_plugins.knee.data import KneeData, Phantoms

START = Progress(0, 0)


@pytest.fixture(scope="module")
def data():
    return Phantoms(count=1).open(None, None)


def build(kind, config, data, networks=None):
    torch.manual_seed(0)
    return kind(Setup(config, networks or Networks(config), data, ProcessGroup(torch.device("cpu"))))


def changed(network, before):
    return {key for key, value in network.state_dict().items() if not torch.equal(value, before[key])}


@pytest.mark.parametrize("name", ["collab-knee", "denseaspp-d1-knee", "denseaspp-d2-knee"])
def test_each_phase_changes_its_own_side_alone(name, data):
    config = config_of(name, TINY | {"training.joint.freeze_norms_after": 1, "training.joint.patch": None})
    stage = build(joint.JointStage, config, data)
    sides = {
        "discriminator": stage.trained["discriminator"],
        "localizer": stage.networks.localizer,
        **stage.networks.agents,
    }
    phases = {stage.discriminator_phase: ["discriminator"], stage.agent_phase: list(config.agents)}
    for phase, own in [*phases.items()] * 2:
        before = copy.deepcopy({side: network.state_dict() for side, network in sides.items()})
        phase(stage.draw(0), START)
        for side, network in sides.items():
            kinds = {key.rpartition(".")[2] for key in changed(network, before[side])}
            assert kinds >= {"weight", "running_mean", "running_var"} if side in own else not kinds
            assert all(parameter.grad is None for parameter in network.parameters())


@pytest.mark.parametrize("hard", [False, True])
def test_the_discriminators_opinion_alone_reaches_every_agent(hard, data, monkeypatch):
    monkeypatch.setattr(joint, "collaborative_loss", lambda own, fused, target, fake, weight: -fake.sum())
    changes = {"patch": None, "hard_masks": hard, "optimizer": {"method": "sgd", "lr": 1e6}}
    config = config_of(changes=TINY | {f"training.joint.{key}": value for key, value in changes.items()})
    stage = build(
        joint.JointStage, config_of(changes=config.model_dump() | {"discriminator": "residual"}), data
    )
    before = copy.deepcopy({name: agent.state_dict() for name, agent in stage.networks.agents.items()})
    stage.agent_phase(stage.draw(0), START)
    assert all(
        "head.predict.weight" in changed(agent, before[name]) for name, agent in stage.networks.agents.items()
    )


def test_agents_start_as_their_output_of_the_shared_network(data):
    stage = build(SharedStage, config_of(changes=TINY), data)
    stage.step(START)
    stage.export_weights()
    image = torch.rand(1, 1, 8, 16, 16)
    together = stage.trained["shared"].eval()(image)
    for agent, channels in zip(
        stage.networks.agents.values(), ([0, 3, 4], [1, 5, 4], [2, 6, 4]), strict=True
    ):
        assert torch.allclose(agent.eval()(image), together[:, channels], atol=1e-5)


def test_the_papers_real_networks_take_a_step_on_a_small_grid(data):
    config = config_of("collab-knee-paper", SMALL_GRID)
    networks = Networks(config)
    assert [kind.name for kind in planned_stages(config)] == ["localizer", "agents", "joint"]
    for kind in planned_stages(config):
        stage = build(kind, config, data, networks)
        before = copy.deepcopy({name: network.state_dict() for name, network in stage.trained.items()})
        assert all(map(math.isfinite, stage.step(START).values()))
        for name, network in stage.trained.items():
            assert any(key.endswith("weight") for key in changed(network, before[name]))

    def layers(network, kind):
        return [layer for layer in network.modules() if type(layer) is kind]

    for network, levels in [
        (networks.localizer, 3),
        (networks.agents["tibial"], 2),
        (stage.trained["discriminator"], 4),
    ]:
        strided = [layer for layer in layers(network, nn.Conv3d) if layer.stride != (1, 1, 1)]
        assert [(layer.kernel_size, layer.stride) for layer in strided] == [((2, 2, 2), (2, 2, 2))] * levels
        assert layers(network, nn.PReLU) and not layers(network, nn.ReLU)
    (adam,), (sgd,) = (solver.optimizers for solver in stage.solvers.values())
    assert (type(adam), adam.defaults["lr"], adam.defaults["weight_decay"]) == (torch.optim.AdamW, 0.001, 0)
    assert (type(sgd), sgd.defaults["lr"]) == (torch.optim.SGD, 0.0002)


def test_the_papers_grids():
    config, oai = config_of("collab-knee-paper"), Grid.centred((160, 384, 384), (0.7, 0.36458, 0.36458))
    assert oai.respaced(config.grid.spacing_mm).shape == (160, 384, 384)
    assert oai.respaced(config.grid.coarse_spacing_mm).shape == (160, 192, 192)


def test_the_agents_are_judged_as_the_discriminator_learned_to(data, monkeypatch):
    stage, opinions = (
        build(joint.JointStage, config_of(changes=TINY | {"discriminator": "residual"}), data),
        [],
    )
    monkeypatch.setattr(stage.solvers["discriminator"], "step", lambda now: None)
    stage.trained["discriminator"].register_forward_hook(
        lambda _, __, logits: opinions.append(logits.detach())
    )
    stage.step(START)
    assert torch.allclose(*opinions, atol=1e-4)


def test_an_unlabelled_structure_is_missing_from_true_and_fused_masks_alike(tmp_path):
    pairs = KneeData().open(knees.nnunet(tmp_path, 1, {"femoral": 1, "tibial": 2}), tmp_path / "cache")
    stage, masks = (
        build(
            joint.JointStage,
            config_of(changes=TINY | {"training.joint.patch": None, "training.joint.hard_masks": False}),
            pairs,
        ),
        [],
    )
    stage.trained["discriminator"].register_forward_pre_hook(
        lambda _, inputs: masks.append(inputs[1].detach())
    )
    before = copy.deepcopy(stage.networks.agents["patellar"].state_dict())
    stage.step(START)
    assert [mask.flatten(2).any(dim=2).tolist() for mask in masks] == [[[True, True, True, False]] * 2] * 2
    assert not changed(stage.networks.agents["patellar"], before)
