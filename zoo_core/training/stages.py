"""The stages that train one network at a time: the localizer, the agents' shared start, and the agents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo_core import config as schema
from zoo_core.config import PipelineConfig
from zoo_core.interfaces import Dataset
from zoo_core.networks import Networks, build_backbone, share_out
from zoo_core.preprocessing import normalise
from zoo_core.runtime import channels_last, has_bfloat16
from zoo_core.training.loader import Loader
from zoo_core.training.losses import agent_loss, localizer_loss
from zoo_core.training.optimizers import Moment, Solver
from zoo_core.training.patches import Batch, Batches, Patches
from zoo_core.training.precision import learning_in
from zoo_core.training.team import Team
from zoo_core.values import Sample

_VALIDATION_VOXELS = 40_000_000  # for each network; whole scans would otherwise fill the memory


@dataclass(frozen=True)
class Setup:
    """What the stages of a run share."""

    config: PipelineConfig
    networks: Networks
    data: Dataset
    team: Team
    workers: int = 0
    earlier_localizer: nn.Module | None = None
    """The one that fine-tuning started from, which knows the structures that the data does not label."""


def batch_norms(network: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]


def set_training(network: nn.Module, stage: schema.Stage, now: Moment) -> None:
    """Training mode. Late in a stage the norms use their running statistics, as they will on a real scan."""
    network.train()
    if now.done >= stage.freeze_norms_after:
        for layer in batch_norms(network):
            layer.eval()


def pooled_dice(pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    """From (probabilities, labels) of shape (1, structure, ...): Dice over all voxels, mean of structures."""
    counts = [
        torch.stack([(found & true).sum((0, 2, 3, 4)), found.sum((0, 2, 3, 4)) + true.sum((0, 2, 3, 4))])
        for found, true in ((probabilities > 0.5, labels > 0.5) for probabilities, labels in pairs)
    ]
    both, total = torch.stack(counts).sum(dim=0)
    return float((2 * both / total).nanmean().nan_to_num(1.0))


def within_memory(samples: Iterable[Any]) -> list[Any]:
    """The first of some samples with an `image`, up to the voxels that validation may hold."""
    kept, voxels = [], 0
    for sample in samples:
        kept.append(sample)
        if (voxels := voxels + sample.image.numel()) > _VALIDATION_VOXELS:
            break
    return kept


class Stage(ABC):
    name: ClassVar[str]
    """Also the key of its settings under `training`."""
    needs: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setup: Setup) -> None:
        self.setup, self.config, self.networks, self.team = setup, setup.config, setup.networks, setup.team
        self.settings: schema.Stage = getattr(self.config.training, self.name)
        self.trained = nn.ModuleDict()
        """The networks that this stage changes; a checkpoint holds them and `solvers`."""
        self.solvers: dict[str, Solver] = {}
        self.loaders: list[Loader[Any]] = []
        precision = self.config.training.precision
        mixed = has_bfloat16(self.team.device) if precision == "auto" else precision == "bfloat16"
        self._dtype = torch.bfloat16 if mixed else torch.float32

    def adopt(self, name: str, network: nn.Module, optimizer: schema.Optimizer) -> None:
        self.trained[name] = channels_last(network.to(self.team.device))
        epoch = max(1, len(self.setup.data) // self.team.size)
        self.solvers[name] = Solver(network, optimizer, self.settings, epoch)

    def own(self, purpose: str) -> str:
        """Each member of a team draws samples of its own."""
        return f"{purpose} {self.team.rank}" if self.team.rank else purpose

    def predict(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        """In mixed precision, but the result is float32, and so are the losses."""
        with learning_in(self.team.device, self._dtype):
            return network(*inputs).float()

    @abstractmethod
    def step(self, now: Moment) -> dict[str, float]:
        """Take one step, and return its losses."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """The Dice of networks in `trained`, always on the same samples of the validation people."""

    def hand_over(self) -> None:  # noqa: B027
        """Leave the finished result in `networks`, if it is not there already."""


class _Supervised(Stage):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._batches: dict[str, Batches] = {}
        self.enrol()

    @abstractmethod
    def enrol(self) -> None:
        """Call `teach` for each network."""

    def teach(
        self,
        name: str,
        network: nn.Module,
        spacing: schema.Spacing,
        structures: tuple[str, ...],
        roi: schema.Size | None = None,
    ) -> None:
        assert isinstance(self.settings, schema.PatchStage)
        training, data = self.config.training, self.setup.data
        if any(structure in data.structures for structure in structures):
            self.adopt(name, network, self.settings.optimizer)
            patches = Patches(
                data, training.seed, self.own(name), spacing, structures, self.settings.patch, roi
            )
            self._batches[name] = Batches(patches, self.settings, training.mirror_axis, self.setup.workers)
            self.loaders.append(self._batches[name].loader)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return agent_loss(logits, batch.labels, self.settings.dice_weight, batch.labelled)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @cached_property
    def _wrapped(self) -> dict[str, nn.Module]:
        return {name: self.team.wrap(network) for name, network in self.trained.items()}

    def step(self, now: Moment) -> dict[str, float]:
        losses = {}
        for name, network in self._wrapped.items():
            batch = Batch.of(self._batches[name].samples(now.step), self.team.device)
            set_training(network, self.settings, now)
            loss = self.loss(self.predict(network, batch.images), batch)
            loss.backward()
            self.solvers[name].step(now)
            losses[name] = loss.item()
        return losses

    @cached_property
    def _held_out(self) -> dict[str, list[Sample]]:
        data, count, held_out = self.setup.data.validation, self.settings.validation_samples, {}
        for name, batches in self._batches.items():
            if data and count and any(s in data.structures for s in batches.patches.structures):
                patches = replace(batches.patches, data=data, purpose=f"{name} validation")
                drawn = map(patches, range(count))
                held_out[name] = within_memory(replace(s, image=normalise(s.image)) for s in drawn)
        return held_out

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        def answer(network: nn.Module, sample: Sample) -> tuple[Tensor, Tensor]:
            batch = Batch.of([sample], self.team.device)
            found = self.probabilities(self.predict(network.eval(), batch.images))
            return found if batch.labelled is None else found * batch.labelled, batch.labels

        return {
            name: pooled_dice(answer(self.trained[name], sample) for sample in samples)
            for name, samples in self._held_out.items()
        }


class LocalizerStage(_Supervised):
    name = "localizer"

    def enrol(self) -> None:
        self.teach(
            self.name, self.networks.localizer, self.config.grid.coarse_spacing_mm, self.config.structures
        )

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        earlier = None
        if batch.labelled is not None and self.setup.earlier_localizer:
            with torch.no_grad():
                earlier = self.predict(self.setup.earlier_localizer, batch.images)
        return localizer_loss(logits, batch.labels, self.settings.dice_weight, batch.labelled, earlier)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)[:, 1:]


class SharedStage(_Supervised):
    """One backbone with an output for each agent, from which all of them start."""

    name = "shared"

    def enrol(self) -> None:
        backbone = build_backbone(self.config, len(self.config.agents), untrained=True)
        self.teach(self.name, backbone, self.config.grid.spacing_mm, tuple(self.config.agents))
        self.hand_over()  # so that a backbone that cannot be shared out fails now, not after training

    def hand_over(self) -> None:
        share_out(self.trained[self.name], list(self.networks.agents.values()))


class AgentStage(_Supervised):
    """Each agent alone on its own structure."""

    name = "agents"
    needs = ("shared",)

    def enrol(self) -> None:
        for name, agent in self.networks.agents.items():
            self.teach(name, agent, self.config.grid.spacing_mm, (name,), self.config.agents[name].roi)
