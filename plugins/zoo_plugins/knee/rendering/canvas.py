"""Points to paint on, with the shapes and the seeded randomness that painting needs."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from zoo_core.imaging import Grid, apply_per_axis, axis_weights
from zoo_plugins.knee.rendering.draws import Drawn

_PERIOD = 64
_NEIGHBOURS = np.arange(-2, 4)
_SPARSE_BELOW_MM = 0.5


def world_axes(grid: Grid) -> list[np.ndarray]:
    """The coordinates along each axis of a grid that runs along the world's axes."""
    return [grid.affine[a, 3] + grid.affine[a, a] * np.arange(size) for a, size in enumerate(grid.shape)]


@cache
def _lattice() -> np.ndarray:
    """The random numbers of all noise. A field differs from the next by its scale and its offset in them."""
    return np.random.default_rng(0).standard_normal((_PERIOD,) * 3, dtype=np.float32)


class Canvas:
    """The voxels of `grid` at an anatomical `position` (right, anterior, superior; mm).

    Noise is a function of position and of a tissue's stream, so two canvases of one scene agree where they
    overlap. For that, a painter's draws must not depend on the grid.
    """

    def __init__(self, grid: Grid, anatomical: Callable[[Grid], Sequence[Tensor]]) -> None:
        self.grid, self._anatomical = grid, anatomical
        self.voxel_mm = float(np.prod(grid.spacing) ** (1 / 3))
        self._axes = world_axes(grid)

    @cached_property
    def position(self) -> Sequence[Tensor]:
        return self._anatomical(self.grid)

    @cached_property
    def _steps(self) -> np.ndarray:
        """Slabs are cut along the first axis, which therefore keeps every voxel."""
        return np.where(self.grid.spacing < _SPARSE_BELOW_MM, (1, 2, 2), 1)

    @cached_property
    def sparse(self) -> "Canvas":
        """With every second voxel along the fine axes. Smooth fields are made here, and then `refined`."""
        shape = np.ceil((np.array(self.grid.shape) - 1) / self._steps).astype(int) + 1
        grid = Grid(tuple(shape.tolist()), self.grid.affine @ np.diag([*self._steps, 1]))
        return Canvas(grid, self._anatomical)

    @cached_property
    def _refinement(self) -> list[Tensor | None]:
        axes = zip(self._steps, self.grid.shape, self.sparse.grid.shape, strict=True)
        return [
            axis_weights(np.arange(size) / step, 1, few) if step > 1 else None for step, size, few in axes
        ]

    def refined(self, values: Tensor) -> Tensor:
        """From the sparse canvas to this one."""
        return apply_per_axis(values, self._refinement)

    def noise(self, tissue: Drawn, size_mm: float, stretch: Sequence[float] = (1, 1, 1)) -> Tensor:
        """Smooth noise of unit variance with features about `size_mm` wide; less if voxels average it."""
        matrices = []
        for axis, factor in zip(self._axes, stretch, strict=True):
            cell = axis / (size_mm * factor) + tissue.rng.uniform(0, _PERIOD)
            nodes = np.floor(cell).astype(int)[:, None] + _NEIGHBOURS
            weights = np.exp(-1.2 * (cell[:, None] - nodes) ** 2)
            averaged = min(1, size_mm * factor / self.voxel_mm) ** 0.5
            weights *= averaged / np.linalg.norm(weights, axis=1)[:, None]
            matrix = np.zeros((len(axis), _PERIOD), np.float32)
            np.put_along_axis(matrix, nodes % _PERIOD, weights, axis=1)
            matrices.append(matrix)
        used = [np.flatnonzero(matrix.any(axis=0)) for matrix in matrices]
        nodes_used = torch.from_numpy(_lattice()[np.ix_(*used)])
        parts = [torch.from_numpy(matrix[:, some]) for matrix, some in zip(matrices, used, strict=True)]
        return apply_per_axis(nodes_used, parts)

    def inside(self, distance: Tensor, edge_mm: float = 0.0) -> Tensor:
        """The share of each voxel that lies where a signed distance is negative."""
        return distance.mul(-1 / max(self.voxel_mm, edge_mm)).add_(0.5).clamp_(0, 1)

    def sheet(self, distance: Tensor, thickness_mm: Tensor | float) -> Tensor:
        """The share of each voxel in a layer about the surface where `distance` is 0."""
        reach = distance.abs().sub_(thickness_mm / 2)
        return self.inside(reach).clamp_(max=thickness_mm / self.voxel_mm).relu_()

    def slope(self, values: Tensor, axis: int) -> Tensor:
        """The change per millimetre along one of the scanner's axes."""
        return values.diff(dim=axis, append=values.narrow(axis, -1, 1)).div_(self.grid.spacing[axis])

    def rod(self, start: ArrayLike, end: ArrayLike, radius_mm: float, width: float = 1.0) -> Tensor:
        """The signed distance to a rod with round ends that is `width` times wider from side to side."""
        first, step = np.asarray(start, float), np.subtract(end, start) / (width, 1, 1)
        x, y, z = self.position
        offsets = [(x - first[0]) / width, y - first[1], z - first[2]]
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


def transformed(affine: np.ndarray, position: Sequence[Tensor]) -> list[Tensor]:
    return [sum_of(position, row[:3]).add_(row[3]) for row in affine[:3]]


def textured(signal: float, *terms: tuple[float, Tensor]) -> Tensor:
    """A signal that varies by each (variation, noise)."""
    variations, noises = zip(*terms, strict=True)
    return sum_of(noises, np.multiply(variations, signal)).add_(signal)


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
