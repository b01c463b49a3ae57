"""A pipeline's networks, built from its config."""

import torch
from torch import nn

from zoo_core.config import PipelineConfig, Spacing
from zoo_core.interfaces import Task


def _task(config: PipelineConfig, inputs: int, outputs: int, spacing: Spacing | None = None) -> Task:
    return Task(inputs, outputs, spacing or config.grid.spacing_mm, config.grid.slice_axis)


def build_backbone(config: PipelineConfig, outputs: int = 1) -> nn.Module:
    assert config.backbone and config.skip
    return config.backbone.plugin.build(_task(config, 1, outputs), config.skip.plugin)


def build_discriminator(config: PipelineConfig) -> nn.Module:
    """Its inputs are the image, the background and a mask for each agent."""
    assert config.discriminator
    return config.discriminator.plugin.build(_task(config, 2 + len(config.agents), 1))


class Networks(nn.Module):
    """All that segmenting needs. A pipeline without a backbone has the localizer alone."""

    def __init__(self, config: PipelineConfig) -> None:
        super().__init__()
        task = _task(config, 1, 1 + len(config.structures), config.grid.coarse_spacing_mm)
        self.localizer = config.localizer.plugin.build(task)
        self.agents = nn.ModuleDict(
            {name: build_backbone(config) for name in config.agents if config.backbone}
        )
        self.fuser = config.fuser.plugin.build(len(config.agents)) if config.fuser else nn.Identity()

    def components(self) -> dict[str, nn.Module]:
        """The parts that have weights, by the name of their file."""
        agents = {f"agent-{name}": agent for name, agent in self.agents.items()}
        parts = {"localizer": self.localizer, **agents, "fuser": self.fuser}
        return {name: part for name, part in parts.items() if part.state_dict()}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
