"""The one way from a path to a scan."""

import os
from pathlib import Path

from zoo_core.errors import InputError
from zoo_core.imaging.dicom import is_slice_file, read_dicom
from zoo_core.imaging.nifti import nifti_stem, read_nifti
from zoo_core.imaging.volume import Scan


def read_scan(path: str | os.PathLike[str]) -> Scan:
    """Read a NIfTI file, or a folder that holds one DICOM series."""
    path = Path(path)
    try:
        if path.is_dir():
            return read_dicom(path)
        if not path.exists():
            raise InputError("no such file or folder")
        if nifti_stem(path) is not None:
            return Scan(read_nifti(path))
        if is_slice_file(path):
            raise InputError("this is one DICOM file; name the folder that holds the whole series")
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror})") from error
    raise InputError("neither a NIfTI file (.nii, .nii.gz) nor a folder of DICOM files")
