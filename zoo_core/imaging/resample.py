"""Moving values from one grid to another."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zoo_core.imaging.geometry import Box, Grid

_MOST_SHRINKING = 1.5  # the largest ratio of spacings that is interpolated without averaging first
_GAUSSIAN_REACH = 5  # in standard deviations; the tails beyond would be denormal numbers, which are slow


def axis_weights(positions: np.ndarray, width: float, size: int) -> Tensor:
    """Make the matrix that resamples a line of voxels at new positions.

    A weight is the overlap of an old voxel with a new one. Up to a width of one that is linear interpolation;
    above it, it is an average that is free of aliasing. The edge voxels repeat outwards.

    Args:
        positions: The centres of the new voxels, as indices of the old ones.
        width: The width of a new voxel, in old voxels.
        size: The number of old voxels.

    Returns:
        A float32 matrix (len(positions), size) whose rows sum to one.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import axis_weights
        >>> axis_weights(np.array([0.5, 2.5]), width=2, size=4).tolist()
        [[0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 0.5]]
    """
    distance = np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size))
    weights = np.clip((max(width, 1.0) + 1) / 2 - distance, 0, 1)
    return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True)).float()


def apply_per_axis(values: Tensor, matrices: Sequence[Tensor | None]) -> Tensor:
    """Multiply each of a tensor's last three axes by a matrix of its own.

    The matrices that shrink their axis most are applied first, which saves work.

    Args:
        values: A tensor (..., X, Y, Z).
        matrices: For each of the three axes a matrix (new size, old size), or None to leave it as it is.

    Returns:
        The tensor with its new sizes.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import apply_per_axis
        >>> sum_up = torch.ones(1, 4)
        >>> apply_per_axis(torch.ones(4, 2, 4), [sum_up, None, sum_up]).tolist()
        [[[16.0], [16.0]]]
    """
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
    """Resample values from one grid to another.

    It interpolates linearly, and averages where the target is coarser, to avoid aliasing.

    Args:
        values: A floating-point tensor (..., X, Y, Z) on `source`.
        source: The grid that the values lie on.
        target: The grid to read them on. It may be turned against `source`.
        outside: The value of the voxels that lie outside `source`.

    Returns:
        A tensor (..., *target.shape). It may share memory with `values`.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import Grid, resample_to
        >>> fine = Grid.centred((4, 2, 2), spacing=(1, 1, 1))
        >>> ramp = torch.arange(4.0).view(4, 1, 1).expand(4, 2, 2)
        >>> resample_to(ramp, fine, fine.respaced((2, 2, 2))).flatten().tolist()
        [0.5, 2.5]
    """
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
    finest_mm = target.spacing.min() / _MOST_SHRINKING
    if (source.spacing < finest_mm).any():  # interpolation alone would alias
        averaged = source.respaced(np.maximum(source.spacing, finest_mm))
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
    """Cut a box out of a tensor, padding where the box reaches outside it.

    Args:
        values: A tensor (..., X, Y, Z).
        box: The voxels to keep.
        outside: The value to pad with.

    Returns:
        A tensor (..., *box.shape). It is a view of `values` if no padding is needed.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import Box, crop
        >>> crop(torch.ones(2, 2, 2), Box((-1, 0, 0), (2, 1, 1)), outside=9).flatten().tolist()
        [9.0, 1.0, 1.0]
    """
    inside = box.intersect(Box.of(values.shape[-3:]))
    if inside is None:
        return values.new_full((*values.shape[:-3], *box.shape), outside)
    part = values[inside.slices]
    if inside == box:
        return part
    margins = zip(np.subtract(inside.start, box.start), np.subtract(box.stop, inside.stop), strict=True)
    return functional.pad(part, [int(side) for pair in list(margins)[::-1] for side in pair], value=outside)


def blur(values: Tensor, sigmas: Sequence[float]) -> Tensor:
    """Blur the last three axes of a tensor with a Gaussian.

    Args:
        values: A floating-point tensor (..., X, Y, Z).
        sigmas: The standard deviation along each of the three axes, in voxels. 0 leaves an axis sharp.

    Returns:
        A tensor of the same shape.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import blur
        >>> point = torch.zeros(9, 1, 1)
        >>> point[4] = 1
        >>> blur(point, (1, 0, 0)).flatten()[3:6].round(decimals=2)
        tensor([0.2400, 0.4000, 0.2400])
    """
    pairs = zip(sigmas, values.shape[-3:], strict=True)
    return apply_per_axis(values, [gaussian_weights(sigma, size) for sigma, size in pairs])


def gaussian_weights(sigma: float, size: int) -> Tensor:
    """Make the matrix that blurs a line of voxels with a Gaussian, for `apply_per_axis`.

    Args:
        sigma: The standard deviation, in voxels.
        size: The number of voxels.

    Returns:
        A matrix (size, size) whose rows sum to one, also at the ends of the line.

    Examples:
        >>> from zoo_core.imaging import gaussian_weights
        >>> gaussian_weights(sigma=1, size=3)[1]
        tensor([0.2741, 0.4519, 0.2741])
    """
    distance = (torch.arange(size)[:, None] - torch.arange(size)) / max(sigma, 1e-3)
    weights = torch.exp(-0.5 * distance**2) * (distance.abs() < _GAUSSIAN_REACH)
    return weights / weights.sum(dim=1, keepdim=True)
