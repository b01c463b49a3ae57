"""NIfTI files."""

import math
import os
import zlib
from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.conversion import NiftiForms, differing_forms, nifti_affine
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, check_bytes, count_echoes, on_grid_of, pasted_into, pick_echo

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
        if not isinstance(image, nibabel.Nifti1Pair):
            raise InputError("it is no NIfTI image; an Analyze header does not say how the image lies")
        echoes, affine = count_echoes(image.shape), nifti_affine(image.header)
        index, data = pick_echo(echo, echoes), str(image.file_map["image"].filename)
        declared = math.prod(image.shape) * image.get_data_dtype().itemsize
        check_bytes("NIfTI", declared, os.path.getsize(data), data.lower().endswith(".gz"))
        if echoes == 1:
            voxels = np.asanyarray(image.dataobj).reshape(image.shape[:3])
        else:
            voxels = image.dataobj[:, :, :, *map(int, np.unravel_index(index, image.shape[3:], "F"))]
        return Scan(
            Volume(voxels, affine), echo=index + 1, echoes=echoes, nifti_forms=differing_forms(image.header)
        )
    except _DAMAGE as error:
        raise InputError(f"the NIfTI file is truncated or damaged ({one_line(error)})") from error


def read_nifti(path: Path) -> Volume:
    return read_nifti_scan(path).volume


def write_nifti(path: Path, volume: Volume, description: str = "", forms: NiftiForms | None = None) -> None:
    """With the `forms` of an input, every program places the file where it places that input."""
    image = volume.to_nibabel()
    image.header["descrip"] = description.encode()
    if forms:
        image.set_qform(forms.qform, forms.qform_code)
        image.set_sform(volume.affine, forms.sform_code)
    nibabel.save(image, path)


def write_nifti_like(model: Path, path: Path, volume: Volume, description: str) -> None:
    """Write a volume on the grid of the NIfTI file `model`, with that file's header."""
    header = nibabel.Nifti1Image.from_filename(model).header
    image = nibabel.Nifti1Image(on_grid_of(read_nifti(model), volume, "they").voxels, None, header)
    image.header["descrip"] = description.encode()
    nibabel.save(image, path)


def placed_like(path: Path, model: Volume, edited: Volume) -> Volume:
    """Bring a label map from an editor onto the grid of `model`, which was read from `path`.

    If that file's two forms differ, the editor may have gone by its qform.
    """
    what = "the case's label maps"
    forms = differing_forms(nibabel.load(path).header)
    placed = [model] if forms is None else [model, Volume(model.voxels, forms.qform)]
    for bring in (on_grid_of, pasted_into):
        fitting = []
        for grid in placed:
            with suppress(InputError):
                fitting.append(bring(grid, edited, what).voxels)
        if len(fitting) > 1:  # a crop may fit either way, but only one puts it on what `model` marks
            fitting.sort(key=lambda voxels: -np.count_nonzero(voxels[model.voxels != 0]))
        if fitting:
            return Volume(fitting[0], model.affine)
    return pasted_into(model, edited, what)  # which says how far apart they lie
