"""What a scanner does to the painted tissues: slices, blur, shading and noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.resample import apply_per_axis, axis_weights, blur
from zoo_plugins.knee.rendering.canvas import Canvas


@dataclass(frozen=True)
class Acquisition:
    spacing_mm: tuple[float, ...]
    blur_mm: float
    noise: float
    """The standard deviation in one acquired voxel, as a multiple of cartilage's signal."""
    shading: float
    gamma: float
    ringing: float = 0.0
    """The overshoot at edges, from a cut-off k-space and from the scanner's sharpening."""


def draw_acquisition(rng: np.random.Generator) -> Acquisition:
    spacing = np.full(3, rng.uniform(0.3, 0.45) if rng.random() < 0.7 else rng.uniform(0.45, 0.8))
    low, high = ((0.5, 0.8), (0.8, 2.0), (2.0, 4.8))[rng.choice(3, p=[0.5, 0.27, 0.23])]
    spacing[rng.choice(3, p=[0.82, 0.11, 0.07])] = rng.uniform(low, high)
    return Acquisition(
        spacing_mm=tuple(spacing),
        blur_mm=rng.uniform(0.05, 0.35),
        noise=rng.uniform(0.1, 0.34 if rng.random() < 0.85 else 0.5) ** 2,
        shading=rng.uniform(0, 0.25),
        gamma=float(np.exp(rng.normal(0, 0.12))),
        ringing=rng.uniform(0.2, 0.9) * (rng.random() < 0.35),
    )


def shade(c: Canvas, image: Tensor, acquisition: Acquisition) -> Tensor:
    """The uneven sensitivity of the coil."""
    return image * c.noise(c.between(35, 70)).mul_(acquisition.shading).exp_()


def acquire(image: Tensor, grid: Grid, acquisition: Acquisition, seed: int) -> Tensor:
    """Image at the scanner's voxels, add Rician noise, and read the result on `grid` as inference does."""
    rng = np.random.default_rng(seed)
    down: list[Tensor | None] = []
    up: list[Tensor | None] = []
    for size, ratio in zip(grid.shape, acquisition.spacing_mm / grid.spacing, strict=True):
        first = -rng.uniform(0, ratio)
        centres = np.arange(first, size + ratio, ratio)
        coarser = ratio > 1.02
        down.append(axis_weights(centres, ratio, size) if coarser else None)
        up.append(axis_weights((np.arange(size) - first) / ratio, 1, len(centres)) if coarser else None)
    image = apply_per_axis(blur(image.relu(), acquisition.blur_mm / grid.spacing), down)
    if acquisition.ringing:
        in_plane = np.array(acquisition.spacing_mm) < max(acquisition.spacing_mm)
        width = 0.6 * in_plane / np.maximum(acquisition.spacing_mm, grid.spacing)
        image = image.lerp(blur(image, width), -acquisition.ringing)

    # A grid coarser than the scanner's averages the noise, but keeps the floor that it leaves in the dark.
    averaged = float(np.prod(np.minimum(1, acquisition.spacing_mm / grid.spacing)))
    real, imaginary = torch.randn((2, *image.shape), generator=torch.Generator().manual_seed(seed))
    sigma = acquisition.noise * averaged**0.5
    power = real.mul_(sigma).add_(image).square_() + imaginary.mul_(sigma).square_()
    power += 1.5 * acquisition.noise**2 * (1 - averaged) + 1e-8
    return apply_per_axis(power.log_().mul_(acquisition.gamma / 2).exp_(), up)
