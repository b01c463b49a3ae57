"""NRRD and MetaImage files."""

import bz2
import glob
import gzip
import io
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, check_bytes, count_echoes, pick_echo

_MOST_HEADER_BYTES = 1 << 16
_NRRD_SPACES = {
    "right-anterior-superior": (1, 1),
    "left-anterior-superior": (-1, 1),
    "left-posterior-superior": (-1, -1),
}
_MM_PER_UNIT = {"mm": 1.0, "": 1.0, "cm": 10.0, "m": 1000.0, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}
_NRRD_OPENERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_NRRD_LOCATION = ("data file", "datafile", "line skip", "lineskip")
_DATA_FILE = re.compile(rb"^[ \t]*(?:ElementDataFile[ \t]*=|data ?file:)[ \t]*(.*)", re.MULTILINE | re.DOTALL)


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_HEADER_BYTES)


def data_files(header: Path) -> list[Path]:
    """List the files that a detached header names: one, a list of them, or a numbered pattern."""
    stated = _DATA_FILE.search(_opening(header))
    first, *rest = [line.strip() for line in os.fsdecode(stated[1] if stated else b"").splitlines()] or [""]
    if first.upper() in ("", "LOCAL"):
        return []
    if first.upper().startswith("LIST"):
        return [header.parent / name for name in rest if name]
    if re.search(r"%\d*d", first):
        pattern = re.sub(r"%\d*d", "*", glob.escape(first.split()[0]))
        return [header.parent / name for name in sorted(glob.glob(pattern, root_dir=header.parent))]
    return [header.parent / first]


def _stored_bytes(header: Path) -> int:
    files = data_files(header) or [header]
    if not all(map(os.path.isfile, files)):
        raise InputError("the data file that its header names is missing")
    return sum(map(os.path.getsize, files))


def _scan(voxels: np.ndarray, affine: np.ndarray, index: int) -> Scan:
    """Make the scan of the echo at `index`. Any axes of `voxels` after the third hold the echoes."""
    echoes = voxels.reshape(*voxels.shape[:3], -1) if voxels.ndim > 4 else voxels
    chosen = echoes[..., index] if echoes.ndim == 4 else echoes
    return Scan(Volume(chosen, affine), echo=index + 1, echoes=voxels.size // chosen.size)


def read_metaimage(path: Path, echo: int | None) -> Scan:
    import SimpleITK

    header = _opening(path).partition(b"ElementDataFile")[0]
    for needed in (b"ElementSpacing|ElementSize", b"TransformMatrix|Orientation|Rotation"):
        if not re.search(rb"^\s*(%b)\s*=" % needed, header, re.MULTILINE):
            raise InputError(f"the header holds no geometry (no {needed.decode().partition('|')[0]})")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        shape = (*reader.GetSize(), reader.GetNumberOfComponents())
        index = pick_echo(echo, count_echoes(shape))
        item_bytes = SimpleITK.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        is_compressed = bool(re.search(rb"CompressedData\s*=\s*[Tt]", header))
        check_bytes("MetaImage", math.prod(shape) * item_bytes, _stored_bytes(path), is_compressed)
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
    voxels, affine = nrrd_voxels(path)
    return _scan(voxels, affine, pick_echo(echo, count_echoes(voxels.shape)))


def nrrd_header(path: Path) -> dict[str, Any]:
    import nrrd

    with _intact_nrrd():
        return nrrd.read_header(str(path))


def nrrd_voxels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxels, with the three axes in space first, and the affine."""
    import nrrd

    with _intact_nrrd(), path.open("rb") as file:
        header = nrrd.read_header(file)
        affine, spatial = _nrrd_geometry(header)
        order = [*spatial, *(axis for axis in range(len(header["sizes"])) if axis not in spatial)]
        count_echoes(tuple(int(header["sizes"][axis]) for axis in order))
        if any(kind.upper().endswith("COLOR") for kind in header.get("kinds", ())):
            raise InputError("it is a colour image")
        return _nrrd_data(path, header, file).transpose(order), affine


@contextmanager
def _intact_nrrd() -> Iterator[None]:
    import nrrd

    try:
        yield
    except (
        nrrd.NRRDError,
        EOFError,
        ValueError,
        KeyError,
        StopIteration,
        gzip.BadGzipFile,
        zlib.error,
    ) as error:
        raise InputError(f"the NRRD file is truncated or damaged ({one_line(error)})") from error


def _nrrd_data(path: Path, header: dict[str, Any], file: IO[bytes]) -> np.ndarray:
    """Inflate no more than the header declares. pynrrd would inflate all, and only then compare."""
    import nrrd

    stored, opener = _stored_bytes(path), _NRRD_OPENERS.get(header["encoding"])
    plain = {key: value for key, value in header.items() if key not in _NRRD_LOCATION} | {"encoding": "raw"}
    one_voxel = plain | {"dimension": 1, "sizes": np.ones(1, int), "byte skip": 0, "byteskip": 0}
    declared = int(header["sizes"].prod()) * nrrd.read_data(one_voxel, io.BytesIO(bytes(8))).itemsize
    # Text and bzip2 have no useful bound on how little room their voxels take.
    has_bound = header["encoding"] in ("raw", "gzip", "gz")
    check_bytes("NRRD", declared, stored if has_bound else declared, is_compressed=bool(opener))
    if not opener:
        return nrrd.read_data(header, file, str(path))
    expected = declared + max(0, header.get("byte skip", header.get("byteskip", 0)))
    detached = data_files(path)
    with opener(detached[0] if detached else file) as stream:
        content = stream.read(expected + 1)
    if len(content) > expected:
        raise InputError(
            f"the NRRD file is damaged: it inflates past the {declared:,} bytes that it declares"
        )
    return nrrd.read_data(plain, io.BytesIO(content))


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
