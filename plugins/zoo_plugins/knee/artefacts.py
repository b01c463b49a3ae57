"""Faults of an image that change the figures without confusing the networks."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from zoo_core.imaging import Box, Volume
from zoo_plugins.knee.measuring.figures import Division, unmeasurable
from zoo_plugins.knee.measuring.knee import Knee
from zoo_plugins.knee.tissues import CARTILAGES

_MOST_SATURATED = 0.03  # of the cartilage's voxels
_SAMPLE_STEP = 7
_BLOCK_MM = 2.0  # averaging over such blocks takes the noise out of the difference between two slices
_NEIGHBOURS = 2  # on either side
_JUMP, _JUMP_OF_THICK_SLICES = 1.4, 1.6
_THICK_SLICES_MM = 2.5
_ISOTROPIC = 1.05
_VOID_HEIGHTS_MM = np.arange(0.5, 4.1, 0.5)
_VOID_SIGNAL = 0.25  # as a share of cartilage's
_LEAST_VOID_MM2 = 50.0


def artefacts(image: Volume, knee: Knee, divisions: Mapping[str, Division]) -> Iterator[str]:
    """Yield a doubt for each that the canonical `image` has."""
    masks = [mask for name in CARTILAGES if (mask := knee.structures.masks.get(name))]
    if not masks:
        return
    signal = np.concatenate([image.voxels[mask.box.slices][mask.voxels][::_SAMPLE_STEP] for mask in masks])
    joint = np.nan_to_num(image.voxels[Box.hull(mask.box for mask in masks).slices])
    if (share := np.mean(signal >= joint.max())) > _MOST_SATURATED:
        yield f"the image is saturated in {share:.0%} of the cartilage, which there cannot be told from fluid"
    yield from _broken_stack(joint, image.grid.spacing)
    dark = float(np.percentile(joint[::4, ::4, ::4], 1))
    level = dark + _VOID_SIGNAL * (float(np.nanmedian(signal)) - dark)
    for name, division in divisions.items():
        area = 0 if unmeasurable(knee, name) else _bare_in_void_mm2(image, knee, name, division, level)
        if area > _LEAST_VOID_MM2:
            yield (
                f"{name}: there is no signal over {area:.0f} mm² of the bone that reads bare; "
                "unless bone lies on bone there, metal or air may hide the cartilage"
            )


def _broken_stack(joint: np.ndarray, spacing: np.ndarray) -> Iterator[str]:
    """A file of one volume does not say where each slice lay, so only the image can show such faults."""
    for axis in np.flatnonzero(spacing * _ISOTROPIC >= spacing.max()).tolist():
        steps = _slice_differences(joint, spacing, axis)
        if repeated := np.count_nonzero(steps == 0):
            yield f"the joint is distorted by slices that repeat the slice before ({repeated} in all)"
        elif _jumps(steps).max(initial=0) > (
            _JUMP_OF_THICK_SLICES if spacing[axis] > _THICK_SLICES_MM else _JUMP
        ):
            yield "the anatomy jumps between two slices: some may be missing or misplaced, or the knee moved"


def _slice_differences(joint: np.ndarray, spacing: np.ndarray, axis: int) -> np.ndarray:
    """How much each slice differs from the next. Blank slices are left out."""
    slices = np.moveaxis(joint, axis, 0)
    height, width = np.maximum(1, np.round(_BLOCK_MM / np.delete(spacing, axis))).astype(int)
    rows = np.add.reduceat(slices, np.arange(0, slices.shape[1], height), axis=1, dtype=np.float32)
    blocks = np.add.reduceat(rows, np.arange(0, slices.shape[2], width), axis=2)
    shown = slices[:, ::height, ::width]
    blocks = blocks[shown.min(axis=(1, 2)) < shown.max(axis=(1, 2))]
    return abs(np.diff(blocks, axis=0)).mean(axis=(1, 2))


def _jumps(steps: np.ndarray) -> np.ndarray:
    """Each inner step, as a multiple of the usual one around it."""
    usual = ndimage.median_filter(steps, 2 * _NEIGHBOURS + 1, mode="nearest")
    return (steps / usual)[1:-1]


def _bare_in_void_mm2(image: Volume, knee: Knee, name: str, division: Division, level: float) -> float:
    plate = knee.plates[name]
    if division.subchondral is None:
        return 0.0
    bare = division.subchondral & ~plate.covered
    rays = plate.surface.vertices[bare, None] + plate.normals[bare, None] * _VOID_HEIGHTS_MM[:, None]
    indices = (
        np.rint(image.grid.to_index(rays.reshape(-1, 3)))
        .astype(int)
        .clip(0, np.subtract(image.grid.shape, 1))
    )
    values = np.nan_to_num(image.voxels[tuple(indices.T)]).reshape(rays.shape[:2])
    # The brightest sample may be noise.
    is_void = np.sort(values, axis=1)[:, -2] < level
    return float(plate.surface.areas[bare] @ is_void)
