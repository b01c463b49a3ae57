"""Registering one surface to another, by the iterative closest point method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm
from scipy.spatial import cKDTree

from zoo_core.imaging import unit

_FAR_MM = 12.0  # a point with no partner this near does not count
_MISS_MM = 4.0  # the most that one point adds to the error
_LEAST_PAIRS = 20
_SPARSE_CELL = 0.3  # a cell with a smaller share of the usual number of points is only grazed
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 20
# Pairs that lie further apart than the tolerance count little. It falls by 1 mm a round.
_FIRST_TOLERANCE_MM, _LAST_TOLERANCE_MM = 6, 1.5
_SETTLED_SHIFT_MM, _SETTLED_RATIO = 0.02, 1e-3
_RIGID = 1e9  # a stiffness so high that nothing stretches
_SHEAR_PRICE = 4  # the penalty on a shear, as a multiple of that on a stretch
_DAMPING = np.repeat([0.003, 1.0, 1.0, 1.0], 3)  # of the shifts, turns, stretches and shears


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray
    normals: np.ndarray

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    def part(self, chosen: np.ndarray) -> "Cloud":
        return Cloud(self.points[chosen], self.normals[chosen])

    def moved(self, affine: np.ndarray) -> "Cloud":
        return Cloud(apply(affine, self.points), unit(self.normals @ np.linalg.inv(affine[:3, :3])))

    def thinned(self, cell_mm: float) -> "Cloud":
        """Keep one mean point in each cubic cell. The cells are centred, so mirroring changes nothing."""
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        cells = np.rint((self.points - centre) / cell_mm).astype(int)
        cells -= cells.min(axis=0)
        index = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
        counts = np.bincount(index)
        used = counts >= _SPARSE_CELL * np.median(counts[counts > 0])
        sums = np.stack(
            [np.bincount(index, column)[used] for column in (*self.points.T, *self.normals.T)], axis=1
        )
        return Cloud(sums[:, :3] / counts[used, None], unit(sums[:, 3:]))


def apply(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ affine[:3, :3].T + affine[:3, 3]


def align(
    moving: Cloud, fixed: Cloud, start: np.ndarray, stiffness: float, ends: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """The affine that lays `moving` on `fixed`, and the mean distance that is left, in millimetres.

    `stiffness` is the price of stretching; infinite gives a rigid motion. Points whose nearest is one of
    the `ends` of `fixed` lie beyond it, and do not count.
    """
    affine, strain, error = start.copy(), np.zeros(6), _MISS_MM
    for round_ in range(_MOST_ROUNDS):
        cloud = moving.moved(affine)
        distance, nearest = fixed.tree.query(cloud.points, distance_upper_bound=_FAR_MM)
        counted = np.isfinite(distance)
        if ends is not None:
            counted[counted] = ~ends[nearest[counted]]
        if counted.sum() < _LEAST_PAIRS:
            return affine, _MISS_MM
        cloud, target = cloud.part(counted), fixed.part(nearest[counted])
        gaps = ((target.points - cloud.points) * target.normals).sum(axis=1)
        facing = (cloud.normals * target.normals).sum(axis=1)
        error = float(np.where(facing > 0, np.minimum(abs(gaps), _MISS_MM), _MISS_MM).mean())
        tolerance_mm = max(_LAST_TOLERANCE_MM, _FIRST_TOLERANCE_MM - round_)
        weights = facing.clip(0) / (1 + (gaps / tolerance_mm) ** 2)
        centre = cloud.points.mean(axis=0)
        step = _step(cloud.points - centre, target.normals, gaps, weights, strain, min(stiffness, _RIGID))
        shift, deformation = step[:3], step[3:]
        strain += deformation[3:]
        affine = _as_affine(shift, deformation, centre) @ affine
        settled = abs(shift).max() < _SETTLED_SHIFT_MM and abs(deformation).max() < _SETTLED_RATIO
        if settled and round_ + 1 >= _LEAST_ROUNDS:
            break
    return affine, error


def _as_affine(shift: np.ndarray, deformation: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """`deformation` holds three turns, three stretches and three shears, all about `centre`."""
    rx, ry, rz, xx, yy, zz, xy, xz, yz = deformation
    affine = np.eye(4)
    affine[:3, :3] = expm([[xx, xy - rz, xz + ry], [xy + rz, yy, yz - rx], [xz - ry, yz + rx, zz]])
    affine[:3, 3] = centre + shift - affine[:3, :3] @ centre
    return affine


def _step(
    places: np.ndarray,
    normals: np.ndarray,
    gaps: np.ndarray,
    weights: np.ndarray,
    strain: np.ndarray,
    stiffness: float,
) -> np.ndarray:
    """Least squares for three shifts, three turns, three stretches and three shears."""
    shears = [
        places[:, a] * normals[:, b] + places[:, b] * normals[:, a] for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    terms = np.column_stack([normals, np.cross(places, normals), places * normals, *shears])
    weighted = terms.T * (weights / max(weights.sum(), 1e-9))
    prices = np.concatenate([np.zeros(6), np.full(3, stiffness), np.full(3, _SHEAR_PRICE * stiffness)])
    pull = prices * np.concatenate([np.zeros(6), strain])
    return np.linalg.solve(weighted @ terms + np.diag(prices + _DAMPING), weighted @ gaps - pull)
