"""A case's folder, which appears whole or not at all."""

import shutil
from pathlib import Path

from zoo_core.errors import ZooError
from zoo_core.files import atomic, sha256
from zoo_core.imaging.nifti import write_nifti
from zoo_core.imaging.volume import Scan
from zoo_core.output.page import report_page
from zoo_core.output.picture import three_planes
from zoo_core.output.record import RESULT, Result, read_result
from zoo_core.values import Findings, Segmentation


def earlier_files(folder: Path) -> set[str]:
    """The files of an earlier result, which may be replaced. One that the user has edited is refused."""
    if not folder.exists():
        return set()
    files = read_result(folder).files
    for name, digest in files.items():
        if (folder / name).exists() and sha256(folder / name) != digest:
            raise ZooError(
                f"{folder / name} was edited and would be lost; move it, or choose another --output"
            )
    return {RESULT, *files}


def write_case(
    folder: Path, result: Result, scan: Scan, segmentation: Segmentation, findings: Findings
) -> None:
    """Replace an earlier result, and keep whatever else the user has put in its folder."""
    with atomic(folder) as new:
        new.mkdir()
        for name, volume in {"labels": segmentation.labels, **findings.label_maps}.items():
            write_nifti(new / f"{name}.nii.gz", volume, f"zoo {name}, scheme {segmentation.scheme}")
        names = {label: name for name, label in result.labels.items()}
        three_planes(scan.volume, segmentation.labels, names).save(new / "overview.png", compress_level=1)
        (new / "report.html").write_text(report_page(result, (new / "overview.png").read_bytes()), "utf-8")
        result.files = {path.name: sha256(path) for path in sorted(new.iterdir())}
        _write_record(new, result)
        if ours := earlier_files(folder):
            shutil.copytree(
                folder,
                new,
                symlinks=True,
                dirs_exist_ok=True,
                ignore=lambda at, _: ours if Path(at) == folder else (),
            )


def write_failure(folder: Path, result: Result) -> None:
    """Record why a case failed, unless that would replace an earlier run's labels."""
    if not folder.exists():
        with atomic(folder) as new:
            new.mkdir()
            _write_record(new, result)
    elif {path.name for path in folder.iterdir()} == {RESULT}:
        with atomic(folder / RESULT) as path:
            _write_record(path.parent, result)


def _write_record(folder: Path, result: Result) -> None:
    (folder / RESULT).write_text(result.model_dump_json(indent=1) + "\n", "utf-8")
