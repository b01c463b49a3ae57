"""From what a user asks for to the settings of a run, and those fitted to its data."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike
from zoo_core.base.settings import validate
from zoo_core.interfaces.data import Dataset
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.overrides import Overrides, override
from zoo_core.store.catalogue import Listing, resolve

_STAGES_OF = {"localizer": ("localizer",), "agents": ("shared", "agents", "joint")}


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
        kept = _fitting_parts(start.config, config)
        if not kept:
            raise UsageError(f"neither the localizer nor the agents of {start.name} fit this pipeline")
        changes = config.training.fine_tuning.items()
        gentle: dict[str, Any] = {
            f"training.{k}": v for k, v in changes if any(k in _STAGES_OF[part] for part in kept)
        }
        if "agents" in kept and _same_task(start.config, config):
            gentle["training.shared.steps"] = 0  # it would make the agents alike again
        config = override(override(base.config, gentle), overrides)
    if mix is not None and config.training.mix is None:
        raise UsageError("this pipeline names no data set to read --mix with; set training.mix")
    paths = [None if path is None else Path(path) for path in (data, mix)]
    return Request(base.name, config, overrides or {}, paths[0], paths[1], start, tuple(kept))


def _fitting_parts(start: PipelineConfig, config: PipelineConfig) -> list[str]:
    """Those whose weights can pass from `start` to `config`, which may have further agents."""

    def design(each: PipelineConfig) -> tuple[object, ...]:
        return each.backbone, each.skip, each.fuser

    grown = set(start.structures) < set(config.structures)
    fits = {
        "localizer": start.localizer == config.localizer and (grown or start.structures == config.structures),
        "agents": design(start) == design(config) and set(start.agents) <= set(config.agents),
    }
    return [part for part, fitting in fits.items() if fitting]


def _same_task(start: PipelineConfig, config: PipelineConfig) -> bool:
    """Whether the agents of `start` are shown the same input in `config`, and asked for the same outputs."""
    same_outputs = all(start.outputs_of(name) == config.outputs_of(name) for name in start.agents)
    return same_outputs and start.scaling == config.scaling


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
    if request.start and request.kept:
        added = set(config.agents) - set(request.start.config.agents)
        if unlabelled := sorted(added - set(data.structures)):
            raise InputError(
                f"the agent {unlabelled[0]!r} is new, but the data does not label it; check the scheme"
            )
    learned = request.start.config.fine_structures if request.start and "agents" in request.kept else ()
    for agent in settings["agents"].values():
        agent["further"] = [name for name in agent["further"] if name in data.structures or name in learned]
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
