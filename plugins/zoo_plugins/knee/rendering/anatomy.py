"""A knee as six smooth solids: each bone bare, and each bone coated with its cartilage.

Cartilage is the difference of two thick solids. Smoothing therefore removes the steps between
hand-drawn slices without eating thin cartilage, and the distances give every tissue its partial volume.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from nibabel.affines import apply_affine
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from zoo_core import InputError
from zoo_core.imaging import Box, Grid, blur, resample_to
from zoo_plugins.knee.rendering.canvas import transformed
from zoo_plugins.knee.tissues import BONES, CARTILAGES

FIELD_SPACING_MM = 0.8
_SMOOTHING_MM = (0.8, 0.5, 0.5)
_EDGE_MM = 0.65  # the width of the edge that smoothing and resampling leave together


def distance_field(share: Tensor) -> Tensor:
    """Signed millimetres, negative inside, to the largest solid in a map of voxel shares."""
    smooth = blur(share, [sigma / FIELD_SPACING_MM for sigma in _SMOOTHING_MM])
    # Beside a blurred edge the share itself gives the distance, to a fraction of a voxel.
    near = -_EDGE_MM * math.sqrt(2) * torch.erfinv((2 * smooth - 1).clamp(-0.998, 0.998))
    grid = Grid.centred(share.shape, [FIELD_SPACING_MM] * 3)
    sparse = grid.respaced([2 * FIELD_SPACING_MM] * 3)
    sparse = sparse.crop(sparse.box.grow(1))
    seed = functional.pad(resample_to(near, grid, sparse)[None, 1:-1, 1:-1, 1:-1], (1,) * 6, "replicate")[
        0
    ].numpy()
    pieces, count = ndimage.label(seed < 0)
    if not count:
        raise InputError("one of its bones is too small to have a shape")
    inside = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    shell = (np.abs(seed) < 0.9) & ndimage.binary_dilation(inside, iterations=2)
    steps, nearest = ndimage.distance_transform_edt(~shell, sparse.spacing, return_indices=True)
    far = torch.from_numpy(np.where(inside, -steps, steps) + seed[tuple(nearest)]).float()
    far = resample_to(blur(far, [0.6] * 3), sparse, grid)
    return torch.lerp(near, far, (far.abs() - 1).clamp(0, 1))


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Distance fields (6, X, Y, Z), in millimetres from the middle of the tibial plateau."""

    fields: np.ndarray
    person: str
    grid: Grid
    plateau_radii: list[float]
    points: dict[str, np.ndarray]
    motions: np.ndarray | None = None
    """For a knee that was bent: the affine (3, 4, 4) that has moved each bone with its cartilage."""

    @classmethod
    def of(cls, fields: np.ndarray, spacing_mm: float, person: str) -> "Anatomy":
        grid = Grid.centred(fields.shape[1:], [spacing_mm] * 3)
        sparse = fields[:, ::2, ::2, ::2].astype(np.float32)
        masks = (*((sparse[3:] < 0) & (sparse[:3] > 0)), *(sparse[:3] < 0))
        named = zip((*CARTILAGES, *BONES), masks, strict=True)
        points = {name: grid.to_world(2 * np.argwhere(mask)) for name, mask in named}
        femur, tibia, patella = (points[bone].mean(axis=0) for bone in BONES)
        if femur[2] <= tibia[2] or patella[1] <= femur[1]:
            raise InputError("its femur is not above its tibia and behind its patella; check the scheme")

        top = points["tibia"][:, 2].max()
        plateau = points["tibia"][points["tibia"][:, 2] > top - 20, :2]
        low, high = np.percentile(plateau, [0.5, 99.5], axis=0)
        origin = np.array([*(low + high) / 2, top - 7])
        some = {name: (p - origin)[:: 1 + len(p) // 4000] for name, p in points.items()}
        grid = Grid.centred(grid.shape, grid.spacing, -origin)
        return cls(fields, person, grid, ((high - low) / 2).tolist(), some)

    def save(self, folder: Path) -> None:
        np.save(folder / "fields.npy", self.fields)
        rest = {"affine": self.grid.affine, "radii": np.array(self.plateau_radii), **self.points}
        np.savez(folder / "rest.npz", allow_pickle=False, **rest)

    @classmethod
    def load(cls, folder: Path, person: str) -> "Anatomy":
        """The fields are mapped, not read: only the part that a sample needs enters the memory."""
        fields = np.load(folder / "fields.npy", mmap_mode="r")
        with np.load(folder / "rest.npz") as rest:
            points = {name: rest[name] for name in (*CARTILAGES, *BONES)}
            return cls(fields, person, Grid(fields.shape[1:], rest["affine"]), rest["radii"].tolist(), points)

    def with_motions(self, motions: np.ndarray) -> "Anatomy":
        points = {
            name: apply_affine(motion, self.points[name])
            for motion, *names in zip(motions, CARTILAGES, BONES, strict=True)
            for name in names
        }
        return replace(self, points=points, motions=motions)

    def as_in_map(self, bone: int, position: Sequence[Tensor]) -> Sequence[Tensor]:
        """Where points that move with a bone lay before the knee was bent."""
        return position if self.motions is None else transformed(np.linalg.inv(self.motions[bone]), position)

    def distances(self, position: Sequence[Tensor]) -> Tensor:
        """The six fields at some points."""
        if self.motions is None:
            return self._read(slice(None), position)
        pairs = [self._read(slice(bone, None, 3), self.as_in_map(bone, position)) for bone in range(3)]
        return torch.stack(pairs, dim=1).flatten(0, 1)

    def coated_distance(self, bone: int, points: np.ndarray) -> np.ndarray:
        """From points (N, 3) to one bone with its cartilage."""
        position = list(torch.from_numpy(points.T[..., None, None]).float())
        return self._read(slice(3 + bone, 4 + bone), self.as_in_map(bone, position)).flatten().numpy()

    def _read(self, fields: slice, place: Sequence[Tensor]) -> Tensor:
        """The shafts run on beyond the top and bottom of the map."""
        position, start, stop, beyond = [], [], [], []
        for axis, millimetres in enumerate(place):
            index = (millimetres - self.grid.affine[axis, 3]) / self.grid.spacing[axis]
            held = index.clamp(0, self.grid.shape[axis] - 1)
            start.append(min(int(held.min()), self.grid.shape[axis] - 2))
            stop.append(min(int(held.max()) + 2, self.grid.shape[axis]))
            position.append((held - start[-1]) * (2 / (stop[-1] - start[-1] - 1)) - 1)
            beyond.append((index - held).abs() * self.grid.spacing[axis])
        part = torch.from_numpy(np.array(self.fields[fields][Box(tuple(start), tuple(stop)).slices])).float()
        where = torch.stack(position[::-1], dim=-1)[None]
        values = functional.grid_sample(part[None], where, padding_mode="border", align_corners=True)
        return values[0] + (beyond[0] + beyond[1])
