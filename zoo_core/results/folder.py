"""A case's folder, which appears whole or not at all, and in which nothing of the user's is replaced."""

import hashlib
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from zoo_core.base.errors import UsageError, ZooError
from zoo_core.base.files import atomic, sha256, write_text, writing_to
from zoo_core.imaging.nifti import write_nifti
from zoo_core.imaging.scan import Scan
from zoo_core.interfaces.values import Findings, Segmentation
from zoo_core.results import EXPORTS, REPORTS
from zoo_core.results.exports import Codes, write_exports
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


def corrected_digest(folder: Path, result: Result, trust_timestamps: bool = False) -> str | None:
    """Return a hash of the case's label maps if the user has edited one, and otherwise None.

    With `trust_timestamps`, files that have not been touched since the record was written are not read.
    """
    paths = [folder / name for name in (LABELS, result.context_file) if name in result.files and name]
    paths = [path for path in paths if path.exists()]
    if trust_timestamps and all(
        path.stat().st_ctime_ns <= (folder / RESULT).stat().st_mtime_ns for path in paths
    ):
        return result.corrected_sha256 if paths else None
    digests = {path.name: sha256(path) for path in paths}
    edited = any(result.files[name] != digest for name, digest in digests.items())
    return hashlib.sha256(ascii(digests).encode()).hexdigest() if edited else None


def write_case(
    folder: Path,
    result: Result,
    scan: Scan,
    segmentation: Segmentation,
    findings: Findings,
    options: OutputOptions,
    codes: Codes | None,
) -> None:
    """Replace an earlier result, and keep whatever else the user has put in its folder."""
    with writing_to(folder.parent), atomic(folder) as new:
        new.mkdir()
        for name, volume in {"labels": segmentation.labels, **findings.label_maps}.items():
            write_nifti(new / f"{name}.nii.gz", volume, f"zoo {name}, scheme {segmentation.scheme}")
        if segmentation.shares:
            write_nifti(new / SHARES, segmentation.shares, "zoo shares of each voxel, 0 to 255")
        result.exports = sorted(options.exports)
        result.notes += write_exports(new, options.exports, scan, segmentation, findings, codes)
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
        write_failure(folder, Result(case=earlier.case, input=earlier.input, status="failed", reason=reason))
