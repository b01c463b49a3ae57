"""What is written on request: meshes, probability maps and DICOM SEG."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.nifti import write_nifti
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume
from zoo_core.interfaces.values import Findings, Segmentation, Surface

_PROBABILITY_STEPS = 1024  # finer ones would only make the files larger
Codes = Callable[[str], Sequence[tuple[str, str]]]


def write_exports(
    folder: Path,
    wanted: Collection[str],
    scan: Scan,
    segmentation: Segmentation,
    findings: Findings,
    codes: Codes | None,
) -> list[str]:
    """Write the wanted exports, and return a note for each that cannot be made."""
    notes = []
    if "meshes" in wanted:
        write_meshes(folder, findings.surfaces)
        if not findings.surfaces:
            notes.append("There are no meshes, since no thickness was measured.")
    if "probabilities" in wanted:
        _write_probabilities(folder, segmentation)
    if "seg" in wanted and not scan.frames:
        notes.append("There is no DICOM SEG, since it must refer to DICOM images.")
    elif "seg" in wanted:
        from zoo_core.results.dicom_seg import write_seg

        write_seg(folder / "labels.seg.dcm", scan.frames, segmentation, codes)
    return notes


def write_meshes(folder: Path, surfaces: Mapping[str, Surface]) -> None:
    for name, surface in surfaces.items():
        (folder / f"{name}.vtk").write_bytes(_as_vtk(surface))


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


def _write_probabilities(folder: Path, segmentation: Segmentation) -> None:
    for name in segmentation.structures:
        exact = segmentation.probability(name)
        rounded = Volume((exact.voxels * _PROBABILITY_STEPS).round() / _PROBABILITY_STEPS, exact.affine)
        write_nifti(folder / f"{name}-probability.nii.gz", rounded, f"zoo probability of {name}")
