"""A pipeline's networks, built from its config."""

from collections.abc import Collection, Mapping, Sequence

from torch import nn

from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.interfaces import Task


def build_backbone(config: PipelineConfig, outputs: int = 1, untrained: bool = False) -> nn.Module:
    assert config.backbone and config.skip
    task = Task(1, outputs, config.grid.spacing_mm, config.grid.slice_axis, untrained)
    return config.backbone.plugin.build(task, config.skip.plugin)


def build_discriminator(config: PipelineConfig) -> nn.Module:
    """Its inputs are the image, the background and a mask for each agent."""
    assert config.discriminator
    task = Task(2 + len(config.agents), 1, config.grid.spacing_mm, config.grid.slice_axis, untrained=True)
    return config.discriminator.plugin.build(task)


def share_out(shared: nn.Module, outputs: int, agents: Mapping[nn.Module, Sequence[int]]) -> None:
    """Give each agent the weights of a backbone with that many `outputs`, of which it keeps some."""
    for agent, kept in agents.items():
        weights = shared.state_dict()
        try:
            for key, own in agent.state_dict().items():
                if weights[key].shape != own.shape:
                    weights[key] = weights[key].unflatten(0, (outputs, -1))[list(kept)].flatten(0, 1)
            agent.load_state_dict(weights)
        except (RuntimeError, KeyError, IndexError):
            raise UsageError(
                "the backbone's outputs are not rows of its last layer, so its agents cannot share "
                "a start; use --set training.shared.steps=0"
            ) from None


class Networks(nn.Module):
    """All that segmenting needs. A pipeline without a backbone has the localizer alone.

    `untrained` names the parts, `localizer` or `agents`, that no stored weights will fill.
    """

    def __init__(self, config: PipelineConfig, untrained: Collection[str] = ()) -> None:
        super().__init__()
        grid, names = config.grid, config.agents if config.backbone else ()
        task = Task(
            1, 1 + len(config.structures), grid.coarse_spacing_mm, grid.slice_axis, "localizer" in untrained
        )
        self.localizer = config.localizer.plugin.build(task)
        self.agents = nn.ModuleDict(
            {
                name: build_backbone(config, len(config.outputs_of(name)), "agents" in untrained)
                for name in names
            }
        )
        self.fuser = config.fuser.plugin.build(len(config.agents)) if config.fuser else nn.Identity()

    def components(self) -> dict[str, nn.Module]:
        """The parts that have weights, by the name of their file."""
        agents = {f"agent-{name}": agent for name, agent in self.agents.items()}
        parts = {"localizer": self.localizer, **agents, "fuser": self.fuser}
        return {name: part for name, part in parts.items() if part.state_dict()}
