"""What is written on request: meshes, probability maps and DICOM SEG."""

import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError, described
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.nifti import write_nifti
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, on_grid_of
from zoo_core.interfaces.values import Findings, Surface
from zoo_core.registry.analyses import Analyses

SEG = "labels.seg.dcm"
MESH_SUFFIX = ".vtk"
NOT_EXPORTED = "The export "
"""How the note of an export that could not be made begins."""
_PROBABILITY_STEPS = 1024  # finer ones would only make the files larger


@dataclass(frozen=True)
class Exported:
    """What a case's exports are made from."""

    scan: Scan | None
    labels: Volume
    values: Mapping[str, int]
    findings: Findings
    analyses: Analyses
    probability: Callable[[str], Volume] | None = None


def write_exports(folder: Path, wanted: Collection[str], case: Exported) -> list[str]:
    """Write the wanted exports, and return a note for each that cannot be made. None fails its case."""
    notes = []
    for name in sorted(wanted):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                _WRITERS[name](Path(scratch), case)
            except OSError:
                raise
            except Exception as error:
                # A library's message may quote a header, and with it a patient's name.
                cause = (
                    described(error)
                    if isinstance(error, InputError)
                    else f"it failed ({type(error).__name__})"
                )
                notes.append(f"{NOT_EXPORTED}{name!r} is missing, since {cause}.")
                continue
            for path in Path(scratch).iterdir():
                shutil.move(path, folder)
    return notes


def _write_seg(folder: Path, case: Exported) -> None:
    if not case.scan or not case.scan.frames:
        raise InputError("a DICOM SEG must refer to DICOM images")
    from zoo_core.results.dicom_seg import write_seg

    labels = on_grid_of(case.scan.volume, case.labels, "the scan and its labels")
    codes = next((plugin.dicom_codes for plugin in case.analyses.plugins), None)
    write_seg(folder / SEG, case.scan.frames, labels, case.values, codes)


def _write_meshes(folder: Path, case: Exported) -> None:
    if not case.findings.surfaces:
        raise InputError("no thickness was measured")
    for name, surface in case.findings.surfaces.items():
        (folder / f"{name}{MESH_SUFFIX}").write_bytes(_as_vtk(surface))


def _as_vtk(surface: Surface) -> bytes:
    """Encode a layer as a closed mesh in VTK's legacy polydata: inner side, outer side and a wall between."""
    inner, faces, count = surface.mesh.vertices, surface.mesh.faces, len(surface.mesh.vertices)
    points = (
        np.concatenate([inner, inner + surface.normals * surface.thickness_mm[:, None]]) @ LPS_TO_RAS[:3, :3]
    )
    start, end = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel().astype(np.int64)
    edge = ~np.isin(start * count + end, end * count + start)
    a, b = start[edge], end[edge]
    walls = [np.column_stack(corners) for corners in ((a, b, b + count), (a, b + count, a + count))]
    triangles = np.concatenate([faces[:, ::-1], faces + count, *walls])
    parts = [
        "# vtk DataFile Version 3.0\nzoo, model-labelled. SPACE=LPS\nBINARY\nDATASET POLYDATA\n",
        f"POINTS {2 * count} float\n",
        points.astype(">f4").tobytes(),
        f"\nPOLYGONS {len(triangles)} {4 * len(triangles)}\n",
        np.insert(triangles, 0, 3, axis=1).astype(">i4").tobytes(),
        f"\nPOINT_DATA {2 * count}\nSCALARS thickness_mm float 1\nLOOKUP_TABLE default\n",
        np.tile(surface.thickness_mm, 2).astype(">f4").tobytes(),
        "\n",
    ]
    return b"".join(part.encode() if isinstance(part, str) else part for part in parts)


def _write_probabilities(folder: Path, case: Exported) -> None:
    assert case.probability and case.scan
    for name in case.values:
        exact = case.probability(name)
        rounded = Volume((exact.voxels * _PROBABILITY_STEPS).round() / _PROBABILITY_STEPS, exact.affine)
        path = folder / f"{name}-probability.nii.gz"
        write_nifti(path, rounded, f"zoo probability of {name}", case.scan.nifti_forms)


_WRITERS = {"meshes": _write_meshes, "probabilities": _write_probabilities, "seg": _write_seg}
