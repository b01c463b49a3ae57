"""Scaling an image by the signal of the agents' own structures, so that they know how bright those are.

Scaled by percentiles, a wide pool of bright fluid looks just like the tissue that it has replaced.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import levels

_RANGE = (-0.25, 12.0)  # as a multiple of the anchor
_LEAST_VOXELS = 50
_MOST_VOXELS = 8000
_USUAL_LEVEL = 0.7  # as a share of the bright level, for an image in which the structures were not found
_TREND_LENGTH_MM = 30.0
_TREND_STIFFNESS = (0.02, 0.05)  # against slopes, and against curvatures
_OUTLIER_LOG_RATIO = 0.25
_ROUNDS = 5


@dataclass(frozen=True)
class Anchor:
    """The signal of the structures: one level, and a smooth trend along each axis of a grid."""

    dark: float
    level: float
    """Above `dark`."""
    trends: tuple[np.ndarray, ...] = field(default=())
    """For each axis, a factor for each index along it."""

    def relative(self, image: Tensor, box: Box | None = None) -> Tensor:
        """`image`, which fills `box` of the grid, as a multiple of the structures' signal there."""
        image = (image - self.dark).div_(self.level)
        for axis, trend in enumerate(self.trends):
            assert box
            factors = trend.take(np.arange(box.start[axis], box.stop[axis]), mode="clip")
            image /= torch.from_numpy(factors).to(image).view(-1, *[1] * (2 - axis))
        return image


def plain_anchor(image: Tensor, values: np.ndarray) -> Anchor:
    """Without a trend: the median of the `values` that the structures have in `image`."""
    dark, bright = levels(image)
    level = float(np.median(values)) - dark if len(values) >= _LEAST_VOXELS else 0.0
    return Anchor(dark, level if level > 0 else _USUAL_LEVEL * (bright - dark))


def find_anchor(image: Tensor, source: Grid, points: np.ndarray, grid: Grid) -> Anchor:
    """From world `points` in the structures, with the trend that a coil's shading gives them on `grid`."""
    points = points[:: 1 + len(points) // _MOST_VOXELS]
    indices = np.rint(source.to_index(points)).astype(int)
    in_view = ((indices >= 0) & (indices < source.shape)).all(axis=1)
    points, indices = points[in_view], indices[in_view]
    values = image.numpy()[tuple(indices.T)]
    if len(values) < _LEAST_VOXELS:
        return plain_anchor(image, values)
    around = Box(tuple(indices.min(axis=0)), tuple(indices.max(axis=0) + 1))
    plain = plain_anchor(image[around.slices], values)
    ratios = np.log(np.maximum((values - plain.dark) / plain.level, 0.05))

    places = grid.to_index(points)
    middle, per_index = places.mean(axis=0), grid.spacing / _TREND_LENGTH_MM
    offset, slopes, curvatures = _robust_trend((places - middle) * per_index, ratios)
    trends = []
    for axis, size in enumerate(grid.shape):
        # Beyond the structures, the trend stays as it is at their end.
        held = np.arange(size).clip(places[:, axis].min(), places[:, axis].max())
        along = (held - middle[axis]) * per_index[axis]
        trends.append(np.exp(slopes[axis] * along + curvatures[axis] * along**2))
    return Anchor(plain.dark, plain.level * float(np.exp(offset)), tuple(trends))


def _robust_trend(places: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """A constant, and a parabola along each axis. Lesions, which lie far from the rest, count little."""
    terms = np.column_stack([np.ones(len(places)), places, places**2])
    stiffness = np.diag([0, *np.repeat(_TREND_STIFFNESS, 3)])
    fitted = np.zeros(terms.shape[1])
    for _ in range(_ROUNDS):
        weights = 1 / (1 + ((values - terms @ fitted) / _OUTLIER_LOG_RATIO) ** 2) ** 2
        weighted = terms.T * (weights / weights.sum())
        fitted = np.linalg.solve(weighted @ terms + stiffness, weighted @ values)
    return fitted[0], fitted[1:4], fitted[4:]


def compressed(relative: Tensor) -> Tensor:
    """A network's input: 0 stays 0, the anchor is 1, and much brighter tissue does not swamp it."""
    return relative.clamp(*_RANGE).add_(1).log2_().nan_to_num_(0.0)
