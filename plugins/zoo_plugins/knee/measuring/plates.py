"""A cartilage plate's thickness at each point of the surface that it lies on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from zoo_core.imaging import FULL_SHARE, Mask, Mesh
from zoo_plugins.knee.measuring.surfaces import bone_surface, middle_surface

_STEP_MM = 0.25
_GAP_MM = 2.0  # a plate may begin this far to either side of its bone's coarse surface
_REACH_MM = 8.0
_EMPTY = 0.05
_COVERED = 0.45


@dataclass(frozen=True, eq=False)
class Plate:
    surface: Mesh
    """The bone's, which does not depend on the cartilage; without a bone, the plate's middle."""
    normals: np.ndarray
    interface: Mesh
    """The same vertices, moved to where the cartilage begins."""
    thickness: np.ndarray
    """At the very rim it fades out, also on vertices that do not count as `covered`."""
    covered: np.ndarray
    on_bone: bool

    @cached_property
    def smooth_thickness(self) -> np.ndarray:
        """Without the steps of the voxels, and 0 where it is not covered."""
        total, weight = self.surface.smoothed(
            np.stack([self.thickness * self.covered, self.covered], axis=1), 3
        ).T
        return total / np.maximum(weight, 1e-6) * self.covered


def find_plate(name: str, cartilage: Mask | None, bone: Mask | None) -> Plate | None:
    on_bone = bone_surface(bone) if bone else None
    surface = on_bone or (middle_surface(cartilage, name) if cartilage else None)
    if surface is None:
        return None
    normals = surface.normals(rounds=4)
    thickness, start, peak = np.zeros((3, len(normals)))
    if cartilage:
        depths = np.arange(-_GAP_MM if on_bone else -_REACH_MM / 2, _REACH_MM, _STEP_MM)
        hit, values = _rays(cartilage, surface.vertices, normals, depths)
        thickness[hit], peak[hit] = values.sum(axis=1) * _STEP_MM, values.max(axis=1, initial=0)
        middle = values @ depths / np.maximum(values.sum(axis=1), 1e-9)
        start[hit] = middle - thickness[hit] / np.maximum(peak[hit], 0.5) / 2
    # At a steep rim, rays that graze the wall must fall half to each side.
    covered = (peak > _COVERED) & (thickness > _COVERED * surface.largest_around(thickness))
    shift, weight = surface.smoothed(np.stack([start * covered, covered], axis=1), 16).T
    moved = surface.vertices + normals * (shift / np.maximum(weight, 0.2))[:, None]
    return Plate(surface, normals, Mesh(moved, surface.faces), thickness, covered, bool(on_bone))


def _rays(
    plate: Mask, starts: np.ndarray, normals: np.ndarray, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rays that meet the plate near their start, and its share along their first stretch in it."""
    grid, voxels = plate.whole.crop(plate.box.grow(1)), plate.padded_shares()
    origins = grid.to_index(starts)
    steps = grid.to_index(starts + normals) - origins

    def along(rays: np.ndarray, at: np.ndarray) -> np.ndarray:
        places = origins[rays].T[..., None] + steps[rays].T[..., None] * at
        return ndimage.map_coordinates(voxels, places, np.float32, order=1) / FULL_SHARE

    margin = _GAP_MM / grid.spacing
    inside = np.flatnonzero(((origins > -margin) & (origins < grid.shape + margin)).all(axis=1))
    hit = inside[along(inside, np.arange(-_GAP_MM, _GAP_MM + 0.01, 0.4)).max(axis=1, initial=0) > _EMPTY]
    values = along(hit, depths)
    empty = values <= _EMPTY
    stretch = np.cumsum(empty, axis=1)
    nearest = np.where(empty, np.inf, abs(depths)).argmin(axis=1)
    own = stretch == np.take_along_axis(stretch, nearest[:, None], axis=1)
    return hit, values * own
