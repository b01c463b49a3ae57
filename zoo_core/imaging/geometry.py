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
    """Voxels from `start` up to but not including `stop`. It may reach outside its grid."""

    start: Shape
    stop: Shape

    @classmethod
    def of(cls, shape: Sequence[int]) -> Box:
        return cls((0, 0, 0), tuple(shape))

    @classmethod
    def centred(cls, centre: ArrayLike, shape: Sequence[int]) -> Box:
        start = np.floor(np.asarray(centre) - (np.asarray(shape) - 1) / 2 + 0.5)
        return cls(_ints(start), _ints(start + shape))

    @classmethod
    def around(cls, mask: np.ndarray) -> Box | None:
        """The smallest box that holds every true voxel; None if there is none."""
        plane = np.asarray(mask.any(axis=0))
        if not plane.any():
            return None
        used = [np.flatnonzero(line) for line in (mask.any(axis=(1, 2)), plane.any(1), plane.any(0))]
        return cls(_ints([line[0] for line in used]), _ints([line[-1] + 1 for line in used]))

    @classmethod
    def hull(cls, boxes: Iterable[Box]) -> Box:
        starts, stops = zip(*((box.start, box.stop) for box in boxes), strict=True)
        return cls(_ints(np.min(starts, axis=0)), _ints(np.max(stops, axis=0)))

    @property
    def shape(self) -> Shape:
        return _ints(np.subtract(self.stop, self.start))

    @property
    def centre(self) -> np.ndarray:
        return (np.add(self.start, self.stop) - 1) / 2

    def intersect(self, other: Box) -> Box | None:
        start, stop = np.maximum(self.start, other.start), np.minimum(self.stop, other.stop)
        return Box(_ints(start), _ints(stop)) if (stop > start).all() else None

    def grow(self, voxels: ArrayLike) -> Box:
        return Box(_ints(np.subtract(self.start, voxels)), _ints(np.add(self.stop, voxels)))

    def aligned(self, steps: Sequence[int]) -> Box:
        """Moved to the nearest start that is a multiple of `steps`."""
        start = np.floor(np.divide(self.start, steps) + 0.5) * steps
        return Box(_ints(start), _ints(start + self.shape))

    def grown_to_align(self, steps: Sequence[int]) -> Box:
        return Box(_ints(np.floor_divide(self.start, steps) * steps), self.stop)

    def relative_to(self, other: Box) -> Box:
        return Box(_ints(np.subtract(self.start, other.start)), _ints(np.subtract(self.stop, other.start)))

    @property
    def slices(self) -> tuple[EllipsisType, slice, slice, slice]:
        """An index for an array (..., X, Y, Z) that holds the whole box."""
        x, y, z = map(slice, self.start, self.stop)
        return ..., x, y, z


@dataclass(frozen=True, eq=False)
class Grid:
    """A shape, and the affine that takes a voxel's index to its centre in the world."""

    shape: Shape
    affine: np.ndarray

    @classmethod
    def centred(cls, shape: Sequence[int], spacing: ArrayLike, centre: ArrayLike = (0, 0, 0)) -> Grid:
        """A grid along the world's axes."""
        return cls._along(np.diag(np.asarray(spacing, float)), shape, centre)

    @classmethod
    def _along(cls, steps: np.ndarray, shape: ArrayLike, centre: ArrayLike) -> Grid:
        affine = np.eye(4)
        affine[:3, :3] = steps
        affine[:3, 3] = np.asarray(centre) - steps @ ((np.asarray(shape) - 1) / 2)
        return cls(_ints(shape), affine)

    @property
    def box(self) -> Box:
        return Box.of(self.shape)

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def centre(self) -> np.ndarray:
        return self.to_world(self.box.centre)

    def to_world(self, indices: ArrayLike) -> np.ndarray:
        return np.asarray(indices) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def crop(self, box: Box) -> Grid:
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(box.start)
        return Grid(box.shape, affine)

    def respaced(self, spacing: ArrayLike) -> Grid:
        """The same axes, centre and (to the nearest voxel) extent, at another spacing."""
        ratio = np.asarray(spacing) / self.spacing
        ratio[abs(ratio - 1) < SPACING_TOLERANCE] = 1
        # The offset keeps a rounding error in the affine from deciding a tie.
        shape = np.maximum(1, np.floor(self.shape / ratio + 0.499))
        return self._along(self.affine[:3, :3] * ratio, shape, self.centre)

    @property
    def tilt_degrees(self) -> float:
        """The largest angle between one of its axes and the world's axis of the same number."""
        return float(np.degrees(np.arccos(np.clip(np.diag(self.affine)[:3] / self.spacing, -1, 1))).max())

    def upright(self) -> Grid:
        """A grid of 1 mm along the world's axes that covers this one."""
        extent = np.abs(self.affine[:3, :3]) @ self.shape
        return Grid.centred(_ints(np.ceil(extent - 1e-3)), (1, 1, 1), self.centre)

    def covering(self, other: Grid) -> Box:
        """The smallest box on this grid that covers all of `other`."""
        corners = list(itertools.product(*((-0.5, size - 0.5) for size in other.shape)))
        edges = self.to_index(other.to_world(corners)) + 0.5
        return Box(_ints(np.floor(edges.min(0) + 1e-3)), _ints(np.ceil(edges.max(0) - 1e-3)))
