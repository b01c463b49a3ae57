"""Operations on boolean masks."""

import numpy as np
from scipy import ndimage

from zoo_core.imaging.geometry import Box, Grid

_TOUCHING = np.ones((3, 3, 3), bool)


def _pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's piece, and each piece's number of voxels. Piece 0, the background, has none."""
    pieces, count = ndimage.label(mask, _TOUCHING)
    return pieces, np.bincount(pieces[mask], minlength=count + 1)


def largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces, sizes = _pieces(mask)
    return mask & (pieces == sizes.argmax())


def specks(mask: np.ndarray, min_voxels: float) -> np.ndarray:
    """The pieces of `mask` that are smaller than `min_voxels`."""
    found = np.zeros_like(mask)
    if box := Box.around(mask):
        part = mask[box.slices]
        pieces, sizes = _pieces(part)
        found[box.slices][part] = (sizes < min_voxels)[pieces[part]]
    return found


def dilate(mask: np.ndarray, millimetres: float, grid: Grid) -> np.ndarray:
    """Grow by about that much along each axis."""
    return ndimage.maximum_filter(mask, 2 * np.round(millimetres / grid.spacing).astype(int) + 1)


def area_on_border_mm2(labels: np.ndarray, grid: Grid, label: int = True) -> float:
    """The area over which a mask, or one label of a map, touches the six faces of its grid."""
    faces = ((np.moveaxis(labels, axis, 0)[[0, -1]] == label).sum() / grid.spacing[axis] for axis in range(3))
    return float(sum(faces) * grid.voxel_mm3)
