"""A pipeline's networks, built from its config."""

from collections.abc import Collection, Sequence

from torch import nn

from zoo_core.base.errors import UsageError
from zoo_core.interfaces.networks import Task
from zoo_core.registry.config import PipelineConfig


def build_backbone(config: PipelineConfig, outputs: int = 1, untrained: bool = False) -> nn.Module:
    assert config.backbone and config.skip
    task = Task(1, outputs, config.grid.spacing_mm, config.grid.slice_axis, untrained)
    return config.backbone.plugin.build(task, config.skip.plugin)


def build_discriminator(config: PipelineConfig) -> nn.Module:
    """Its inputs are the image, the background and a mask for each agent."""
    assert config.discriminator
    task = Task(2 + len(config.agents), 1, config.grid.spacing_mm, config.grid.slice_axis, untrained=True)
    return config.discriminator.plugin.build(task)


def take_over(source: nn.Module, theirs: Sequence[str], target: nn.Module, ours: Sequence[str]) -> None:
    """Give `target` the weights of `source`, a network like it but for its outputs.

    `theirs` and `ours` name the outputs of the two. One that `source` lacks keeps the weights that it has.
    """
    weights = source.state_dict()
    common = [name for name in ours if name in theirs]
    try:
        for key, own in target.state_dict().items():
            if weights[key].shape != own.shape:
                rows = own.clone().unflatten(0, (len(ours), -1))
                given = weights[key].to(own.device).unflatten(0, (len(theirs), -1))
                rows[[ours.index(name) for name in common]] = given[[theirs.index(name) for name in common]]
                weights[key] = rows.flatten(0, 1)
        target.load_state_dict(weights)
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
