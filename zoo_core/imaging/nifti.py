"""NIfTI files."""

import zlib
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from zoo_core.errors import InputError, one_line
from zoo_core.imaging.volume import Scan, Volume, count_echoes, pick_echo

_DAMAGE = (ImageFileError, HeaderDataError, EOFError, OSError, ValueError, zlib.error)
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


def nifti_description(path: Path) -> str:
    """The header's free text; empty if the file cannot be read, which `read_nifti` will explain."""
    try:
        return bytes(nibabel.load(path).header["descrip"]).rstrip(b"\0").decode("ascii")  # type: ignore[index]
    except (*_DAMAGE, KeyError):
        return ""


def read_nifti_scan(path: Path, echo: int | None = None) -> Scan:
    try:
        image = nibabel.load(path, mmap=False)
        if not isinstance(image, nibabel.Nifti1Image):
            raise InputError("not a NIfTI image")
        echoes, affine = count_echoes(image.shape), _affine(image.header)
        index = pick_echo(echo, echoes)
        if echoes == 1:
            voxels = np.asanyarray(image.dataobj).reshape(image.shape[:3])
        else:
            voxels = image.dataobj[:, :, :, *map(int, np.unravel_index(index, image.shape[3:], "F"))]
        return Scan(Volume(voxels, affine), echo=index + 1, echoes=echoes)
    except _DAMAGE as error:
        raise InputError(f"the NIfTI file is truncated or damaged ({one_line(error)})") from error


def read_nifti(path: Path) -> Volume:
    return read_nifti_scan(path).volume


def _affine(header: nibabel.Nifti1Header) -> np.ndarray:
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code]
    if not forms:
        raise InputError("the header holds no orientation (its qform and sform codes are both 0)")
    rightward = [np.linalg.pinv(form[:3, :3])[:, 0] for form in forms]
    if len({np.linalg.det(form) > 0 for form in forms}) > 1 or rightward[0] @ rightward[-1] < 0:
        raise InputError("the header's qform and sform disagree on left and right")
    affine = np.array(forms[0], dtype=float)
    affine[:3] *= _MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    return affine


def write_nifti(path: Path, volume: Volume, description: str = "") -> None:
    """Write with a fresh header, so that nothing is rescaled and no text of the input is passed on."""
    image = nibabel.Nifti1Image(volume.voxels, volume.affine)
    image.set_qform(volume.affine, code="scanner")
    image.set_sform(volume.affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode()
    nibabel.save(image, path)
