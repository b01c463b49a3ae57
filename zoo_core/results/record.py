"""The content of `result.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from zoo_core.base.errors import ZooError
from zoo_core.imaging.structures import View
from zoo_core.interfaces.values import Figures, Findings, Quantity

RESULT = "result.json"
FAILURE = "failure.json"
"""Beside an earlier result that it must not replace, the failure that stands for it in the table."""
LABELS = "labels.nii.gz"
SHARES = "shares.nii.gz"
REPORT = "report.html"


class Result(BaseModel):
    format_version: Literal[1] = 1
    case: str
    input: str | None
    """As the user named it; None for the synthetic example."""
    status: Literal["ok", "rejected", "failed"]
    reason: str | None = None
    doubts: list[str] = []
    side: str | None = None
    side_source: str | None = None
    stated_side: str | None = None
    measurements: dict[str, Figures] = {}
    main_regions: list[str] = []
    quantities: dict[str, Quantity] = {}
    """The name, unit and decimals of each key of the measurements."""
    quality: dict[str, float] = {}
    notes: list[str] = []
    columns: dict[str, str] = {}
    """From its row in a manifest."""
    scheme: str | None = None
    labels: dict[str, int] = {}
    views: dict[str, View] = {}
    context: list[str] = []
    context_file: str | None = None
    """The label map that numbers `context` from 1."""
    acquisition: dict[str, Any] = {}
    dice_against_truth: dict[str, float | None] | None = None
    """Of the synthetic example alone."""
    provenance: dict[str, Any] = {}
    stamp: str | None = None
    """Of the input's files, as `recipe` is of the weights, settings and versions."""
    recipe: str | None = None
    siblings: list[str] = []
    """All cases of its input."""
    exports: list[str] = []
    files: dict[str, str] = {}
    """The sha256 of each other file as it was written, by which a later run knows an edited one."""
    corrected_sha256: str | None = None
    """Of the edited label maps that the measurements are of; None if they are of zoo's own."""
    reused: bool = Field(False, exclude=True)
    """Whether this run found it done."""

    @property
    def needs_a_look(self) -> bool:
        return self.status != "ok" or bool(self.doubts)

    def with_findings(self, findings: Findings) -> "Result":
        return self.model_copy(
            update={
                "status": "rejected" if findings.rejection else "ok",
                "reason": findings.rejection,
                "doubts": list(findings.doubts),
                "side": findings.side,
                "side_source": findings.side_source,
                "measurements": findings.measurements,
                "main_regions": list(findings.main_regions),
                "quantities": findings.quantities,
                "quality": {key: round(value, 4) for key, value in findings.quality.items()},
            }
        )


def read_result(folder: Path, name: str = RESULT) -> Result:
    try:
        return Result.model_validate_json((folder / name).read_bytes())
    except (OSError, ValidationError):
        raise ZooError(
            f"{folder / name} is missing, damaged or from a newer zoo; move that folder away"
        ) from None


def standing_result(folder: Path) -> Result:
    """What the case's last run came to."""
    return read_result(folder, FAILURE if (folder / FAILURE).exists() else RESULT)
