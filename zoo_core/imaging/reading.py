"""The one way from a path to a scan."""

import os
import re
from pathlib import Path

from zoo_core.errors import InputError
from zoo_core.imaging.nifti import nifti_description, read_nifti
from zoo_core.imaging.other_formats import read_metaimage, read_nrrd
from zoo_core.imaging.volume import Scan, Volume

_READERS = {
    ".nii.gz": read_nifti,
    ".nii": read_nifti,
    ".nrrd": read_nrrd,
    ".nhdr": read_nrrd,
    ".mha": read_metaimage,
    ".mhd": read_metaimage,
}


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), None)


def stem(path: Path) -> str | None:
    """The name of a volume's file without its suffix; None for any other file."""
    suffix = _suffix(path)
    return path.name[: -len(suffix)] if suffix else None


def stated_scheme(path: Path) -> str | None:
    """The scheme that one of zoo's own label maps names in its header."""
    is_nifti = _READERS.get(_suffix(path) or "") is read_nifti
    stated = re.fullmatch(r"zoo labels, scheme (\S+)", nifti_description(path)) if is_nifti else None
    return stated[1] if stated else None


def read_volume(path: Path) -> Volume:
    return read_scan(path).volume


def read_scan(path: str | os.PathLike[str]) -> Scan:
    """Read a NIfTI, NRRD or MetaImage file, or a folder that holds one DICOM series."""
    path = Path(path)
    try:
        if not path.exists():
            raise InputError("no such file or folder")
        if path.is_file() and (suffix := _suffix(path)):
            return Scan(_READERS[suffix](path))
        from zoo_core.imaging.dicom import is_slice_file, read_dicom

        if path.is_dir():
            return read_dicom(path)
        if is_slice_file(path):
            raise InputError("this is one DICOM file; name the folder that holds the whole series")
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror})") from error
    raise InputError(f"neither a volume ({', '.join(_READERS)}) nor a folder of DICOM files")
