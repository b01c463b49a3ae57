"""A pipeline's networks, built from its config."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from zoo_core.base.errors import UsageError
from zoo_core.interfaces.networks import Task
from zoo_core.registry.config import PipelineConfig
from zoo_core.store.weights import load_weights

MAX_PARAMETERS = 1_000_000_000
_SPARE_PARAMETERS = 100_000_000  # a network may be cut from a larger one, as timm's encoders are


class _AtMost(TorchFunctionMode):
    """Stops building networks once they have more values than `limit`, before those take any memory."""

    def __init__(self, limit: int, refusal: str) -> None:
        super().__init__()
        self._left, self._refusal = limit, refusal

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn) and args:
            self._left -= math.prod(args[0] if isinstance(args[0], Sequence) else args)
            if self._left < 0:
                raise UsageError(self._refusal)
        return function(*args, **(kwargs or {}))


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
        with _AtMost(MAX_PARAMETERS, f"the networks have over the limit of {MAX_PARAMETERS:,} parameters"):
            self._build(config, untrained)

    def _build(self, config: PipelineConfig, untrained: Collection[str]) -> None:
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


def stored_networks(config: PipelineConfig, folder: Path) -> tuple[Networks, dict[str, str]]:
    """Build the networks, fill them from a pipeline folder, and return them with the files' hashes."""
    stored = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    refusal = f"{folder} does not fit its settings: they describe far more parameters than its weights hold"
    # Initialising layers must not disturb the caller's seed.
    with torch.random.fork_rng(devices=[]), _AtMost(stored + _SPARE_PARAMETERS, refusal):
        networks = Networks(config)
    return networks, load_weights(folder, networks.components())
