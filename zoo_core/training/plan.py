"""From what a user asks for to the settings of a run, and those fitted to its data."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo_core.catalogue import Listing, PathLike, resolve
from zoo_core.config import PipelineConfig
from zoo_core.errors import InputError, UsageError
from zoo_core.interfaces import Dataset
from zoo_core.overrides import Overrides, override
from zoo_core.schema import validate

# What two pipelines must share for a part's weights to pass between them, and the stages that train it.
_PARTS = {
    "localizer": (lambda c: (c.localizer, c.structures), ("localizer",)),
    "agents": (
        lambda c: (c.backbone, c.skip, c.fuser, c.scaling, set(map(c.outputs_of, c.agents))),
        ("shared", "agents", "joint"),
    ),
}


@dataclass(frozen=True)
class Request:
    name: str
    config: PipelineConfig
    overrides: Overrides
    data: Path | None
    mix: Path | None
    start: Listing | None
    kept: tuple[str, ...]
    """The parts that start from the weights of `start`: the localizer, the agents, or both."""


def plan(
    pipeline: PathLike,
    data: PathLike | None,
    overrides: Overrides | None = None,
    start_from: PathLike | None = None,
    mix: PathLike | None = None,
) -> Request:
    base = resolve(pipeline, weights=False)
    config, start, kept = override(base.config, overrides), None, []
    if start_from is not None:
        start = resolve(start_from)
        start.trained()
        kept = [part for part, (shape, _) in _PARTS.items() if shape(config) == shape(start.config)]
        if not kept:
            raise UsageError(f"neither the localizer nor the agents of {start.name} fit this pipeline")
        changes = config.training.fine_tuning.items()
        gentle = {f"training.{k}": v for k, v in changes if any(k in _PARTS[part][1] for part in kept)}
        config = override(override(base.config, gentle), overrides)
        if "agents" in kept:  # the shared stage would replace them
            config = override(config, {"training.shared.steps": 0})
    if mix is not None and config.training.mix is None:
        raise UsageError("this pipeline names no data set to read --mix with; set training.mix")
    paths = [None if path is None else Path(path) for path in (data, mix)]
    return Request(base.name, config, overrides or {}, paths[0], paths[1], start, tuple(kept))


def fitted(request: Request, data: Dataset) -> PipelineConfig:
    """Without the structures that neither the data nor the starting weights know, and with derived ROIs."""
    config = request.config
    if not any(name in data.structures for name in config.agents):
        raise InputError(
            f"the data labels {', '.join(sorted(data.structures)) or 'nothing'}, "
            f"but none of {', '.join(config.agents)}; check the scheme"
        )
    settings = config.model_dump(mode="json")
    if "localizer" not in request.kept:
        _drop(settings, [name for name in config.structures if name not in data.structures])
    if "agents" not in request.kept:
        for agent in settings["agents"].values():
            agent["further"] = [name for name in agent["further"] if name in data.structures]
    if config.training.derive_rois:
        for name in settings["agents"].keys() & set(data.structures):
            settings["agents"][name]["roi"] = _roi(data.extent_mm(name), config)
    return validate(PipelineConfig, settings, request.name)


def _drop(settings: dict[str, Any], unknown: Collection[str]) -> None:
    settings["context"] = [name for name in settings["context"] if name not in unknown]
    settings["agents"] = {name: agent for name, agent in settings["agents"].items() if name not in unknown}
    for agent in settings["agents"].values():
        agent.update({key: None for key in ("lies_on", "faces") if agent[key] in unknown})


def _roi(extent_mm: np.ndarray, config: PipelineConfig) -> list[int]:
    """The largest structure with the placement's margin on each side, in whole strides."""
    voxels = (extent_mm + 2 * config.placement.margin_mm) / config.grid.spacing_mm
    pairs = zip(voxels, config.placement.align, strict=True)
    return [max(1, math.ceil(size / step)) * step for size, step in pairs]
