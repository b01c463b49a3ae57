"""A case's folder, which appears whole or not at all, and in which nothing of the user's is replaced."""

import hashlib
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo_core.base.errors import UsageError, ZooError
from zoo_core.base.files import atomic, sha256, write_text, writing_to
from zoo_core.base.progress import log
from zoo_core.imaging.geometry import Box
from zoo_core.imaging.nifti import write_nifti
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume
from zoo_core.interfaces.values import Findings, Segmentation
from zoo_core.registry.analyses import Analyses
from zoo_core.results import EXPORTS, REPORTS
from zoo_core.results.exports import Exported, write_exports
from zoo_core.results.page import write_pages
from zoo_core.results.record import FAILURE, LABELS, REPORT, RESULT, SHARES, Result, read_result


@dataclass(frozen=True)
class OutputOptions:
    """What is wanted besides the labels and the figures."""

    exports: frozenset[str]
    reports: str

    @classmethod
    def of(cls, exports: Collection[str], reports: str) -> "OutputOptions":
        for given, known in ((exports, EXPORTS), ([reports], REPORTS)):
            if unknown := [name for name in given if name not in known]:
                raise UsageError(f"{unknown[0]!r} is unknown; choose from: {', '.join(known)}")
        return cls(frozenset(exports), reports)

    def include_page_of(self, result: Result) -> bool:
        return self.reports == "all" or (self.reports == "doubtful" and result.needs_a_look)

    def are_satisfied_by(self, result: Result) -> bool:
        return self.exports <= set(result.exports) and (
            REPORT in result.files or not self.include_page_of(result)
        )


def earlier_files(folder: Path) -> set[str]:
    """List the files of an earlier result, which may be replaced. Raise if the user has edited one."""
    if not folder.exists():
        return set()
    files = read_result(folder).files
    for name, digest in files.items():
        if (folder / name).exists() and sha256(folder / name) != digest:
            raise ZooError(
                f"{folder / name} was edited and would be lost; move it, or choose another --output"
            )
    return {RESULT, FAILURE, *files}


def voxel_digest(labels: Volume) -> str:
    """A hash of a label map's voxels that does not depend on the order of its axes."""
    voxels = labels.canonical().voxels
    box = Box.around(voxels) or Box.of((0, 0, 0))
    digest = hashlib.sha256(ascii([box.start, box.stop]).encode())
    digest.update(np.ascontiguousarray(voxels[box.slices], np.uint8).tobytes())
    return digest.hexdigest()


def description_of(file: str, result: Result) -> str:
    """What the header of a case's label map says of it."""
    return f"zoo {file.removesuffix('.nii.gz')}, scheme {result.scheme}"


def write_case(
    folder: Path,
    result: Result,
    scan: Scan,
    segmentation: Segmentation,
    findings: Findings,
    options: OutputOptions,
    analyses: Analyses,
) -> None:
    """Replace an earlier result, and keep whatever else the user has put in its folder."""
    with writing_to(folder.parent), atomic(folder) as new:
        new.mkdir()
        maps = {f"{name}.nii.gz": volume for name, volume in findings.label_maps.items()}
        for file, volume in {LABELS: segmentation.labels, **maps}.items():
            write_nifti(new / file, volume, description_of(file, result), scan.nifti_forms)
            if file in (LABELS, result.context_file):
                result.voxels_sha256[file] = voxel_digest(volume)
        if segmentation.shares:
            description = "zoo shares of each voxel, 0 to 255"
            write_nifti(new / SHARES, segmentation.shares, description, scan.nifti_forms)
        result.exports = sorted(options.exports)
        case = Exported(
            scan, segmentation.labels, result.labels, findings, analyses, segmentation.probability
        )
        for note in write_exports(new, options.exports, case):
            result.notes.append(note)
            log.warning("%s: %s", result.case, note)
        if options.include_page_of(result):
            write_pages(new, result, scan.volume, segmentation.labels, findings)
        result.files = {path.name: sha256(path) for path in sorted(new.iterdir())}
        (new / RESULT).write_text(_as_text(result), "utf-8")
        if ours := earlier_files(folder):
            if taken := [name for name in result.files.keys() - ours if (folder / name).exists()]:
                raise ZooError(f"{folder / taken[0]} is not zoo's and would be lost; move it")
            shutil.copytree(
                folder,
                new,
                symlinks=True,
                dirs_exist_ok=True,
                ignore=lambda at, _: ours if Path(at) == folder else (),
            )


def _as_text(result: Result) -> str:
    return result.model_dump_json(indent=1) + "\n"


def update_record(folder: Path, result: Result, name: str = RESULT) -> None:
    with writing_to(folder.parent):
        write_text(folder / name, _as_text(result))


def _has_only_a_failure(folder: Path) -> bool:
    with suppress(ZooError):
        return {path.name for path in folder.iterdir()} == {RESULT} and read_result(folder).status == "failed"
    return False


def write_failure(folder: Path, result: Result) -> None:
    """Record why a case failed. An earlier run's files all stay, but the table shows the failure."""
    if folder.exists():
        update_record(folder, result, RESULT if _has_only_a_failure(folder) else FAILURE)
        return
    with writing_to(folder.parent), atomic(folder) as new:
        new.mkdir()
        (new / RESULT).write_text(_as_text(result), "utf-8")


def retire(folder: Path, reason: str | None) -> None:
    """Mark a case that its input no longer gives as failed, or remove it if it holds only a failure."""
    if not folder.exists():
        return
    if _has_only_a_failure(folder):
        shutil.rmtree(folder)
        return
    with suppress(ZooError):
        earlier = read_result(folder)
        reason = reason or "its input has changed, and now gives other cases"
        who = {"case": folder.name, "input": earlier.input, "location": earlier.location}
        write_failure(folder, Result.model_validate(who | {"status": "failed", "reason": reason}))
