"""Label maps taken apart into their structures, which is what measuring starts from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.volume import Volume

View = Literal["whole", "cut", "outside"]
"""How much of a structure's place lies in the field of view."""
FULL_SHARE = 255
"""The value of a wholly filled voxel in a map of shares."""


@dataclass(frozen=True, eq=False)
class Mask:
    """One structure's voxels inside `box`, its bounds on the canonical grid `whole`."""

    voxels: np.ndarray
    box: Box
    whole: Grid
    shares: np.ndarray | None = None
    """Where that is known, how much of each voxel it fills, on `box` with one more voxel on every side."""

    def padded_shares(self) -> np.ndarray:
        """`shares` or, without those, the voxels as wholly filled ones."""
        return np.pad(self.voxels, 1) * np.uint8(FULL_SHARE) if self.shares is None else self.shares

    @property
    def grid(self) -> Grid:
        return self.whole.crop(self.box)

    def points(self) -> np.ndarray:
        return self.grid.to_world(
            np.stack(np.unravel_index(np.flatnonzero(self.voxels), self.box.shape), axis=1)
        )

    @property
    def volume_mm3(self) -> float:
        return int(np.count_nonzero(self.voxels)) * self.whole.voxel_mm3

    @property
    def area_on_border_mm2(self) -> float:
        """Over which it touches the six faces of the field of view."""
        area = 0.0
        for axis, size in enumerate(self.whole.shape):
            ends = [0] * (self.box.start[axis] == 0) + [-1] * (self.box.stop[axis] == size)
            area += np.count_nonzero(self.voxels.take(ends, axis)) / self.whole.spacing[axis] if ends else 0
        return area * self.whole.voxel_mm3


@dataclass(frozen=True)
class Structures:
    grid: Grid
    """The field of view, in canonical order."""
    masks: dict[str, Mask | None]
    """None for a structure that is labelled, but has no voxel. One that is not labelled has no key."""
    views: Mapping[str, View] = field(default_factory=dict)
    """What is known besides of how much of a structure's place was in view."""
    image_quality: Mapping[str, float] = field(default_factory=dict)
    """If the labels come from a scan, the figures that the analysis has recorded of that."""


def masks_of(labels: Volume, values: Mapping[str, int]) -> dict[str, Mask | None]:
    upright, masks = labels.canonical(), dict[str, Mask | None].fromkeys(values)
    if outer := Box.around(upright.voxels != 0):
        part = upright.voxels[outer.slices]
        for name, value in values.items():
            chosen = part == value
            if box := Box.around(chosen):
                place = box.relative_to(upright.grid.box.relative_to(outer))
                masks[name] = Mask(np.ascontiguousarray(chosen[box.slices]), place, upright.grid)
    return masks


def _with_shares(mask: Mask, shares: np.ndarray) -> Mask:
    """Where the labels say otherwise, as after a correction, they overrule the shares."""
    box = mask.box.grow(1)
    inside = box.intersect(mask.whole.box)
    assert inside
    own, labelled = np.zeros(box.shape, np.uint8), np.pad(mask.voxels, 1)
    own[inside.relative_to(box).slices] = shares[inside.slices]
    near = labelled.copy()
    for axis in range(3):
        near |= np.roll(labelled, 1, axis) | np.roll(labelled, -1, axis)
    own *= near
    overruled = (own > FULL_SHARE // 2) != labelled
    own[overruled] = labelled[overruled] * np.uint8(FULL_SHARE)
    return replace(mask, shares=own)


def structures_of(
    labels: Volume,
    values: Mapping[str, int],
    context: Volume,
    names: Sequence[str],
    views: Mapping[str, View],
    shares: Volume | None = None,
) -> Structures:
    """Of a pipeline's two label maps. `context` numbers `names` from 1, and `shares` refine `labels`."""
    # As a NIfTI file stores it, so that the saved labels give the same figures to the last digit.
    labels, context = (Volume(v.voxels, v.affine.astype(np.float32).astype(float)) for v in (labels, context))
    masks = masks_of(labels, values)
    if shares:
        masks = {name: mask and _with_shares(mask, shares.canonical().voxels) for name, mask in masks.items()}
    around = masks_of(context, {name: number for number, name in enumerate(names, start=1)})
    return Structures(labels.canonical().grid, masks | around, views)
