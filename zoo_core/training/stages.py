"""The stages that train one network at a time: the localizer, the agents' shared start, and the agents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zoo_core.inference.networks import Networks, build_backbone, take_over
from zoo_core.inference.runtime import channels_last, has_bfloat16
from zoo_core.interfaces.data import Dataset
from zoo_core.interfaces.values import Sample
from zoo_core.registry import config as schema
from zoo_core.registry.config import PipelineConfig
from zoo_core.training.loader import Loader
from zoo_core.training.losses import agent_loss, localizer_loss
from zoo_core.training.optimizers import Progress, Solver
from zoo_core.training.patches import Batch, Batches, Patches
from zoo_core.training.precision import learning_in
from zoo_core.training.process_group import ProcessGroup
from zoo_core.training.scaling import Scaling

_VALIDATION_VOXELS = 40_000_000  # for each network; whole scans would otherwise fill the memory


@dataclass(frozen=True)
class Setup:
    """What the stages of a run share."""

    config: PipelineConfig
    networks: Networks
    data: Dataset
    group: ProcessGroup
    workers: int = 0
    earlier: Mapping[str, nn.Module] = field(default_factory=dict)
    """The networks that fine-tuning started from. They know the structures that the data does not label."""


def batch_norms(network: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]


def set_training(network: nn.Module, stage: schema.StageSettings, now: Progress) -> None:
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
        self.setup, self.config, self.networks, self.group = setup, setup.config, setup.networks, setup.group
        self.settings: schema.StageSettings = getattr(self.config.training, self.name)
        self.trained = nn.ModuleDict()
        """The networks that this stage changes; a checkpoint holds them and `solvers`."""
        self.solvers: dict[str, Solver] = {}
        self.loaders: list[Loader[Any]] = []
        precision = self.config.training.precision
        mixed = has_bfloat16(self.group.device) if precision == "auto" else precision == "bfloat16"
        self._dtype = torch.bfloat16 if mixed else torch.float32

    def add_network(self, name: str, network: nn.Module, optimizer: schema.Optimizer) -> None:
        self.trained[name] = channels_last(network.to(self.group.device))
        epoch = max(1, len(self.setup.data) // self.group.size)
        self.solvers[name] = Solver(network, optimizer, self.settings, epoch)

    def own(self, purpose: str) -> str:
        """Each member of a group draws samples of its own."""
        return f"{purpose} {self.group.rank}" if self.group.rank else purpose

    def predict(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        """In mixed precision, but the result is float32, and so are the losses."""
        with learning_in(self.group.device, self._dtype):
            return network(*inputs).float()

    @abstractmethod
    def step(self, now: Progress) -> dict[str, float]:
        """Take one step, and return its losses."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """The Dice of networks in `trained`, always on the same samples of the validation people."""

    def export_weights(self) -> None:  # noqa: B027
        """Leave the finished result in `networks`, if it is not there already."""


class _Supervised(Stage):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._batches: dict[str, Batches] = {}
        self.register_networks()

    @abstractmethod
    def register_networks(self) -> None:
        """Call `register` for each network."""

    def register(
        self,
        name: str,
        network: nn.Module,
        focus: tuple[str, ...],
        further: tuple[str, ...] = (),
        roi: schema.Size | None = None,
    ) -> None:
        """`network` has an output for each of `focus`, and then of `further`."""
        assert isinstance(self.settings, schema.PatchStageSettings)
        training, data = self.config.training, self.setup.data
        if any(structure in data.structures for structure in focus):
            self.add_network(name, network, self.settings.optimizer)
            spacing, scaling = self.view()
            patches = Patches(
                data,
                training.seed,
                self.own(name),
                spacing,
                focus,
                further,
                scaling,
                self.settings.patch,
                roi,
            )
            self._batches[name] = Batches(
                patches, self.settings, training.mirror_axis, self.setup.workers, self.group.device
            )
            self.loaders.append(self._batches[name].loader)

    def view(self) -> tuple[schema.Spacing, Scaling]:
        """How its networks are shown an image."""
        return self.config.grid.spacing_mm, Scaling.of_agents(self.config)

    def earlier_logits(self, component: str, batch: Batch) -> Tensor | None:
        """What the network that fine-tuning started from makes of a batch that lacks some labels."""
        if batch.labelled is None or component not in self.setup.earlier:
            return None
        with torch.no_grad():
            return self.predict(self.setup.earlier[component], batch.images)

    def loss(self, logits: Tensor, batch: Batch, name: str) -> Tensor:
        labels, labelled = batch.labels, batch.labelled
        if labelled is not None and (earlier := self.earlier_logits(f"agent-{name}", batch)) is not None:
            labels, labelled = labels.where(labelled, earlier.sigmoid()), None
        own = len(self._batches[name].patches.focus)
        return agent_loss(logits, labels, self.settings.dice_weight, labelled, own)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    @cached_property
    def _wrapped(self) -> dict[str, nn.Module]:
        return {name: self.group.wrap(network) for name, network in self.trained.items()}

    def step(self, now: Progress) -> dict[str, float]:
        losses = {}
        for name, network in self._wrapped.items():
            batch = Batch.of(self._batches[name].samples(now.step), self.group.device)
            set_training(network, self.settings, now)
            loss = self.loss(self.predict(network, batch.images), batch, name)
            loss.backward()
            self.solvers[name].step(now)
            losses[name] = loss.item()
        return losses

    @cached_property
    def _held_out(self) -> dict[str, list[Sample]]:
        data, count, held_out = self.setup.data.validation, self.settings.validation_samples, {}
        for name, batches in self._batches.items():
            if data and count and any(s in data.structures for s in batches.patches.focus):
                patches = replace(batches.patches, data=data, purpose=f"{name} validation")
                with closing(Loader(patches, self.setup.workers)) as loader:
                    drawn = within_memory(loader[index] for index in range(count))
                held_out[name] = [replace(s, image=patches.scaling.network_input(s.image)) for s in drawn]
        return held_out

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        def answer(name: str, sample: Sample) -> tuple[Tensor, Tensor]:
            batch, own = Batch.of([sample], self.group.device), len(self._batches[name].patches.focus)
            found = self.probabilities(self.predict(self.trained[name].eval(), batch.images))
            found = found if batch.labelled is None else found * batch.labelled
            return found[:, :own], batch.labels[:, :own]

        return {
            name: pooled_dice(answer(name, sample) for sample in samples)
            for name, samples in self._held_out.items()
        }


class LocalizerStage(_Supervised):
    name = "localizer"

    def register_networks(self) -> None:
        self.register(self.name, self.networks.localizer, self.config.structures)

    def view(self) -> tuple[schema.Spacing, Scaling]:
        return self.config.grid.coarse_spacing_mm, Scaling()

    def loss(self, logits: Tensor, batch: Batch, name: str) -> Tensor:
        earlier = self.earlier_logits(name, batch)
        return localizer_loss(logits, batch.labels, self.settings.dice_weight, batch.labelled, earlier)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(dim=1)[:, 1:]


class SharedStage(_Supervised):
    """One backbone with the outputs of every agent, from which all of them start."""

    name = "shared"

    def register_networks(self) -> None:
        outputs, own = self.config.fine_structures, len(self.config.agents)
        backbone = build_backbone(self.config, len(outputs), untrained=True)
        for name in self.config.agents:
            if earlier := self.setup.earlier.get(f"agent-{name}"):
                take_over(earlier, self.config.outputs_of(name), backbone, outputs)
        self.register(self.name, backbone, outputs[:own], outputs[own:])
        # A backbone that cannot be shared out must fail now, and not after its training.
        self.export_weights()

    def export_weights(self) -> None:
        for name, agent in self.networks.agents.items():
            take_over(
                self.trained[self.name], self.config.fine_structures, agent, self.config.outputs_of(name)
            )


class AgentStage(_Supervised):
    """Each agent alone on its own structure."""

    name = "agents"
    needs = ("shared",)

    def register_networks(self) -> None:
        for name, agent in self.networks.agents.items():
            settings = self.config.agents[name]
            self.register(name, agent, (name,), settings.further, settings.roi)
