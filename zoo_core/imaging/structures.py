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
"""The value of a wholly filled voxel in a map of shares, which holds partial volumes as uint8."""


@dataclass(frozen=True, eq=False)
class Mask:
    """The voxels of one structure, cropped to its bounding box.

    Examples:
        >>> from zoo_core.imaging import masks_of, read_volume
        >>> blob = masks_of(read_volume("labels.nii.gz"), {"blob": 1})["blob"]
        >>> blob.box
        Box(start=(6, 6, 6), stop=(10, 10, 10))
        >>> round(blob.volume_mm3), blob.points().mean(axis=0).tolist()
        (512, [15.0, 15.0, 15.0])
    """

    voxels: np.ndarray
    """A boolean array of the shape of `box`."""
    box: Box
    """The structure's bounding box on `whole`."""
    whole: Grid
    """The grid of the whole label map, in canonical axis order."""
    shares: np.ndarray | None = None
    """How much of each voxel the structure fills, from 0 to `FULL_SHARE`, if that is known.

    The array covers `box` and one more voxel on every side.
    """

    def padded_shares(self) -> np.ndarray:
        """Return `shares` or, if they are unknown, a like array in which the mask's voxels are full."""
        return np.pad(self.voxels, 1) * np.uint8(FULL_SHARE) if self.shares is None else self.shares

    @property
    def grid(self) -> Grid:
        """The grid that `voxels` lies on."""
        return self.whole.crop(self.box)

    def points(self) -> np.ndarray:
        """Return the world coordinates (N, 3) of the centres of the structure's voxels."""
        return self.grid.to_world(
            np.stack(np.unravel_index(np.flatnonzero(self.voxels), self.box.shape), axis=1)
        )

    @property
    def volume_mm3(self) -> float:
        """The volume of the structure's voxels, in cubic millimetres. It does not use `shares`."""
        return int(np.count_nonzero(self.voxels)) * self.whole.voxel_mm3

    @property
    def area_on_border_mm2(self) -> float:
        """The area over which the structure touches the six faces of the field of view."""
        area = 0.0
        for axis, size in enumerate(self.whole.shape):
            ends = []
            if self.box.start[axis] == 0:
                ends.append(0)
            if self.box.stop[axis] == size:
                ends.append(-1)
            if ends:
                area += np.count_nonzero(self.voxels.take(ends, axis)) / self.whole.spacing[axis]
        return area * self.whole.voxel_mm3


@dataclass(frozen=True)
class Structures:
    """A label map taken apart into its structures, which is what an analysis measures.

    Examples:
        >>> from zoo_core.imaging import Structures, masks_of, read_volume
        >>> labels = read_volume("labels.nii.gz")
        >>> structures = Structures(labels.canonical().grid, masks_of(labels, {"blob": 1, "rim": 2}))
        >>> [name for name, mask in structures.masks.items() if mask]
        ['blob']
    """

    grid: Grid
    """The field of view, in canonical axis order."""
    masks: dict[str, Mask | None]
    """Each structure's mask, or None if it is labelled but has no voxel.

    A structure that the label map's scheme does not label has no key.
    """
    views: Mapping[str, View] = field(default_factory=dict)
    """How much of each structure's place was in view, where that is known: `whole`, `cut` or `outside`."""
    image_quality: Mapping[str, float] = field(default_factory=dict)
    """The figures that the analysis has recorded about the scan, if the labels come from one."""


def masks_of(labels: Volume, values: Mapping[str, int]) -> dict[str, Mask | None]:
    """Split a label map into one cropped mask for each structure.

    Args:
        labels: The label map, in any axis order.
        values: Each structure's value in it, which must not be 0.

    Returns:
        Each structure's mask on the canonical grid, or None if it has no voxel.

    Examples:
        >>> from zoo_core.imaging import masks_of, read_volume
        >>> masks = masks_of(read_volume("labels.nii.gz"), {"blob": 1, "rim": 2})
        >>> masks["blob"].voxels.shape, masks["rim"]
        ((4, 4, 4), None)
    """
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
    """Add the shares to a mask. Where the two disagree, as after a correction, the mask wins."""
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
    """Take a pipeline's two label maps apart.

    `context` numbers the structures in `names` from 1, and `shares` refine the edges of `labels`.
    """
    # Round the affine as a NIfTI file does, so that the saved labels give the same figures to the last digit.
    labels, context = (Volume(v.voxels, v.affine.astype(np.float32).astype(float)) for v in (labels, context))
    masks = masks_of(labels, values)
    if shares:
        masks = {name: mask and _with_shares(mask, shares.canonical().voxels) for name, mask in masks.items()}
    around = masks_of(context, {name: number for number, name in enumerate(names, start=1)})
    return Structures(labels.canonical().grid, masks | around, views)
