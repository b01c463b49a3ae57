from .dicom.files import is_slice_file
from .dicom.series import slices_of_files
from .geometry import Box, Grid
from .masks import largest_piece
from .meshes import Mesh, unit
from .reading import read_scan, read_volume
from .resample import apply_per_axis, axis_weights, blur, crop, gaussian_weights, resample_to
from .scan import Scan
from .schemes import Scheme
from .structures import FULL_SHARE, Mask, Structures, masks_of
from .volume import Volume, check_shape

__all__ = [
    "FULL_SHARE",
    "Box",
    "Grid",
    "Mask",
    "Mesh",
    "Scan",
    "Scheme",
    "Structures",
    "Volume",
    "apply_per_axis",
    "axis_weights",
    "blur",
    "check_shape",
    "crop",
    "gaussian_weights",
    "is_slice_file",
    "largest_piece",
    "masks_of",
    "read_scan",
    "read_volume",
    "resample_to",
    "slices_of_files",
    "unit",
]
