"""Moving values from one grid to another."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo_core.imaging.geometry import Box, Grid


def axis_weights(positions: np.ndarray, width: float, size: int) -> Tensor:
    """A matrix that reads a line of `size` voxels at `positions`, each reading `width` voxels wide.

    A weight is the overlap of the two voxels. That is linear interpolation up to a width of one, and
    an average, free of aliasing, above it. The edge voxels repeat outwards.
    """
    distance = np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size))
    weights = np.clip((max(width, 1.0) + 1) / 2 - distance, 0, 1)
    return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True)).float()


def apply_per_axis(values: Tensor, matrices: Sequence[Tensor | None]) -> Tensor:
    """Multiply each of the last three axes by its matrix, those that shrink most first."""
    order = np.argsort(np.negative(values.stride()), kind="stable").tolist()
    if values.dim() == 3 and order != [0, 1, 2]:  # transposing a whole scan would take longer than all else
        done = apply_per_axis(values.permute(order), [matrices[axis] for axis in order])
        return done.permute(np.argsort(order).tolist())
    steps = [(axis, matrix.to(values)) for axis, matrix in enumerate(matrices) if matrix is not None]
    for axis, matrix in sorted(steps, key=lambda step: step[1].shape[0] / step[1].shape[1]):
        if axis == 0:
            values = (matrix @ values.flatten(-2)).unflatten(-1, values.shape[-2:])
        else:
            values = matrix @ values if axis == 1 else values @ matrix.T
    return values


def resample_to(values: Tensor, source: Grid, target: Grid, outside: float = 0.0) -> Tensor:
    """Read `values` (..., X, Y, Z) on `target`, with `outside` where `source` has none."""
    mapping = np.linalg.solve(source.affine, target.affine)
    scales = np.diag(mapping)[:3]
    if not np.allclose(mapping[:3, :3], np.diag(scales), atol=1e-4):
        return _resample_obliquely(values, source, target, outside)
    seen, read, matrices = [], [], []
    for scale, offset, count, size in zip(scales, mapping[:3, 3], target.shape, source.shape, strict=False):
        positions = np.round(offset + scale * np.arange(count), 4)
        inside = np.flatnonzero((positions >= -0.5) & (positions <= size - 0.5))
        if not inside.size:
            return values.new_full((*values.shape[:-3], *target.shape), outside)
        weights = axis_weights(positions[inside], round(abs(scale), 4), size)
        used = weights.any(dim=0).nonzero()
        read.append(slice(int(used[0]), int(used[-1]) + 1))
        weights = weights[:, read[-1]]
        matrices.append(None if torch.equal(weights, torch.eye(len(weights))) else weights)
        seen.append((int(inside[0]), int(inside[-1]) + 1))
    start, stop = zip(*seen, strict=True)
    result = apply_per_axis(values[..., read[0], read[1], read[2]], matrices)
    return crop(result, target.box.relative_to(Box(start, stop)), outside)


def _resample_obliquely(values: Tensor, source: Grid, target: Grid, outside: float) -> Tensor:
    if (source.spacing < target.spacing.min() / 1.5).any():  # interpolation alone would alias
        averaged = source.respaced(np.maximum(source.spacing, target.spacing.min() / 1.5))
        values, source = resample_to(values, source, averaged), averaged
    mapping = np.linalg.solve(source.affine, target.affine)[:3]
    mapping[:, 3] += 0.5
    mapping *= 2 / np.array(source.shape)[:, None]
    mapping[:, 3] -= 1  # now from -1 to 1 across the source
    steps = torch.from_numpy(mapping[::-1].T.copy()).to(values)
    x, y, z = (torch.arange(size).to(values)[:, None] * steps[axis] for axis, size in enumerate(target.shape))
    where = (x + steps[3])[:, None, None] + y[:, None] + z
    flat = values.reshape(1, -1, *source.shape)
    result = functional.grid_sample(flat, where[None], padding_mode="border", align_corners=False)
    return result.masked_fill_(where.abs_().amax(dim=-1) > 1, outside).reshape(
        *values.shape[:-3], *target.shape
    )


def crop(values: Tensor, box: Box, outside: float = 0.0) -> Tensor:
    """The part of `values` (..., X, Y, Z) in `box`, filled with `outside` where the box leaves it."""
    inside = box.intersect(Box.of(values.shape[-3:]))
    if inside is None:
        return values.new_full((*values.shape[:-3], *box.shape), outside)
    part = values[inside.slices]
    if inside == box:
        return part
    margins = zip(np.subtract(inside.start, box.start), np.subtract(box.stop, inside.stop), strict=True)
    return functional.pad(part, [int(side) for pair in list(margins)[::-1] for side in pair], value=outside)


def blur(values: Tensor, sigmas: Sequence[float]) -> Tensor:
    """A Gaussian blur of the last three axes, with `sigmas` in voxels."""
    pairs = zip(sigmas, values.shape[-3:], strict=True)
    return apply_per_axis(values, [gaussian_weights(sigma, size) for sigma, size in pairs])


def gaussian_weights(sigma: float, size: int) -> Tensor:
    distance = (torch.arange(size)[:, None] - torch.arange(size)) / max(sigma, 1e-3)
    weights = torch.exp(-0.5 * distance**2) * (distance.abs() < 5)  # the tails would be slow denormals
    return weights / weights.sum(dim=1, keepdim=True)
