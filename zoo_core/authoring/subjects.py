"""For each kind of plugin: how to build its network, what to feed it, and what shape must come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import UsageError
from zoo_core.imaging.geometry import Box
from zoo_core.interfaces.kinds import KINDS
from zoo_core.interfaces.networks import (
    BackbonePlugin,
    DiscriminatorPlugin,
    FuserPlugin,
    LocalizerPlugin,
    SkipPlugin,
    Task,
)
from zoo_core.interfaces.plugin import Plugin
from zoo_core.interfaces.values import AgentOutput
from zoo_core.registry import plugins
from zoo_core.registry.entries import current

AGENTS = 3
_SPACING = (0.7, 0.365, 0.365)
_CHANNELS = (6, 10)  # of the encoder and the decoder; unequal, so that mixing them up shows


@dataclass(frozen=True)
class Subject:
    kind: str
    build: Callable[[], nn.Module]
    channels: tuple[int, ...]
    """The number of channels of each input tensor."""
    outputs: int | None
    """The channels of the output; None for one number a sample."""

    def inputs(self, batch: int, shape: Sequence[int]) -> list[Tensor]:
        random = torch.Generator().manual_seed(0)
        return [torch.rand(batch, channels, *shape, generator=random) for channels in self.channels]

    def expected(self, batch: int, shape: Sequence[int]) -> tuple[int, ...]:
        return (batch,) if self.outputs is None else (batch, self.outputs, *shape)

    def call(self, network: nn.Module, inputs: Sequence[Tensor]) -> Any:
        if self.kind != "fuser":
            return network(*inputs)
        shape = inputs[0].shape[2:]
        return network([AgentOutput(6 * part - 3, Box.of(shape)) for part in inputs], shape)


def kind_of(plugin: Plugin) -> str:
    return next(kind for kind, base in KINDS.items() if isinstance(plugin, base))


def installed_with_defaults(kind: str) -> dict[str, Any]:
    """Instantiate each plugin of a kind that loads and needs no options."""
    found = {}
    for info in plugins.installed(kind):
        try:
            found[info.name] = plugins.load(kind, info.name)()
        except (UsageError, ValueError):
            continue
    return found


def subject_of(plugin: Plugin, outputs: int = 2, skip: SkipPlugin | None = None) -> Subject:
    task = Task(1, outputs, _SPACING, 0)
    match plugin:
        case LocalizerPlugin():
            return Subject("localizer", lambda: plugin.build(task), (1,), outputs)
        case BackbonePlugin():
            joiner = skip or _default_skip()
            return Subject("backbone", lambda: plugin.build(task, joiner), (1,), outputs)
        case SkipPlugin():
            return Subject(
                "skip", lambda: plugin.build(*_CHANNELS), _CHANNELS, plugin.out_channels(*_CHANNELS)
            )
        case FuserPlugin():
            return Subject("fuser", lambda: plugin.build(AGENTS), (1,) * AGENTS, 1 + AGENTS)
        case DiscriminatorPlugin():
            judged = Task(2 + AGENTS, 1, _SPACING, 0)
            return Subject("discriminator", lambda: plugin.build(judged), (1, 1 + AGENTS), None)
    raise UsageError(f"only networks can be checked, and this is a {kind_of(plugin)} plugin")


def _default_skip() -> SkipPlugin:
    skip = current().entry(DEFAULT_PIPELINE).config.skip
    assert skip
    return skip.plugin
