"""Operations on boolean masks."""

import numpy as np
from scipy import ndimage

from zoo_core.imaging.geometry import Box, Grid

_TOUCHING = np.ones((3, 3, 3), bool)


def _pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Label the connected components and count their voxels. The background, number 0, gets a count of 0."""
    pieces, count = ndimage.label(mask, _TOUCHING)
    return pieces, np.bincount(pieces[mask], minlength=count + 1)


def largest_piece(mask: np.ndarray) -> np.ndarray:
    """Keep only the largest connected component of a mask.

    Voxels are connected if they share a face, an edge or a corner.

    Args:
        mask: A 3D boolean array.

    Returns:
        A boolean array of the same shape. It is empty if `mask` is.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import largest_piece
        >>> mask = np.zeros((8, 8, 8), bool)
        >>> mask[:2, :2, :2] = mask[6, 6, 6] = True
        >>> int(mask.sum()), int(largest_piece(mask).sum())
        (9, 8)
    """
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
    """Grow a mask by about `millimetres` along each axis."""
    radii = np.minimum(np.round(millimetres / grid.spacing), mask.shape).astype(int)
    return ndimage.maximum_filter(mask, 2 * radii + 1)


def area_on_border_mm2(labels: np.ndarray, grid: Grid, label: int = True) -> float:
    """The area over which a mask, or one label of a map, touches the six faces of its grid."""
    faces = ((np.moveaxis(labels, axis, 0)[[0, -1]] == label).sum() / grid.spacing[axis] for axis in range(3))
    return float(sum(faces) * grid.voxel_mm3)
