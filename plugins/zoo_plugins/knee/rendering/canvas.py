"""Points to paint on, with the shapes and the seeded randomness that painting needs."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.resample import apply_per_axis

_PERIOD = 40


def world_axes(grid: Grid) -> list[np.ndarray]:
    """The coordinates along each axis of a grid that runs along the world's axes."""
    return [grid.affine[a, 3] + grid.affine[a, a] * np.arange(size) for a, size in enumerate(grid.shape)]


class Canvas:
    """The voxels of `grid` at anatomical positions `x`, `y`, `z` (right, anterior, superior; mm).

    Noise is a function of position and `seed`, so two canvases of one scene agree where they overlap.
    For that, a painter's draws must not depend on the grid.
    """

    def __init__(self, grid: Grid, position: Sequence[Tensor], seed: int) -> None:
        self.x, self.y, self.z = position
        self.rng = np.random.default_rng(seed)
        self.voxel_mm = float(np.prod(grid.spacing) ** (1 / 3))
        self._spacing = grid.spacing
        self._axes = world_axes(grid)
        self._lattice = torch.from_numpy(self.rng.standard_normal((_PERIOD,) * 3, dtype=np.float32))

    def between(self, low: float, high: float) -> float:
        return self.rng.uniform(low, high)

    def sometimes(self, chance: float, low: float, high: float) -> float:
        """A number between `low` and `high` with that chance, otherwise 0."""
        return self.between(low, high) * (self.rng.random() < chance)

    def noise(self, size_mm: float, stretch: Sequence[float] = (1, 1, 1)) -> Tensor:
        """Smooth noise of unit variance with features about `size_mm` wide; less if voxels average it."""
        matrices = []
        for axis, factor in zip(self._axes, stretch, strict=True):
            cell = axis / (size_mm * factor) + self.between(0, _PERIOD)
            offset = (cell[:, None] - np.arange(_PERIOD) + _PERIOD / 2) % _PERIOD - _PERIOD / 2
            weights = np.exp(-(offset**2) * 1.2) * (np.abs(offset) < 3)
            weights *= (
                min(1, size_mm * factor / self.voxel_mm) ** 0.5 / np.linalg.norm(weights, axis=1)[:, None]
            )
            matrices.append(torch.from_numpy(weights).float())
        return apply_per_axis(self._lattice, matrices)

    def inside(self, distance: Tensor, edge_mm: float = 0.0) -> Tensor:
        """The share of each voxel that lies where a signed distance is negative."""
        return distance.mul(-1 / max(self.voxel_mm, edge_mm)).add_(0.5).clamp_(0, 1)

    def sheet(self, distance: Tensor, thickness_mm: Tensor | float) -> Tensor:
        """The share of each voxel in a layer about the surface where `distance` is 0."""
        return (self.inside(distance - thickness_mm / 2) - self.inside(distance + thickness_mm / 2)).relu_()

    def slope(self, values: Tensor, axis: int) -> Tensor:
        """The change per millimetre along one of the scanner's axes."""
        return values.diff(dim=axis, append=values.narrow(axis, -1, 1)).div_(self._spacing[axis])

    def rod(self, start: ArrayLike, end: ArrayLike, radius_mm: float, width: float = 1.0) -> Tensor:
        """The signed distance to a rod with round ends that is `width` times wider from side to side."""
        first, step = np.asarray(start, float), np.subtract(end, start) / (width, 1, 1)
        offsets = [(self.x - first[0]) / width, self.y - first[1], self.z - first[2]]
        along = sum_of(offsets, step / (step @ step)).clamp_(0, 1)
        squares = [
            offset.sub_(along, alpha=part).square_() for offset, part in zip(offsets, step, strict=True)
        ]
        return sum_of(squares, (1, 1, 1)).sqrt_().sub_(radius_mm)


def sum_of(terms: Sequence[Tensor], weights: ArrayLike) -> Tensor:
    first, *others = np.asarray(weights, float).tolist()
    total = terms[0] * first
    for term, weight in zip(terms[1:], others, strict=True):
        total.add_(term, alpha=weight)
    return total


def mix(image: Tensor, value: Tensor | float, share: Tensor) -> Tensor:
    """Paint `value` over `image`."""
    return image.lerp_(torch.as_tensor(value, dtype=image.dtype), share)


def nest(image: Tensor, *layers: tuple[Tensor | float, Tensor]) -> Tensor:
    """Paint (value, share) solids that lie one inside the other, outermost first.

    Painting them one over the other would leave a halo of a layer where it has no thickness.
    """
    outer: Tensor | float = image
    painted = image.clone()
    for value, share in layers:
        painted.addcmul_(share, torch.as_tensor(value - outer, dtype=image.dtype))
        outer = value
    return painted
