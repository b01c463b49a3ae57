"""From a pipeline's name or folder to its settings and the place of its weights. Imports no torch."""

import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.files import sha256
from zoo_core.manifest import MANIFEST, plugin_versions, read_manifest
from zoo_core.overrides import Overrides, override
from zoo_core.registry import Weights, current

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Listing:
    name: str
    config: PipelineConfig
    folder: Path | None
    """Where its weights are; None if it has none."""


def resolve(pipeline: PathLike, overrides: Overrides | None = None, weights: bool = True) -> Listing:
    """A name in the registry comes before a folder of that name, which `./name` reaches."""
    registry = current()
    if pipeline not in registry.names() and Path(pipeline).is_dir():
        manifest = read_manifest(Path(pipeline))
        return Listing(manifest.name, override(manifest.pipeline, overrides), Path(pipeline))
    entry = registry.entry(str(pipeline))
    return Listing(
        entry.name,
        override(entry.config, overrides),
        _bundled(entry.weights) if weights and entry.weights else None,
    )


def _bundled(weights: Weights) -> Path:
    try:
        folder = Path(str(resources.files(weights.package)), weights.folder)
        found = sha256(folder / MANIFEST)
    except (ImportError, OSError) as error:
        raise UsageError(f"the weights in {weights.package} are missing ({error}); reinstall it") from None
    if found != weights.sha256:
        raise UsageError(f"{folder / MANIFEST} has the sha256 {found}, not the one in the registry")
    return folder


def list_pipelines() -> list[dict[str, Any]]:
    """The name and description of each pipeline in the registry, and whether it has weights."""
    entries = map(current().entry, current().names())
    return [
        {"name": e.name, "weights": bool(e.weights), "description": e.config.description} for e in entries
    ]


def describe_pipeline(pipeline: PathLike, overrides: Overrides | None = None) -> dict[str, Any]:
    """Every setting of a pipeline, with the defaults written out."""
    listing = resolve(pipeline, overrides)
    return {
        "name": listing.name,
        "weights": listing.folder and str(listing.folder),
        "plugins": plugin_versions(listing.config),
        "pipeline": listing.config.model_dump(mode="json"),
    }
