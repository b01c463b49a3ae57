"""Grids of voxels in space, and boxes on them. World coordinates are RAS millimetres."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike

Shape = tuple[int, ...]

SPACING_TOLERANCE = 0.01
"""A spacing this close to the wanted one is kept, which spares the image an interpolation."""


def _ints(values: ArrayLike) -> Shape:
    return tuple(int(value) for value in np.asarray(values))


@dataclass(frozen=True)
class Box:
    """A block of voxel indices, from `start` up to but not including `stop`.

    A box may reach outside its grid.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import Box
        >>> mask = np.zeros((8, 8, 8), bool)
        >>> mask[2:5, 3:4, 1:7] = True
        >>> box = Box.around(mask)
        >>> box
        Box(start=(2, 3, 1), stop=(5, 4, 7))
        >>> mask[box.grow(1).slices].shape
        (5, 3, 8)
    """

    start: Shape
    """The first index along each axis."""
    stop: Shape
    """The index after the last, along each axis."""

    @classmethod
    def of(cls, shape: Sequence[int]) -> Box:
        """Return the box that holds a whole array of this shape."""
        return cls((0, 0, 0), tuple(shape))

    @classmethod
    def centred(cls, centre: ArrayLike, shape: Sequence[int]) -> Box:
        """Return the box of this shape whose centre is nearest to the voxel index `centre`."""
        start = np.floor(np.asarray(centre) - (np.asarray(shape) - 1) / 2 + 0.5)
        return cls(_ints(start), _ints(start + shape))

    @classmethod
    def around(cls, mask: np.ndarray) -> Box | None:
        """Return the smallest box that holds every true voxel of `mask`, or None if there is none."""
        plane = np.asarray(mask.any(axis=0))
        if not plane.any():
            return None
        used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plane.any(1), plane.any(0))]
        return cls(_ints([line[0] for line in used]), _ints([line[-1] + 1 for line in used]))

    @classmethod
    def hull(cls, boxes: Iterable[Box]) -> Box:
        """Return the smallest box that holds all of `boxes`."""
        starts, stops = zip(*((box.start, box.stop) for box in boxes), strict=True)
        return cls(_ints(np.min(starts, axis=0)), _ints(np.max(stops, axis=0)))

    @property
    def shape(self) -> Shape:
        """The number of voxels along each axis."""
        return _ints(np.subtract(self.stop, self.start))

    @property
    def centre(self) -> np.ndarray:
        """The index of the middle, which may lie between two voxels."""
        return (np.add(self.start, self.stop) - 1) / 2

    def intersect(self, other: Box) -> Box | None:
        """Return the part that both boxes hold, or None if they do not overlap."""
        start, stop = np.maximum(self.start, other.start), np.minimum(self.stop, other.stop)
        return Box(_ints(start), _ints(stop)) if (stop > start).all() else None

    def grow(self, voxels: ArrayLike) -> Box:
        """Return the box with a margin of `voxels` on every side: one number, or one for each axis."""
        return Box(_ints(np.subtract(self.start, voxels)), _ints(np.add(self.stop, voxels)))

    def aligned(self, steps: Sequence[int]) -> Box:
        """Return the box moved to the nearest start that is a multiple of `steps`. Its shape stays."""
        start = np.floor(np.divide(self.start, steps) + 0.5) * steps
        return Box(_ints(start), _ints(start + self.shape))

    def grown_to_align(self, steps: Sequence[int]) -> Box:
        """Return the box with its start lowered to a multiple of `steps`. Its stop stays."""
        return Box(_ints(np.floor_divide(self.start, steps) * steps), self.stop)

    def relative_to(self, other: Box) -> Box:
        """Return the box with its indices counted from the start of `other`."""
        return Box(_ints(np.subtract(self.start, other.start)), _ints(np.subtract(self.stop, other.start)))

    @property
    def slices(self) -> tuple[EllipsisType, slice, slice, slice]:
        """An index that cuts the box out of an array (..., X, Y, Z), which must hold the whole box."""
        x, y, z = map(slice, self.start, self.stop)
        return ..., x, y, z


@dataclass(frozen=True, eq=False)
class Grid:
    """The places of a volume's voxels in the world, without their values.

    Examples:
        >>> from zoo_core.imaging import Grid
        >>> grid = Grid.centred((11, 11, 5), spacing=(1, 1, 3))
        >>> grid.to_world((0, 0, 0)).tolist()
        [-5.0, -5.0, -6.0]
        >>> grid.respaced((1, 1, 1)).shape
        (11, 11, 15)
    """

    shape: Shape
    """The number of voxels along each axis."""
    affine: np.ndarray
    """The 4×4 matrix from a voxel's index to its centre in RAS millimetres."""

    @classmethod
    def centred(cls, shape: Sequence[int], spacing: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Grid:
        """Make a grid whose axes are those of the world.

        Args:
            shape: The number of voxels along each axis.
            spacing: The distance between voxels along each axis, in millimetres.
            centre: The world coordinates of the grid's middle.

        Returns:
            The grid.
        """
        return cls._along(np.diag(np.asarray(spacing, float)), shape, centre)

    @classmethod
    def _along(cls, steps: np.ndarray, shape: ArrayLike, centre: ArrayLike) -> Grid:
        affine = np.eye(4)
        affine[:3, :3] = steps
        affine[:3, 3] = np.asarray(centre) - steps @ ((np.asarray(shape) - 1) / 2)
        return cls(_ints(shape), affine)

    @property
    def box(self) -> Box:
        """The box that holds every voxel of the grid."""
        return Box.of(self.shape)

    @property
    def spacing(self) -> np.ndarray:
        """The distance between voxels along each axis, in millimetres."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        """The volume of one voxel, in cubic millimetres."""
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def centre(self) -> np.ndarray:
        """The world coordinates of the grid's middle."""
        return self.to_world(self.box.centre)

    def to_world(self, indices: ArrayLike) -> np.ndarray:
        """Convert voxel indices (..., 3) to world coordinates in millimetres."""
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: ArrayLike) -> np.ndarray:
        """Convert world coordinates (..., 3) to voxel indices, which are not rounded."""
        return (np.asarray(points) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def crop(self, box: Box) -> Grid:
        """Return the grid of the voxels in `box`, which may reach outside this grid."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(box.start)
        return Grid(box.shape, affine)

    def respaced(self, spacing: ArrayLike) -> Grid:
        """Return a grid with the same axes, centre and (to the nearest voxel) extent, at another spacing.

        Args:
            spacing: The wanted spacing in millimetres. An axis that is within 1% of it keeps its own.

        Returns:
            The new grid.
        """
        ratio = np.asarray(spacing) / self.spacing
        ratio[abs(ratio - 1) < SPACING_TOLERANCE] = 1
        # The offset keeps a rounding error in the affine from deciding a tie.
        shape = np.maximum(1, np.floor(self.shape / ratio + 0.499))
        return self._along(self.affine[:3, :3] * ratio, shape, self.centre)

    @property
    def tilt_degrees(self) -> float:
        """The largest angle between one of its axes and the world's axis of the same number."""
        return float(np.degrees(np.arccos(np.clip(np.diag(self.affine)[:3] / self.spacing, -1, 1))).max())

    @property
    def shear_degrees(self) -> float:
        """The most by which the angle between two of its axes differs from a right angle."""
        axes = self.affine[:3, :3] / self.spacing
        return float(np.degrees(np.arcsin(abs(axes.T @ axes - np.eye(3)).max().clip(max=1))))

    def upright(self) -> Grid:
        """Return a grid of 1 mm voxels along the world's axes that covers this one."""
        return self.along(np.eye(3))

    def along(self, axes: np.ndarray) -> Grid:
        """Return a grid of 1 mm voxels that covers this one. The columns of `axes` are its directions."""
        extent = np.abs(axes.T @ self.affine[:3, :3]) @ self.shape
        return self._along(axes, np.ceil(extent - 1e-3), self.centre)

    def covering(self, other: Grid) -> Box:
        """Return the smallest box on this grid that covers all of `other`."""
        corners = list(itertools.product(*((-0.5, size - 0.5) for size in other.shape)))
        edges = self.to_index(other.to_world(corners)) + 0.5
        return Box(_ints(np.floor(edges.min(0) + 1e-3)), _ints(np.ceil(edges.max(0) - 1e-3)))
