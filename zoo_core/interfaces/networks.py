"""The contracts of the paper's five networks."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zoo_core.interfaces.plugin import Plugin

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Task:
    """What a network is built for."""

    in_channels: int
    out_channels: int
    spacing_mm: tuple[float, float, float]
    slice_axis: int
    untrained: bool = False
    """True when training begins without weights of its own. Only then may it fetch pretrained ones."""


class LocalizerPlugin(Plugin):
    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """forward(whole scan at low resolution) -> logits of the same size, background first."""


class SkipPlugin(Plugin):
    @abstractmethod
    def out_channels(self, encoder_channels: int, decoder_channels: int) -> int:
        """How many channels the merged features have."""

    @abstractmethod
    def build(self, encoder_channels: int, decoder_channels: int) -> nn.Module:
        """forward(encoder features, up-sampled decoder features) -> merged features."""


class BackbonePlugin(Plugin):
    @abstractmethod
    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        """forward(ROI of any size) -> logits of the same size. It may leave `skip` unused.

        If it cannot work with that skip connector, it raises a `UsageError` that says why.
        """


class FuserPlugin(Plugin):
    @abstractmethod
    def build(self, agents: int) -> nn.Module:
        """forward(an `AgentOutput` or None for each agent, shape) -> probabilities of that shape.

        They have 1 + `agents` channels, background first, sum to one, and are differentiable.
        """


class DiscriminatorPlugin(Plugin):
    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """forward(image, multi-label mask) -> one logit a sample, high for a true mask."""
