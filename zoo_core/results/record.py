"""The content of `result.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from zoo_core.base.errors import ZooError
from zoo_core.imaging.structures import View
from zoo_core.interfaces.values import Figures, Findings, Quantity

RESULT = "result.json"
FAILURE = "failure.json"
"""The record of a failure, kept beside an earlier result that it must not replace.

The cohort's table shows the failure.
"""
LABELS = "labels.nii.gz"
SHARES = "shares.nii.gz"
REPORT = "report.html"


class Result(BaseModel):
    """The record of one case, which is the content of its `result.json`.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import Result, load_pipeline, run
        >>> (result,) = run(load_pipeline("my-run"), "scan.nii.gz", "results", reports="none")
        >>> result.status, result.labels, result.acquisition["spacing_mm"]
        ('ok', {'blob': 1}, [2.0, 2.0, 2.0])
        >>> Result.model_validate_json(Path("results", result.case, "result.json").read_text()).input
        'scan.nii.gz'
    """

    format_version: Literal[1] = 1
    """The version of the file's format."""
    case: str
    """The case's id, which is the name of its folder."""
    input: str | None
    """The input as the user named it. None for the synthetic example and for labels in memory."""
    status: Literal["ok", "rejected", "failed"]
    """`ok`; `rejected` if the analysis distrusts the labels; or `failed` if an error stopped the case."""
    reason: str | None = None
    """Why the case was rejected or has failed."""
    doubts: list[str] = []
    """Reasons to look at a case that is not rejected."""
    scan_doubts: list[str] | None = None
    """Those doubts that come from the image, and so stay when the labels are edited."""
    first_rejection: str | None = None
    """Why zoo's own labels were rejected, even if they have been edited since."""
    side: str | None = None
    """`left` or `right`, if the analysis can tell."""
    side_source: str | None = None
    """What the side was told from."""
    stated_side: str | None = None
    """The side that the DICOM header states."""
    measurements: dict[str, Figures] = {}
    """Each region's figures. A figure that cannot be measured is None, and `reason` says why."""
    main_regions: list[str] = []
    """The regions that are shown first."""
    quantities: dict[str, Quantity] = {}
    """The name, unit and decimals of each key of the measurements."""
    quality: dict[str, float] = {}
    """The figures that the verdict rests on."""
    notes: list[str] = []
    """Remarks on how the case was processed, such as which echo was used."""
    columns: dict[str, str] = {}
    """The other cells of the case's row in a manifest."""
    scheme: str | None = None
    """The name of the label scheme of `labels.nii.gz`."""
    labels: dict[str, int] = {}
    """Each structure's value in `labels.nii.gz`."""
    views: dict[str, View] = {}
    """How much of each structure's place lay in the field of view."""
    context: list[str] = []
    """The names of the context structures."""
    context_file: str | None = None
    """The label map that numbers `context` from 1."""
    acquisition: dict[str, Any] = {}
    """The scan's plane, spacing and echo time, which of how many echoes was used, and which kind of image."""
    dice_against_truth: dict[str, float | None] | None = None
    """Each structure's Dice score against its true mask. Only the synthetic example has them."""
    provenance: dict[str, Any] = {}
    """The pipeline, its settings, the versions, the weights' hashes, the device and the timings."""
    stamp: str | None = None
    """A hash of the names, sizes and times of the input's files, by which a later run sees a change."""
    location: str | None = None
    """A hash of the input's full path when it was last seen."""
    fingerprint: str | None = None
    """A hash of the scan's voxels and geometry, by which a later run knows a moved or copied input."""
    passed_over: dict[str, str] = {}
    """Why each file of the input that is no part of a scan was left out, by its path."""
    recipe: str | None = None
    """A hash of the weights, settings and versions that made the result."""
    siblings: list[str] = []
    """All cases that came from the same input, this one included."""
    exports: list[str] = []
    """The exports that were asked for."""
    files: dict[str, str] = {}
    """The sha256 of each other file as it was written, by which a later run knows an edited one."""
    voxels_sha256: dict[str, str] = {}
    """A hash of the voxels of each label map as it was written, by which saving it again is no edit."""
    corrected_sha256: str | None = None
    """A hash of the edited label maps that were measured, or None if they are zoo's own."""
    reused: bool = Field(False, exclude=True)
    """Whether this run found the case already done. It is not written to the file."""

    @property
    def needs_a_look(self) -> bool:
        """Whether the case has failed, was rejected, or has doubts."""
        return self.status != "ok" or bool(self.doubts)

    def with_findings(self, findings: Findings) -> "Result":
        """Return a copy that has the verdict and the measurements of `findings`."""
        return self.model_copy(
            update={
                "status": "rejected" if findings.rejection else "ok",
                "reason": findings.rejection,
                "doubts": list(dict.fromkeys(findings.doubts)),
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
    """Read the outcome of the case's last run, which may be a failure beside an earlier result."""
    return read_result(folder, FAILURE if (folder / FAILURE).exists() else RESULT)
