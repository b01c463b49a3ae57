"""What a scanner does to the painted tissues: shading, slices, blur and noise."""

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging import Grid, apply_per_axis, axis_weights, blur, gaussian_weights
from zoo_plugins.knee.rendering.draws import Drawn
from zoo_plugins.knee.rendering.painting import Painting

_RINGING_PIXELS = 0.6
_GHOST_SHIFT_MM = (8, 30)


def shade(painting: Painting, image: Tensor) -> Tensor:
    """The uneven sensitivity of the coil."""
    coil = painting.draw(painting.ranges.coil)
    variation = coil.strong_shading_variation or coil.shading_variation
    return image * painting.canvas.noise(coil, coil.shading_size_mm).mul_(variation).exp_()


def voxel_size(acquisition: Drawn) -> tuple[np.ndarray, int]:
    """The scanner's spacing in millimetres, and the axis across its slices."""
    spacing = np.full(3, acquisition.coarse_pixel_mm or acquisition.pixel_mm)
    across = 2 if acquisition.axial else 1 if acquisition.coronal else 0
    spacing[across] = acquisition.thick_slice_mm or acquisition.medium_slice_mm or acquisition.slice_mm
    return spacing, across


def acquire(image: Tensor, grid: Grid, acquisition: Drawn) -> Tensor:
    """Image at the scanner's voxels, add Rician noise, and read the result on `grid` as inference does."""
    rng, (spacing, across) = acquisition.rng, voxel_size(acquisition)
    down: list[Tensor | None] = []
    up: list[Tensor | None] = []
    for axis, (size, ratio) in enumerate(zip(grid.shape, spacing / grid.spacing, strict=True)):
        first = -rng.uniform(0, ratio)
        centres = np.arange(first, size + ratio, ratio)
        width = ratio * acquisition.slice_profile if axis == across else ratio
        coarser = ratio > 1.02
        down.append(axis_weights(centres, width, size) if coarser else None)
        up.append(axis_weights((np.arange(size) - first) / ratio, 1, len(centres)) if coarser else None)
    blur_mm = acquisition.strong_blur_mm or acquisition.blur_mm
    image = apply_per_axis(blur(image.relu(), blur_mm / grid.spacing), down)

    imaged_mm = np.maximum(spacing, grid.spacing)
    in_plane = np.arange(3) != across
    if acquisition.ringing:
        image = image.lerp(
            blur(image, _RINGING_PIXELS * in_plane * spacing / imaged_mm), -acquisition.ringing
        )
    phase_axis, shift_mm = int(rng.choice(np.flatnonzero(in_plane))), rng.uniform(*_GHOST_SHIFT_MM)
    if acquisition.ghost:
        image = image.lerp(image.roll(round(shift_mm / imaged_mm[phase_axis]), phase_axis), acquisition.ghost)

    # A grid coarser than the scanner's averages the noise, but keeps the floor that it leaves in the dark.
    noise = acquisition.strong_noise or acquisition.noise
    averaged = float(np.prod(spacing / imaged_mm))
    real, imaginary = _noise(image.shape, acquisition.noise_correlation_mm * in_plane / imaged_mm, rng)
    sigma = noise * averaged**0.5
    power = real.mul_(sigma).add_(image).square_() + imaginary.mul_(sigma).square_()
    power += 1.5 * noise**2 * (1 - averaged) + 1e-8
    return apply_per_axis(power.log_().mul_(acquisition.gamma / 2).exp_(), up)


def _noise(shape: torch.Size, correlation: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Two channels of unit variance, correlated over that many voxels along each axis."""
    white = torch.from_numpy(rng.standard_normal((2, *shape), dtype=np.float32))
    weights = [gaussian_weights(*pair) if pair[0] else None for pair in zip(correlation, shape, strict=True)]
    return apply_per_axis(white, [w if w is None else w / w.norm(dim=1, keepdim=True) for w in weights])
