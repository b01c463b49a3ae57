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
_SEARCH_STEP_MM = 0.4  # the step of the first, coarse search for rays that meet the plate
_NORMAL_ROUNDS, _THICKNESS_ROUNDS, _INTERFACE_ROUNDS = 4, 3, 16  # rounds of smoothing over the mesh


@dataclass(frozen=True, eq=False)
class Plate:
    surface: Mesh
    """The bone's surface, which does not depend on the cartilage. Without a bone, the plate's middle."""
    normals: np.ndarray
    interface: Mesh
    """The same vertices, moved to where the cartilage begins."""
    thickness: np.ndarray
    """The thickness in millimetres at each vertex.

    It fades out at the rim, so it can be above 0 at vertices that are not `covered`.
    """
    covered: np.ndarray
    on_bone: bool

    @cached_property
    def smooth_thickness(self) -> np.ndarray:
        """The thickness with the steps of the voxels smoothed away, and 0 where nothing is covered."""
        total, weight = self.surface.smoothed(
            np.stack([self.thickness * self.covered, self.covered], axis=1), _THICKNESS_ROUNDS
        ).T
        return total / np.maximum(weight, 1e-6) * self.covered


def find_plate(name: str, cartilage: Mask | None, bone: Mask | None) -> Plate | None:
    on_bone = bone_surface(bone) if bone else None
    surface = on_bone or (middle_surface(cartilage, name) if cartilage else None)
    if surface is None:
        return None
    normals = surface.normals(rounds=_NORMAL_ROUNDS)
    thickness, start, peak = np.zeros((3, len(normals)))
    if cartilage:
        depths = np.arange(-_GAP_MM if on_bone else -_REACH_MM / 2, _REACH_MM, _STEP_MM)
        hit, values = _rays(cartilage, surface.vertices, normals, depths)
        thickness[hit], peak[hit] = values.sum(axis=1) * _STEP_MM, values.max(axis=1, initial=0)
        middle = values @ depths / np.maximum(values.sum(axis=1), 1e-9)
        start[hit] = middle - thickness[hit] / np.maximum(peak[hit], 0.5) / 2
    # Of the rays that graze the wall of a steep rim, half must count as covered and half as bare.
    covered = (peak > _COVERED) & (thickness > _COVERED * surface.largest_around(thickness))
    shift, weight = surface.smoothed(np.stack([start * covered, covered], axis=1), _INTERFACE_ROUNDS).T
    moved = surface.vertices + normals * (shift / np.maximum(weight, 0.2))[:, None]
    return Plate(surface, normals, Mesh(moved, surface.faces), thickness, covered, bool(on_bone))


def _rays(
    plate: Mask, starts: np.ndarray, normals: np.ndarray, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cast rays along the normals, and find those that meet the plate near their start.

    Return their indices, and the plate's share at each depth, kept only for the stretch of cartilage nearest
    the start.
    """
    grid, voxels = plate.whole.crop(plate.box.grow(1)), plate.padded_shares()
    origins = grid.to_index(starts)
    steps = grid.to_index(starts + normals) - origins

    def along(rays: np.ndarray, at: np.ndarray) -> np.ndarray:
        places = origins[rays].T[..., None] + steps[rays].T[..., None] * at
        return ndimage.map_coordinates(voxels, places, np.float32, order=1, mode="grid-constant") / FULL_SHARE

    margin = _GAP_MM / grid.spacing
    inside = np.flatnonzero(((origins > -margin) & (origins < grid.shape + margin)).all(axis=1))
    near_start = np.arange(-_GAP_MM, _GAP_MM + 0.01, _SEARCH_STEP_MM)
    hit = inside[along(inside, near_start).max(axis=1, initial=0) > _EMPTY]
    values = along(hit, depths)
    empty = values <= _EMPTY
    stretch = np.cumsum(empty, axis=1)
    nearest = np.where(empty, np.inf, abs(depths)).argmin(axis=1)
    own = stretch == np.take_along_axis(stretch, nearest[:, None], axis=1)
    return hit, values * own
