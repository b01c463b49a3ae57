"""Voxels and their place in the world, as one value."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from nibabel import orientations

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike, atomic
from zoo_core.imaging.conversion import to_nibabel, to_simpleitk, voxels_and_affine
from zoo_core.imaging.geometry import Box, Grid

if TYPE_CHECKING:
    import nibabel
    import SimpleITK
    import torchio

MAX_VOXELS = 1_000_000_000
MAX_BYTES = 4_000_000_000
_MOST_DEFLATION = 1032  # no zlib stream inflates to more than this multiple of its size
_NIFTI_SUFFIXES = (".nii", ".nii.gz")
_ITK_SUFFIXES = (".nrrd", ".mha")
_SAME_GRID = 0.1  # of a voxel, at any corner


def check_shape(shape: tuple[int, ...]) -> None:
    """Check that an array of this shape is a 3D volume, and small enough to load.

    Readers call this before they load any voxels.

    Args:
        shape: The number of voxels along each axis.

    Raises:
        InputError: If there are not three axes, if one is shorter than two voxels, or if there are more than
            a billion voxels.

    Examples:
        >>> from zoo_core.imaging import check_shape
        >>> check_shape((64, 64, 1))
        Traceback (most recent call last):
        zoo_core.base.errors.InputError: the image is a single slice (64×64×1), but a 3D volume is needed
    """
    size = "×".join(map(str, shape))
    if len(shape) != 3:
        raise InputError(f"the image is {size}, but one 3D volume is needed")
    if min(shape) < 2:
        raise InputError(f"the image is a single slice ({size}), but a 3D volume is needed")
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(f"the image is {size}, over the limit of {MAX_VOXELS:,} voxels")


def check_extent(grid: Grid, limits_mm: tuple[float, float]) -> None:
    extent, (least, most) = grid.spacing * grid.shape, limits_mm
    if extent.min() < least or extent.max() > most:
        size = "×".join(f"{side:.4g}" for side in extent)
        raise InputError(f"its field of view is {size} mm, but each side must be {least:g} to {most:g} mm")


def count_echoes(shape: tuple[int, ...]) -> int:
    """Count the volumes in a file of this shape, and check their size, singly and together."""
    check_shape(shape[:3])
    count = math.prod(shape[3:])
    if count * math.prod(shape[:3]) > MAX_VOXELS:
        raise InputError(f"the image is {'×'.join(map(str, shape))}, over the limit of {MAX_VOXELS:,} voxels")
    return count


def check_bytes(format: str, declared: int, stored: int, is_compressed: bool) -> None:
    """Check the bytes of voxels that a header declares against the limit, and against the file's size."""
    if declared > stored * (_MOST_DEFLATION if is_compressed else 1):
        raise InputError(
            f"the {format} file is truncated: it declares {declared:,} bytes of voxels, and has {stored:,}"
        )
    if declared > MAX_BYTES:
        raise InputError(f"its voxels take {declared:,} bytes, over the limit of {MAX_BYTES:,}")


def pick_echo(echo: int | None, count: int) -> int:
    """Return the index, from 0, of the echo with this number, from 1. The default is the first echo."""
    if echo is not None and not 1 <= echo <= count:
        raise InputError(f"it has no echo {echo}, but {count} in all")
    return (echo or 1) - 1


@dataclass(frozen=True, eq=False, init=False)
class Volume:
    """A 3D array together with the affine that places its voxels in the world.

    World coordinates are RAS millimetres: x runs to the patient's right, y to the front and z up.

    Args:
        voxels: A numpy array or a torch tensor; an image of nibabel, TorchIO or SimpleITK; or another
            `Volume`. A tensor may have batch and channel axes of length 1 in front.
        affine: The 4×4 matrix from voxel indices to world coordinates. An array or a tensor needs one. For an
            image, it replaces the image's own.

    Raises:
        WrongType: If `voxels` is of another type, or is an array without an affine.
        InputError: If the voxels are no 3D array of real numbers, or the geometry is missing or unusable.

    Examples:
        >>> import numpy as np
        >>> from zoo_core import Volume
        >>> volume = Volume(np.zeros((4, 5, 6)), np.diag([0.5, 0.5, 2, 1]))
        >>> volume.grid.shape, volume.grid.spacing.tolist()
        ((4, 5, 6), [0.5, 0.5, 2.0])
    """

    voxels: np.ndarray
    """The 3D array."""
    affine: np.ndarray
    """The 4×4 matrix from a voxel's index to its centre in RAS millimetres."""

    def __init__(self, voxels: Any, affine: Any = None) -> None:
        if isinstance(voxels, Volume):
            voxels, affine = voxels.voxels, voxels.affine if affine is None else affine
        for name, value in zip(("voxels", "affine"), voxels_and_affine(voxels, affine), strict=True):
            object.__setattr__(self, name, value)
        check_shape(self.voxels.shape)
        if self.voxels.dtype.kind not in "buif":
            raise InputError(f"the voxels are of type {self.voxels.dtype}, but real numbers are needed")
        usable = self.affine.shape == (4, 4) and np.isfinite(self.affine).all()
        if not usable or np.linalg.matrix_rank(self.affine[:3, :3]) < 3:
            raise InputError("the affine does not place the voxels in three dimensions")

    @property
    def grid(self) -> Grid:
        """The shape and the affine, without the voxels."""
        return Grid(self.voxels.shape, self.affine)

    def to_nibabel(self) -> nibabel.Nifti1Image:
        """Convert the volume to a NIfTI image in memory.

        Returns:
            An image with a fresh header, whose qform and sform both hold the affine. Booleans become uint8,
                and float16 becomes float32.

        Examples:
            >>> from zoo_core import read_scan
            >>> image = read_scan("scan.nii.gz").volume.to_nibabel()
            >>> image.shape, image.header.get_xyzt_units()[0]
            ((16, 16, 16), 'mm')
        """
        return to_nibabel(self.voxels, self.affine)

    def to_simpleitk(self) -> SimpleITK.Image:
        """Convert the volume to a SimpleITK image.

        Returns:
            An image that lies in the same place, expressed in SimpleITK's LPS coordinates.

        Examples:
            >>> from zoo_core import read_scan
            >>> read_scan("scan.nii.gz").volume.to_simpleitk().GetSpacing()
            (2.0, 2.0, 2.0)
        """
        return to_simpleitk(self.voxels, self.affine)

    def to_torchio(self, labels: bool = False) -> torchio.Image:
        """Convert the volume to a TorchIO image.

        Args:
            labels: Whether the voxels are labels rather than intensities.

        Returns:
            A `LabelMap` if `labels` is true, otherwise a `ScalarImage`. It has one channel, which holds a
                copy of the voxels.

        Examples:
            >>> from zoo_core.imaging import read_volume
            >>> image = read_volume("labels.nii.gz").to_torchio(labels=True)
            >>> type(image).__name__, image.shape
            ('LabelMap', (1, 16, 16, 16))
        """
        import torchio

        kind = torchio.LabelMap if labels else torchio.ScalarImage
        return kind(tensor=self.voxels[None].copy(), affine=self.affine)

    def save(self, path: PathLike) -> None:
        """Write the volume to a NIfTI, NRRD or MetaImage file.

        The file appears whole or not at all. It replaces an existing file, and missing folders are made.

        Args:
            path: Where to write. Its suffix chooses the format: `.nii`, `.nii.gz`, `.nrrd` or `.mha`.

        Raises:
            UsageError: If the suffix is none of those.

        Examples:
            >>> from zoo_core import read_scan
            >>> read_scan("dicom").volume.save("converted.nrrd")
            >>> read_scan("converted.nrrd").volume.voxels.shape
            (16, 16, 5)
        """
        name = Path(path).name.lower()
        if not name.endswith((*_NIFTI_SUFFIXES, *_ITK_SUFFIXES)):
            suffixes = ", ".join((*_NIFTI_SUFFIXES, *_ITK_SUFFIXES))
            raise UsageError(f"{path} has no suffix that zoo writes; choose from: {suffixes}")
        with atomic(Path(path)) as new:
            if name.endswith(_NIFTI_SUFFIXES):
                self.to_nibabel().to_filename(new)
            else:
                import SimpleITK

                SimpleITK.WriteImage(self.to_simpleitk(), new, useCompression=True)

    def canonical(self) -> Volume:
        """Swap and flip the axes so that they run nearest to right, anterior and superior.

        Returns:
            A view of the same voxels in the same places. Nothing is interpolated.
        """
        return self._turned(orientations.io_orientation(self.affine))

    def oriented_like(self, other: Volume) -> Volume:
        """Undo `other.canonical()` for a volume that lies on that canonical grid.

        Args:
            other: The volume whose axis order is wanted.

        Returns:
            These voxels in the axis order of `other`, with its affine.
        """
        back = orientations.ornt_transform(
            orientations.axcodes2ornt("RAS"), orientations.io_orientation(other.affine)
        )
        return Volume(self._turned(back).voxels, other.affine)

    def _turned(self, turn: np.ndarray) -> Volume:
        affine = self.affine @ orientations.inv_ornt_aff(turn, self.voxels.shape)
        return Volume(orientations.apply_orientation(self.voxels, turn), affine)


def on_grid_of(model: Volume, other: Volume, what: str) -> Volume:
    """Return `other` in the axis order of `model`.

    Apart from rounding, their voxels must lie in the same places.
    """
    one, two = model.canonical(), other.canonical()
    if one.grid.shape != two.grid.shape:
        sizes = ("×".join(map(str, volume.grid.shape)) for volume in (model, other))
        raise InputError(f"{what} differ in size: {' and '.join(sizes)} voxels")
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(one.grid.shape) - 1)
    places = two.grid.to_world(corners)
    if abs(one.grid.to_index(places) - corners).max() > _SAME_GRID:
        apart = np.linalg.norm(places - one.grid.to_world(corners), axis=1).max()
        raise InputError(f"{what} are on different grids: their voxels lie up to {apart:.2f} mm apart")
    return Volume(two.voxels, one.affine).oriented_like(model)


def _box_on(one: Volume, two: Volume, what: str) -> Box:
    """Where one canonical volume lies on the grid of another, whose voxels it must share."""
    start = np.rint(one.grid.to_index(two.grid.to_world((0, 0, 0)))).astype(int)
    box = Box(tuple(start.tolist()), tuple((start + two.grid.shape).tolist()))
    on_grid_of(Volume(two.voxels, one.grid.crop(box).affine), two, what)
    return box


def pasted_into(model: Volume, other: Volume, what: str) -> Volume:
    """Like `on_grid_of`, for labels that an editor has cropped or padded."""
    one, two = model.canonical(), other.canonical()
    if (box := _box_on(one, two, what)) == one.grid.box:
        return Volume(two.voxels, one.affine).oriented_like(model)
    voxels = np.zeros(one.grid.shape, two.voxels.dtype)
    if shared := box.intersect(one.grid.box):
        voxels[shared.slices] = two.voxels[shared.relative_to(box).slices]
    if np.count_nonzero(voxels) < np.count_nonzero(two.voxels):
        raise InputError(f"{what} do not cover the same place: labels lie outside the grid")
    return Volume(voxels, one.affine).oriented_like(model)


def on_one_grid(one: Volume, other: Volume, what: str) -> tuple[Volume, Volume]:
    """Pad two label maps, either of which may have been cropped, to a grid that holds both."""
    one, other = one.canonical(), other.canonical()
    both = one.grid.crop(Box.hull([one.grid.box, _box_on(one, other, what)]))
    check_shape(both.shape)
    model = Volume(np.broadcast_to(np.uint8(0), both.shape), both.affine)
    return pasted_into(model, one, what), pasted_into(model, other, what)
