"""NRRD and MetaImage files."""

import re
import zlib
from pathlib import Path

import numpy as np

from zoo_core.errors import InputError, one_line
from zoo_core.imaging.volume import LPS_TO_RAS, Volume, check_shape


def read_metaimage(path: Path) -> Volume:
    import SimpleITK

    with path.open("rb") as file:
        header = file.read(1 << 16).partition(b"ElementDataFile")[0]
    if not re.search(rb"^\s*Element(Spacing|Size)\s*=", header, re.MULTILINE):
        raise InputError("the header holds no geometry (no ElementSpacing)")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_shape(reader.GetSize())
        image = reader.Execute()
    except RuntimeError as error:
        raise InputError(
            f"not a readable MetaImage file ({one_line(error).rpartition('ERROR: ')[2]})"
        ) from error
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return Volume(SimpleITK.GetArrayFromImage(image).T, LPS_TO_RAS @ affine)


def read_nrrd(path: Path) -> Volume:
    import nrrd

    try:
        header = nrrd.read_header(str(path))
        check_shape(tuple(header["sizes"]))
        voxels, _ = nrrd.read(str(path))
    except (nrrd.NRRDError, EOFError, ValueError, KeyError, zlib.error) as error:
        raise InputError(f"not a readable NRRD file ({one_line(error)})") from error
    affine = np.eye(4)
    affine[:3] = np.column_stack([header["space directions"].T, header["space origin"]])
    return Volume(voxels, LPS_TO_RAS @ affine)
