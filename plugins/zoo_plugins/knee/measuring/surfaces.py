"""The surface that a cartilage plate lies on: its bone's or, where no bone is labelled, its own middle."""

import numpy as np
from scipy import ndimage

from zoo_core.imaging import Grid, Mask, Mesh, unit

SPACING_MM = 0.9
_BONE_SMOOTHING_MM = 1.0
_PLATE_SMOOTHING_MM = 2.1
_NEAR_PLATE = 0.015  # the least value of the blurred plate at which its ridge is looked for
_NORMAL_SMOOTHING_MM = 3
_POWER_ITERATIONS = 4
_TOWARDS_BONE = {"tibial": (0, 0, -1), "patellar": (0, 1, 0)}


def _blurred(mask: Mask, sigma_mm: float) -> tuple[np.ndarray, Grid]:
    """Blur a mask onto a grid of `SPACING_MM`.

    Nothing is assumed beyond the field of view, so a cut bone stays open.
    """
    spacing = mask.whole.spacing
    sigmas = np.hypot(sigma_mm / spacing, 0.5)  # in voxels; wider across thick slices, whose steps must go
    box = mask.box.grow(np.ceil(2.5 * sigmas)).intersect(mask.whole.box)
    assert box
    shape = np.maximum(2, np.round(spacing * box.shape / SPACING_MM)).astype(int)
    grid = mask.whole.crop(box).respaced(spacing * box.shape / shape)
    start, step = mask.whole.to_index(grid.to_world((0, 0, 0))), grid.spacing / spacing
    values = mask.voxels.astype(np.float32)
    for axis in (2, 1, 0):
        places = start[axis] + step[axis] * np.arange(grid.shape[axis])
        apart = (np.arange(mask.whole.shape[axis])[:, None] - places) / sigmas[axis]
        weights = np.exp(-0.5 * apart**2) * (abs(apart) < 4)
        weights = (weights / weights.sum(axis=0))[mask.box.start[axis] : mask.box.stop[axis]]
        values = np.tensordot(weights.astype(np.float32), values, (0, 2))  # the last axis becomes the first
    return values, grid


def bone_surface(bone: Mask) -> Mesh | None:
    """Extract the largest piece of a bone's surface, which leaves out stray voxels and inner cavities."""
    mesh = Mesh.around(*_blurred(bone, _BONE_SMOOTHING_MM), 0.5)
    if mesh is None:
        return None
    pieces = mesh.pieces(np.ones(len(mesh.vertices), bool))
    largest = pieces == np.bincount(pieces).argmax()
    return mesh if largest.all() else mesh.part(largest)


def middle_surface(plate: Mask, name: str) -> Mesh | None:
    """The ridge of the blurred plate, facing away from where its bone must be."""
    density, grid = _blurred(plate, _PLATE_SMOOTHING_MM)
    near = density > _NEAR_PLATE
    slopes = np.gradient(density, *grid.spacing)
    direction = _towards_bone(grid.to_world(np.argwhere(near)), density[near], name)
    direction = direction @ (grid.affine[:3, :3] / grid.spacing)
    sigma = _NORMAL_SMOOTHING_MM / SPACING_MM
    products = {
        (a, b): ndimage.gaussian_filter(slopes[a] * slopes[b], sigma, truncate=2.5)[near]
        for a in range(3)
        for b in range(a + 1)
    }
    for _ in range(_POWER_ITERATIONS):  # each turns the rough direction further to the plate's normal
        turned = [sum(products[max(a, b), min(a, b)] * direction[:, b] for b in range(3)) for a in range(3)]
        direction = unit(np.stack(turned, axis=1))
    across = np.zeros_like(density)
    across[near] = sum(slope[near] * direction[:, axis] for axis, slope in enumerate(slopes))
    return Mesh.around(-across, grid, 0.0, ndimage.minimum_filter(near, 3, mode="nearest"))


def _towards_bone(points: np.ndarray, weights: np.ndarray, name: str) -> np.ndarray:
    """Estimate the direction from each point of a plate to its bone.

    The femoral plate wraps around its bone in a shape between a sphere and a cylinder.
    """
    if name in _TOWARDS_BONE:
        return np.broadcast_to(np.array(_TOWARDS_BONE[name], float), points.shape)
    direction = np.zeros_like(points)
    for axes in (slice(0, 3), slice(1, 3)):
        part = points[:, axes] - points[:, axes].mean(axis=0)
        terms = np.column_stack([2 * part, np.ones(len(part))]) * weights[:, None]
        centre = np.linalg.lstsq(terms, (part**2).sum(axis=1) * weights)[0][:-1]
        direction[:, axes] += unit(centre - part)
    return direction
