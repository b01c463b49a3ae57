"""The stages that train one network at a time: the localizer, the agents' shared start, and the agents."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from torch import Tensor, nn

from zoo_core import config as schema
from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.interfaces import Dataset
from zoo_core.networks import Networks, build_backbone
from zoo_core.runtime import channels_last
from zoo_core.training.losses import agent_loss, localizer_loss
from zoo_core.training.optimizers import Solver
from zoo_core.training.patches import Patches


def set_training(network: nn.Module, stage: schema.Stage, step: int) -> None:
    """Training mode. Late in a stage the norms use their running statistics, as they will on a real scan."""
    network.train()
    if step >= stage.freeze_norms_after * stage.steps:
        for layer in network.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()


class Stage(ABC):
    name: ClassVar[str]
    """Also the key of its settings under `training`."""
    needs: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: PipelineConfig, networks: Networks, data: Dataset) -> None:
        self.config, self.networks, self.data = config, networks, data
        self.settings: schema.Stage = getattr(config.training, self.name)
        self.trained = nn.ModuleDict()
        """The networks that this stage changes; a checkpoint holds them and `solvers`."""
        self.solvers: dict[str, Solver] = {}

    def adopt(self, name: str, network: nn.Module, optimizer: schema.Optimizer) -> None:
        self.trained[name] = channels_last(network.to(self.networks.device))
        self.solvers[name] = Solver(network, optimizer, self.settings, len(self.data))

    @abstractmethod
    def step(self, step: int) -> dict[str, float]:
        """Take one step, and return its losses."""

    def hand_over(self) -> None:  # noqa: B027
        """Leave the finished result in `networks`, if it is not there already."""


class _Supervised(Stage):
    loss: Callable[[Tensor, Tensor, float], Tensor] = staticmethod(agent_loss)

    def __init__(self, config: PipelineConfig, networks: Networks, data: Dataset) -> None:
        super().__init__(config, networks, data)
        self._patches: dict[str, Patches] = {}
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
        self.adopt(name, network, self.settings.optimizer)
        training = self.config.training
        self._patches[name] = Patches(name, self.data, training, self.settings, spacing, structures, roi)

    def step(self, step: int) -> dict[str, float]:
        losses = {}
        for name, network in self.trained.items():
            images, labels = (part.to(self.networks.device) for part in self._patches[name].batch(step))
            set_training(network, self.settings, step)
            loss = self.loss(network(images), labels, self.settings.dice_weight)
            loss.backward()
            self.solvers[name].step(step)
            losses[name] = loss.item()
        return losses


class LocalizerStage(_Supervised):
    name = "localizer"
    loss = staticmethod(localizer_loss)

    def enrol(self) -> None:
        self.teach(
            self.name, self.networks.localizer, self.config.grid.coarse_spacing_mm, self.config.structures
        )


class SharedStage(_Supervised):
    """One backbone with an output for each agent, from which all of them start."""

    name = "shared"

    def enrol(self) -> None:
        backbone = build_backbone(self.config, len(self.config.agents))
        self.teach(self.name, backbone, self.config.grid.spacing_mm, tuple(self.config.agents))
        self.hand_over()  # so that a backbone that cannot be shared out fails now, not after training

    def hand_over(self) -> None:
        shared, agents = self.trained[self.name].state_dict(), list(self.networks.agents.values())
        for index, agent in enumerate(agents):
            own = agent.state_dict()
            parts = {
                key: value if value.shape == own[key].shape else value.chunk(len(agents))[index]
                for key, value in shared.items()
                if key in own
            }
            try:
                agent.load_state_dict(parts)
            except RuntimeError:
                raise UsageError(
                    "the backbone's outputs are not rows of its last layer, so its agents cannot share "
                    "a start; use --set training.shared.steps=0"
                ) from None


class AgentStage(_Supervised):
    """Each agent alone on its own structure: the paper's P1."""

    name = "agents"
    needs = ("shared",)

    def enrol(self) -> None:
        for name, agent in self.networks.agents.items():
            self.teach(name, agent, self.config.grid.spacing_mm, (name,), self.config.agents[name].roi)
