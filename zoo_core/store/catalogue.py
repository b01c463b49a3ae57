"""From a pipeline's name, folder or Hub address to its settings and its weights. Imports no torch."""

import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike, sha256
from zoo_core.base.settings import validate
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.entries import Entry, current
from zoo_core.registry.overrides import Overrides, merge, override
from zoo_core.store.manifest import MANIFEST, plugin_versions, read_manifest
from zoo_core.store.pulling import PREFIX, Address, fetch


@dataclass(frozen=True)
class Listing:
    name: str
    config: PipelineConfig
    folder: Path | None
    """Where its weights are; None if it has none."""

    def trained(self) -> Path:
        if self.folder is None:
            raise UsageError(
                f"{self.name} has no weights; train it with: zoo train --pipeline {self.name} "
                "--data DATA --output RUN, then use --pipeline RUN"
            )
        return self.folder


def resolve(
    pipeline: PathLike, overrides: Overrides | None = None, weights: bool = True, refresh: bool = False
) -> Listing:
    """Find a pipeline's settings and weights by its name, folder or Hub address.

    A name in the registry wins over a folder of that name, which `./name` reaches. If `weights` is false, the
    weights of a registry entry are not looked for. `refresh` asks the Hub again.
    """
    registry, text = current(), os.fspath(pipeline)
    if text.startswith(PREFIX):
        folder = fetch(Address.parse(text), refresh=refresh)
    elif pipeline not in registry.names() and Path(text).is_dir():
        folder = Path(text)
    else:
        entry = registry.entry(text)
        own = _folder(entry, refresh) if weights else None
        return Listing(entry.name, override(_as_trained(entry, own), overrides), own)
    manifest = read_manifest(folder)
    return Listing(manifest.name, override(manifest.pipeline, overrides), folder)


def _as_trained(entry: Entry, folder: Path | None) -> PipelineConfig:
    """Return an entry's settings, taking those that it inherits from other files from its weights.

    The entry that it extends can change with its package, but the weights cannot.
    """
    if folder is None or not entry.inherits_from_other_files:
        return entry.config
    trained = read_manifest(folder).pipeline.model_dump(mode="json")
    return validate(
        PipelineConfig, merge(trained, entry.stated), f"{entry.source.title}: pipelines.{entry.name}"
    )


def _folder(entry: Entry, refresh: bool) -> Path | None:
    weights = entry.weights
    if weights is None:
        return None
    try:
        if weights.hub and weights.revision:
            folder = fetch(Address.parse(f"{weights.hub}@{weights.revision}"), weights.sha256, refresh)
        else:
            root = (
                Path(str(resources.files(weights.package))) if weights.package else entry.source.path.parent
            )
            folder = root / Path(weights.folder or "").expanduser()
        found = sha256(folder / MANIFEST)
    except (ImportError, OSError) as error:
        raise UsageError(f"the weights of {entry.name} are missing ({error})") from None
    if found != weights.sha256:
        raise UsageError(f"{folder / MANIFEST} has the sha256 {found}, not the one in the registry")
    return folder


def list_pipelines() -> list[dict[str, Any]]:
    """List the pipelines of all registries, like `zoo list`.

    Returns:
        One dict for each pipeline, with its `name` and `description`, whether it has `weights`, their
            `location` (`bundled`, `folder`, `hub` or None), and an `error` that is None unless the entry is
            broken.

    Examples:
        >>> from zoo_core import list_pipelines
        >>> {row["name"]: row["location"] for row in list_pipelines()}["coarse-knee"]
        'bundled'
    """
    registry = current()

    def row(name: str, error: str | None = None) -> dict[str, Any]:
        if error:
            return {"name": name, "weights": False, "location": None, "description": "", "error": error}
        try:
            entry = registry.entry(name)
        except UsageError as broken:
            return row(name, str(broken))
        weights = entry.weights
        if weights is None:
            place = None
        elif weights.hub:
            place = "hub"
        else:
            place = "bundled" if weights.package else "folder"
        text = entry.config.description
        return {"name": name, "weights": bool(weights), "location": place, "description": text, "error": None}

    return [*map(row, registry.names()), *(row(*broken) for broken in registry.broken.items())]


def describe_pipeline(pipeline: PathLike, overrides: Overrides | None = None) -> dict[str, Any]:
    """Give every setting of a pipeline with the defaults written out, like `zoo show`.

    Args:
        pipeline: A name in the registry, a pipeline folder, or `hf://owner/name[@revision]`.
        overrides: Settings to change, by their dotted keys.

    Returns:
        A dict that JSON can hold, with the `name`, the folder of the `weights` or None, the versions of the
            `plugins`, and the settings under `pipeline`.

    Raises:
        UsageError: If the name or a setting is unknown.

    Examples:
        >>> from zoo_core import describe_pipeline
        >>> describe_pipeline("my-run", {"agents.blob.roi": [12, 12, 8]})["pipeline"]["agents"]["blob"]["roi"]
        [12, 12, 8]
    """
    listing = resolve(pipeline, overrides)
    return {
        "name": listing.name,
        "weights": listing.folder and str(listing.folder),
        "plugins": plugin_versions(listing.config),
        "pipeline": listing.config.model_dump(mode="json"),
    }
