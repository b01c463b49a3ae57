"""A folder of DICOM slices as one scan."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import apply_modality_lut

from zoo_core.errors import InputError, one_line
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.volume import LPS_TO_RAS, Scan, Volume, check_shape

_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows", "Columns")
_POSITION_TOLERANCE = 0.1  # of the distance between slices


def is_slice_file(path: Path) -> bool:
    """Whether a file is DICOM by its content, or claims to be by its name."""
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    return path.suffix.lower() == ".dcm" or is_dicom(path)


def read_dicom(folder: Path) -> Scan:
    """The one series in `folder`. Of several echoes it takes the first, which has the most signal."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pydicom's remarks quote header values, which may name the patient
        slices = [_read(path) for path in sorted(folder.iterdir()) if is_slice_file(path)]
        if not slices:
            raise InputError("the folder holds no DICOM files")
        if (series := len({item.get("SeriesInstanceUID") for item in slices})) > 1:
            raise InputError(f"the folder holds {series} DICOM series; put each in a folder of its own")
        echo = min(map(_echo_time, slices))
        slices = [item for item in slices if _echo_time(item) == echo]
        check_shape((len(slices), slices[0].Rows, slices[0].Columns))
        slices, affine = _stack(slices)
        voxels = np.empty((len(slices), slices[0].Rows, slices[0].Columns), np.float32)
        for index, item in enumerate(slices):
            voxels[index] = _pixels(item)
    return Scan(Volume(voxels.T, affine), echo or None, _side(slices[0]))


def slices_of_files(folder: Path, grid: Grid) -> list[int]:
    """For each file in the order of the names, the index of its slice on the series' `grid`."""
    paths = sorted(filter(is_slice_file, folder.iterdir()), key=lambda path: (len(path.name), path.name))
    corners = np.array([_read(path).ImagePositionPatient for path in paths], float) @ LPS_TO_RAS[:3, :3]
    return np.rint(grid.to_index(corners)[:, 2]).astype(int).tolist()


def _name(item: pydicom.Dataset) -> str:
    return Path(item.filename).name


def _read(path: Path) -> pydicom.Dataset:
    try:
        item = pydicom.dcmread(path, defer_size="16 KB")
        frames = int(item.get("NumberOfFrames") or 1)
        missing = [key for key in _GEOMETRY if not item.get(key)]
    except Exception as error:  # a damaged file fails in the parser in a dozen ways
        raise InputError(f"{path.name} is not readable as DICOM ({type(error).__name__})") from error
    if frames > 1:
        raise InputError(f"{path.name} is multi-frame DICOM, which zoo does not read; convert it to NIfTI")
    if missing:
        raise InputError(f"{path.name} has no {missing[0]}: it is truncated, or no image slice")
    return item


def _echo_time(item: pydicom.Dataset) -> float:
    return float(item.get("EchoTime") or 0)


def _stack(slices: Sequence[pydicom.Dataset]) -> tuple[list[pydicom.Dataset], np.ndarray]:
    """The slices in order, and the affine of an array indexed by column, row and slice."""
    first = slices[0]
    for key in _GEOMETRY[1:]:
        for item in slices:
            if not np.allclose(np.array(item.get(key), float), np.array(first.get(key), float), atol=1e-3):
                raise InputError(f"{_name(item)} and {_name(first)} differ in {key}, so they form no volume")
    across, down = np.array(first.ImageOrientationPatient, float).reshape(2, 3)
    normal = np.cross(across, down)
    ordered = sorted(slices, key=lambda item: np.array(item.ImagePositionPatient, float) @ normal)
    positions = np.array([item.ImagePositionPatient for item in ordered], float)
    gaps = np.diff(positions @ normal)
    if gaps.min() <= _POSITION_TOLERANCE * gaps.mean():
        one, other = map(_name, ordered[gaps.argmin() :][:2])
        raise InputError(f"{one} and {other} lie at the same position")
    usual = np.median(gaps)
    even = np.linspace(positions[0], positions[-1], len(positions))
    if np.abs(positions - even).max() > _POSITION_TOLERANCE * usual:
        worst = np.abs(gaps - usual).argmax()
        one, other = map(_name, ordered[worst:][:2])
        cause = "a slice is missing" if gaps[worst] > 1.5 * usual else "the slices are unevenly placed"
        raise InputError(
            f"{cause}: {one} and {other} are {gaps[worst]:.2f} mm apart, the others {usual:.2f} mm"
        )
    between_rows, between_columns = map(float, first.PixelSpacing)
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * between_columns, down * between_rows, even[1] - even[0], even[0]])
    return ordered, LPS_TO_RAS @ affine


def _pixels(item: pydicom.Dataset) -> np.ndarray:
    try:
        pixels = apply_modality_lut(item.pixel_array, item)
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"the pixels of {_name(item)} cannot be read ({one_line(error)})") from error
    if pixels.ndim != 2:
        raise InputError(f"{_name(item)} is a colour image")
    return -pixels.astype(np.float32) if item.get("PhotometricInterpretation") == "MONOCHROME1" else pixels


def _side(item: pydicom.Dataset) -> str | None:
    if stated := {"L": "left", "R": "right"}.get(item.get("ImageLaterality") or item.get("Laterality") or ""):
        return stated
    words = set(re.split("[^a-z]+", str(item.get("SeriesDescription", "")).lower())) & {"left", "right"}
    return words.pop() if len(words) == 1 else None
