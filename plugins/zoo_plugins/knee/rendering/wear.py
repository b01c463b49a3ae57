"""What disease does to the plates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.draws import Drawn
from zoo_plugins.knee.rendering.painting import Painting
from zoo_plugins.knee.tissues import CARTILAGES

_UNEVENNESS_SIZE_MM = 12
_RAGGEDNESS_SIZE_MM = 2.5
_EROSION_SIZE_MM = 16
_DEPTH_SIZE_MM = 14
_PLATE_SHARES = (0.55, 0.3, 0.15)  # of the discs
_DISC_REACH_MM = 6.0  # to either side of a disc's centre, along the plate's normal
_FAR_MM = 50.0


class Worn(NamedTuple):
    """The three plates' thickness in millimetres."""

    outline: Tensor
    """Up to where their neighbours begin."""
    left: Tensor
    """Of the cartilage that is left. Between this and the outline lies the filling of the defects."""


Wear = Callable[[Painting, Tensor], Worn]
"""From the plates' thickness in the label map."""


def unworn(painting: Painting, thickness: Tensor) -> Worn:
    return Worn(thickness, thickness)


def random_wear(painting: Painting, thickness: Tensor) -> Worn:
    """Without wear, networks learn to paint cartilage wherever a knee usually has it."""
    c, defects = painting.canvas, painting.draw(painting.ranges.defects)
    thickness = _thinned(painting, thickness)
    distance = _distance_to_defects(painting, defects)
    lost = c.inside(distance, defects.wall_mm)
    depths, eroded = c.noise(defects, _DEPTH_SIZE_MM), c.noise(defects, _EROSION_SIZE_MM)
    if defects.partial_depth:
        lost *= (defects.partial_depth + 0.25 * depths).clamp_(0.2, 1)
    left = thickness * (1 - lost)
    if defects.erosion_mm:
        # The plates erode in different places, so that one is also seen to lose what the other keeps.
        where = torch.stack([eroded, depths, -eroded])
        share = c.inside((defects.erosion_threshold - where) * _EROSION_SIZE_MM, defects.wall_mm)
        left = torch.minimum(left, (thickness - defects.erosion_mm * share).relu_())
    return Worn(torch.lerp(thickness, left, defects.collapse), left)


def _thinned(painting: Painting, thickness: Tensor) -> Tensor:
    """Thinner or swollen all over; some plates with wide bare areas, and some with nothing left."""
    c, thinning = painting.canvas, painting.draw(painting.ranges.thinning)
    factor = thinning.factor + thinning.unevenness * c.noise(thinning, _UNEVENNESS_SIZE_MM)
    bare = (c.noise(thinning, thinning.bare_size_mm) - thinning.bare_threshold) * thinning.bare_steepness
    thickness = (thickness * factor.clamp_(0.4, 1.4)).sub_(thinning.loss_mm).relu_()
    for plate, luck in zip(thickness, thinning.rng.random(3), strict=True):
        if luck < thinning.wholly_bare_chance:
            plate.zero_()
        elif luck < thinning.wholly_bare_chance + thinning.partly_bare_chance:
            plate *= 1 - bare.clamp(0, 1)
    return thickness


def _distance_to_defects(painting: Painting, defects: Drawn) -> Tensor:
    """For each plate, along it, and negative inside a defect."""
    sparse = painting.canvas.sparse
    distance = torch.full((len(CARTILAGES), *sparse.grid.shape), _FAR_MM)
    low, high = np.array([torch.aminmax(axis) for axis in sparse.position]).T
    for plate, centre, radius in _discs(painting.knee, defects):
        reach = radius + _DISC_REACH_MM + defects.wall_mm
        if (centre > low - reach).all() and (centre < high + reach).all():
            along = _DISC_REACH_MM * _normal(painting.knee, plate, centre)
            distance[plate].clamp_(max=sparse.rod(centre - along, centre + along, radius))
    for plate_distance in distance if defects.patch_threshold else ():
        patches = sparse.noise(defects, defects.patch_size_mm)
        plate_distance.clamp_(max=(defects.patch_threshold - patches) * defects.patch_size_mm)
    distance += defects.raggedness_mm * sparse.noise(defects, _RAGGEDNESS_SIZE_MM)
    return painting.canvas.refined(distance)


def _discs(knee: Anatomy, defects: Drawn) -> list[tuple[int, np.ndarray, float]]:
    """Each one's plate, centre and radius."""
    discs, diameters = [], np.log(sorted([defects.least_diameter_mm, defects.greatest_diameter_mm]))
    for plate in defects.rng.choice(len(CARTILAGES), max(0, round(defects.discs)), p=_PLATE_SHARES).tolist():
        points = knee.points[CARTILAGES[plate]]
        if len(points):
            discs.append((plate, defects.rng.choice(points), np.exp(defects.rng.uniform(*diameters)) / 2))
    return discs


def _normal(knee: Anatomy, plate: int, point: np.ndarray) -> np.ndarray:
    ahead, behind = knee.coated_distance(plate, point + np.concatenate([np.eye(3), -np.eye(3)])).reshape(2, 3)
    slope = ahead - behind + 1e-6
    return slope / np.linalg.norm(slope)
