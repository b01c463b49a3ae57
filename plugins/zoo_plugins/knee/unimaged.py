"""What lies inside a scan's grid and yet was not imaged: padding, and blank slices.

To a network, such voxels look like bone, so a plate that reaches into them would seem to be worn away.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from zoo_core.imaging import Box, Mask, Structures, Volume
from zoo_core.interfaces import Segmentation

_NEAR_MM = 2.0  # a network may stop this far short of the image's edge
_LEAST_NEAR_MM3 = 20.0
_MOST_POINTS = 5000
_HULL_STEP_MM = 2.0
_ROI_REACH = 0.3  # from its centre, as a share of its size; a plate's place reaches at least this far
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)])


class _Padding:
    """NaN, and the one value that fills a corner of the grid, where it lies outside all that was imaged.

    What a scanner images is convex. Inside it, that value is only marrow or bone that is too dark to show.
    """

    def __init__(self, image: Volume) -> None:
        self._image = image
        ends = (slice(None, 2), slice(-2, None))
        corners = (image.voxels[x, y, z] for x in ends for y in ends for z in ends)
        self._values = list({float(corner.flat[0]) for corner in corners if (corner == corner.flat[0]).all()})

    @cached_property
    def _faces(self) -> np.ndarray:
        """The planes that bound what was imaged, in voxel indices."""
        steps = np.maximum(1, _HULL_STEP_MM // self._image.grid.spacing).astype(int)
        sample = self._image.voxels[:: steps[0], :: steps[1], :: steps[2]]
        imaged = np.isfinite(sample) & ~np.isin(sample, self._values)
        rows = np.argwhere(imaged.any(axis=0))
        first = imaged.argmax(axis=0)[tuple(rows.T)]
        last = len(imaged) - 1 - imaged[::-1].argmax(axis=0)[tuple(rows.T)]
        ends = np.concatenate([np.column_stack([end, rows]) for end in (first, last)])
        try:
            return ConvexHull(ends * steps).equations
        except (QhullError, ValueError):  # hardly anything was imaged
            return np.array([[0, 0, 0, 1.0]])

    def holds(self, indices: np.ndarray) -> np.ndarray:
        indices = np.rint(indices).astype(int)
        inside = ((indices >= 0) & (indices < self._image.grid.shape)).all(axis=1)
        values = self._image.voxels[tuple((indices * inside[:, None]).T)]
        filled = inside & np.isin(values, self._values)
        if filled.any():
            filled[filled] = (indices[filled] @ self._faces[:, :3].T + self._faces[:, 3] > 0).any(axis=1)
        return filled | (inside & ~np.isfinite(values))

    def lies_beside(self, mask: Mask) -> bool:
        """It must be at least two voxels deep, so that scattered NaN does not count."""
        grid, points = self._image.grid, mask.points()
        indices = grid.to_index(points[:: 1 + len(points) // _MOST_POINTS])
        near = np.zeros(len(indices), bool)
        for direction in _DIRECTIONS:
            probes = indices + direction * np.ceil(_NEAR_MM / grid.spacing)
            near |= self.holds(probes) & self.holds(probes + direction)
        return bool(near.mean() * mask.volume_mm3 > _LEAST_NEAR_MM3)


def unimaged_plates(image: Volume, segmentation: Segmentation, structures: Structures) -> dict[str, str]:
    """For each structure that seems whole but is not, what takes the image's place. `image` is canonical."""
    padding, found = _Padding(image), {}
    for name, structure in segmentation.structures.items():
        if structure.view != "whole" or not structure.roi:
            continue
        mask, roi = structures.masks.get(name), structure.roi
        place = segmentation.model_grid.to_world(roi.centre + _DIRECTIONS * roi.shape * _ROI_REACH)
        indices = image.grid.to_index(place)
        if ((indices < -1) | (indices > image.grid.shape)).any():  # the networks' grid may be larger
            found[name] = "it lies outside the field of view"
        elif (mask and padding.lies_beside(mask)) or padding.holds(indices).any():
            found[name] = "the image is padded there, with one value or with NaN"
        elif mask and (count := _blank_slices(image, mask.box)):
            found[name] = f"{count} slices are blank there" if count > 1 else "a slice is blank there"
    return found


def _blank_slices(image: Volume, box: Box) -> int:
    """Count the slices in any plane that have one value throughout the box."""
    near = box.grow(np.ceil(_NEAR_MM / image.grid.spacing)).intersect(image.grid.box) or box
    count = 0
    for axis in range(3):
        slices = np.nan_to_num(np.moveaxis(image.voxels[near.slices], axis, 0)[:, ::3, ::3])
        count += int(np.count_nonzero(slices.min(axis=(1, 2)) == slices.max(axis=(1, 2))))
    return count
