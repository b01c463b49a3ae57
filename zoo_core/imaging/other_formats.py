"""NRRD and MetaImage files."""

import re
import zlib
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, count_echoes, pick_echo

_MOST_HEADER_BYTES = 1 << 16
_NRRD_SPACES = {
    "right-anterior-superior": (1, 1),
    "left-anterior-superior": (-1, 1),
    "left-posterior-superior": (-1, -1),
}
_MM_PER_UNIT = {"mm": 1.0, "": 1.0, "cm": 10.0, "m": 1000.0, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}


def _scan(voxels: np.ndarray, affine: np.ndarray, index: int) -> Scan:
    """Make the scan of the echo at `index`. Any axes of `voxels` after the third hold the echoes."""
    echoes = voxels.reshape(*voxels.shape[:3], -1) if voxels.ndim > 4 else voxels
    chosen = echoes[..., index] if echoes.ndim == 4 else echoes
    return Scan(Volume(chosen, affine), echo=index + 1, echoes=voxels.size // chosen.size)


def read_metaimage(path: Path, echo: int | None) -> Scan:
    import SimpleITK

    with path.open("rb") as file:
        header = file.read(_MOST_HEADER_BYTES).partition(b"ElementDataFile")[0]
    for needed in (b"ElementSpacing|ElementSize", b"TransformMatrix|Orientation|Rotation"):
        if not re.search(rb"^\s*(%b)\s*=" % needed, header, re.MULTILINE):
            raise InputError(f"the header holds no geometry (no {needed.decode().partition('|')[0]})")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        index = pick_echo(echo, count_echoes((*reader.GetSize(), reader.GetNumberOfComponents())))
        image = reader.Execute()
    except RuntimeError as error:
        cause = one_line(error).rpartition("ERROR: ")[2].partition("): ")[2][:120]
        raise InputError(f"the MetaImage file is truncated or damaged ({cause})") from error
    size, affine = image.GetDimension(), np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (size, size)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    voxels = SimpleITK.GetArrayFromImage(image).T
    return _scan(np.moveaxis(voxels, 0, -1) if voxels.ndim > size else voxels, LPS_TO_RAS @ affine, index)


def read_nrrd(path: Path, echo: int | None) -> Scan:
    import nrrd

    try:
        header = nrrd.read_header(str(path))
        affine, spatial = _nrrd_geometry(header)
        order = [*spatial, *(axis for axis in range(len(header["sizes"])) if axis not in spatial)]
        index = pick_echo(echo, count_echoes(tuple(int(header["sizes"][axis]) for axis in order)))
        if any(kind.upper().endswith("COLOR") for kind in header.get("kinds", ())):
            raise InputError("it is a colour image")
        return _scan(nrrd.read(str(path))[0].transpose(order), affine, index)
    except (nrrd.NRRDError, EOFError, ValueError, KeyError, StopIteration, zlib.error) as error:
        raise InputError(f"the NRRD file is truncated or damaged ({one_line(error)})") from error


def _nrrd_geometry(header: dict[str, np.ndarray]) -> tuple[np.ndarray, list[int]]:
    """The affine, and which of the array's axes lie in space."""
    # ITK names no space when it writes a fourth axis, and its own is LPS.
    space = str(header.get("space", "lps" if header.get("space dimension") == 4 else "")).lower()
    named = (
        signs
        for name, signs in _NRRD_SPACES.items()
        if space in (name, "".join(w[0] for w in name.split("-")))
    )
    signs = next(named, None)
    if signs is None or "space directions" not in header:
        raise InputError("the header holds no geometry (no anatomical `space` with its `space directions`)")
    directions = np.array(header["space directions"], float)
    directions = directions[:, :3]
    spatial = np.flatnonzero(np.isfinite(directions).all(axis=1) & directions.any(axis=1)).tolist()
    if len(spatial) != 3:
        raise InputError(
            f"it has {len(spatial)} axes in space, but a 3D volume is needed, not a single slice"
        )
    units = [str(unit).strip('"').lower() for unit in header.get("space units", ["mm"] * 3)[:3]]
    if unknown := [unit for unit in units if unit not in _MM_PER_UNIT]:
        raise InputError(f"its spacing is in {unknown[0]!r}; zoo knows m, cm, mm and um")
    affine = np.eye(4)
    affine[:3] = np.column_stack([directions[spatial].T, header.get("space origin", np.zeros(3))[:3]])
    affine[:3] *= np.multiply((*signs, 1), [_MM_PER_UNIT[unit] for unit in units])[:, None]
    return affine, spatial
