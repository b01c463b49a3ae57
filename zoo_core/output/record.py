"""The content of `result.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from zoo_core.errors import ZooError

RESULT = "result.json"
LABELS = "labels.nii.gz"


class Result(BaseModel):
    format_version: Literal[1] = 1
    case: str
    input: str | None
    """As the user named it; None for the synthetic example."""
    status: Literal["ok", "rejected", "failed"]
    reason: str | None = None
    side: str | None = None
    measurements: dict[str, dict[str, float | str | None]] = {}
    notes: list[str] = []
    scheme: str | None = None
    labels: dict[str, int] = {}
    acquisition: dict[str, Any] = {}
    dice_against_truth: dict[str, float | None] | None = None
    """Of the synthetic example alone."""
    provenance: dict[str, Any] = {}
    files: dict[str, str] = {}
    """The sha256 of each other file as it was written, by which a later run knows an edited one."""


def read_result(folder: Path) -> Result:
    try:
        return Result.model_validate_json((folder / RESULT).read_bytes())
    except (OSError, ValidationError):
        raise ZooError(
            f"{folder / RESULT} is missing, damaged or from a newer zoo; move that folder away"
        ) from None
