"""Resuming a run that was begun in version 1 of the run folder's format."""

from pathlib import Path
from typing import Any, TypeVar

from zoo_core.base.files import PathLike

Named = TypeVar("Named", bound=PathLike | None)
MARKER = Path("checkpoints", ".zoo-run")
"""The file that holds the version of the run folder's format. In version 1 it is empty."""
RUN_VERSION = 2
_RENAMED = {"collab-knee": "compact-knee"}
_ADDED_SETTINGS = {
    "scaling",
    "joint_axes",
    "further",
    "limits",
    "further_analyses",
    "replay_pool",
    "rendering",
}


def is_of_version_1(folder: Path) -> bool:
    marker = folder / MARKER
    has_begun = any(marker.parent.glob("*.pt")) or any(marker.parent.glob("*.json"))
    return has_begun and marker.is_file() and not marker.stat().st_size


def as_begun(pipeline: Named, folder: Path) -> Named | str:
    """The name that the registry has today for what `pipeline` meant when the run in `folder` began."""
    return (
        _RENAMED.get(pipeline, pipeline)
        if isinstance(pipeline, str) and is_of_version_1(folder)
        else pipeline
    )


def with_added_settings(stored: Any, current: Any) -> Any:
    """Complete stored settings with the current values of those that their format did not have."""
    if not (isinstance(stored, dict) and isinstance(current, dict)):
        return stored
    added = {key: current[key] for key in current.keys() & _ADDED_SETTINGS}
    return added | {key: with_added_settings(value, current.get(key)) for key, value in stored.items()}
