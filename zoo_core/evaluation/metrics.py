"""Overlap and surface distance of two masks. docs/evaluation.md states the definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from zoo_core.imaging.geometry import Box

ALL = "all"


@dataclass(frozen=True)
class Scores:
    dsc: float | None = None
    voe_percent: float | None = None
    asd_mm: float | None = None
    hd95_mm: float | None = None


def dice(predicted: np.ndarray, reference: np.ndarray) -> float | None:
    """The Dice similarity coefficient; None if both masks are empty."""
    total = np.count_nonzero(predicted) + np.count_nonzero(reference)
    return float(2 * np.count_nonzero(predicted & reference) / total) if total else None


def _surface(mask: np.ndarray) -> np.ndarray:
    """Return the voxels of the mask that have a face on its outside."""
    inner = np.zeros_like(mask)
    core = inner[1:-1, 1:-1, 1:-1]
    np.logical_and(mask[:-2, 1:-1, 1:-1], mask[2:, 1:-1, 1:-1], out=core)
    for part in (mask[1:-1, :-2, 1:-1], mask[1:-1, 2:, 1:-1], mask[1:-1, 1:-1, :-2], mask[1:-1, 1:-1, 2:]):
        core &= part
    return mask & ~inner


def surface_distances_mm(one: np.ndarray, other: np.ndarray, steps_mm: np.ndarray) -> list[np.ndarray]:
    """Return the distances from each surface voxel of `one` to the surface of `other`, and back.

    `steps_mm` is the 3×3 part of the affine.
    """
    from scipy.spatial import cKDTree

    surfaces = [_surface(np.ascontiguousarray(mask)) for mask in (one, other)]
    indices = [np.flatnonzero(surface) for surface in surfaces]
    points = [np.stack(np.unravel_index(index, one.shape), axis=1) @ steps_mm.T for index in indices]
    distances = []
    for own, opposite in ((0, 1), (1, 0)):
        apart = ~surfaces[opposite].ravel()[indices[own]]
        tree = cKDTree(points[opposite], leafsize=32, balanced_tree=False, compact_nodes=False)
        distances.append(np.zeros(len(apart)))
        distances[-1][apart] = tree.query(points[own][apart])[0]
    return distances


def score(predicted: np.ndarray, reference: np.ndarray, steps_mm: np.ndarray) -> Scores:
    box = Box.around(predicted | reference)
    if box is None:
        return Scores()
    predicted, reference = predicted[box.slices], reference[box.slices]
    overlap = dice(predicted, reference) or 0.0
    error = 100 * (1 - overlap / (2 - overlap))
    if not (predicted.any() and reference.any()):
        return Scores(overlap, error)
    both_ways = surface_distances_mm(predicted, reference, steps_mm)
    largest = max(float(np.percentile(distances, 95)) for distances in both_ways)
    return Scores(overlap, error, float(np.concatenate(both_ways).mean()), largest)


def score_structures(
    predicted: Mapping[str, np.ndarray],
    reference: Mapping[str, np.ndarray],
    names: Sequence[str],
    affine: np.ndarray,
) -> dict[str, Scores]:
    """Score each structure in `names`, and the union of them all."""
    pairs = {name: (predicted[name], reference[name]) for name in names}
    one, other = (reduce(np.logical_or, side) for side in zip(*pairs.values(), strict=True))
    return {name: score(a, b, affine[:3, :3]) for name, (a, b) in (pairs | {ALL: (one, other)}).items()}
