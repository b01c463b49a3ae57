"""NIfTI files."""

import zlib
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.conversion import nifti_affine
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, count_echoes, pick_echo

_DAMAGE = (ImageFileError, HeaderDataError, EOFError, OSError, ValueError, zlib.error)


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
        echoes, affine = count_echoes(image.shape), nifti_affine(image.header)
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


def write_nifti(path: Path, volume: Volume, description: str = "") -> None:
    image = volume.to_nibabel()
    image.header["descrip"] = description.encode()
    nibabel.save(image, path)
