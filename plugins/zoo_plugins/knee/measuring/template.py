"""The mean bones of a right knee, with where healthy cartilage lies on them; and fitting a knee to those."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from zoo_core.imaging import unit
from zoo_plugins.knee.measuring.alignment import Cloud, align
from zoo_plugins.knee.measuring.plates import Plate
from zoo_plugins.knee.tissues import CARTILAGES

FILE = Path(__file__).with_name("template.npz")
MIRROR = np.diag([-1.0, 1, 1, 1])
END_MM = {"femoral": 50.0, "tibial": 26.0, "patellar": 100.0}
"""How far from the joint the template holds each plate's bone."""
_STIFFNESS = 8.0
_SCALE_LIMITS = (0.75, 1.35)  # of the first guess at a bone's size
_SHAFT_SLACK = 1.3  # the multiple of END_MM of a bone that is fitted
# A plate without a labelled bone is fitted by its own shape, with these settings.
_LEAST_COVERED_VERTICES = 100
_LEAST_COVER = 0.25
_PLATE_CELL_MM = 2.5
_PLATE_STIFFNESS = 3 * _STIFFNESS
_CELL_MM = {"femoral": 4.0, "tibial": 3.5, "patellar": 2.5}


@dataclass(frozen=True)
class Bone:
    cloud: Cloud
    cover: np.ndarray
    """At each point, the share of healthy knees that have cartilage there."""
    ends: np.ndarray
    """The points at which the shaft is cut off."""


@dataclass(frozen=True)
class Fit:
    to_template: np.ndarray
    error_mm: float


@cache
def template() -> dict[str, Bone]:
    with np.load(FILE) as stored:
        tables = {name: stored[name].astype(float) for name in CARTILAGES}
    return {name: Bone(Cloud(t[:, :3], t[:, 3:6]), t[:, 6], t[:, 7] > 0) for name, t in tables.items()}


def knee_axes(plates: Mapping[str, Plate]) -> np.ndarray:
    """Estimate the rotation from the world to the knee's own axes.

    This needs all three bones; with fewer, the header's axes are kept.
    """
    turn = np.eye(4)
    if len(plates) == len(CARTILAGES) and all(plate.on_bone for plate in plates.values()):
        femur, tibia, patella = (plates[name].surface.vertices.mean(axis=0) for name in CARTILAGES)
        up = unit(femur - tibia)
        right = unit(np.cross(patella - femur, up))
        if abs(np.linalg.det(axes := np.array([right, np.cross(up, right), up]))) > 0.5:
            turn[:3, :3] = axes
    return turn


def joint_end(name: str, cloud: Cloud, depth_mm: float) -> np.ndarray:
    """Mark the points of a bone that lie within `depth_mm` of its end at the joint."""
    height = cloud.points[:, 2] * (-1 if name == "tibial" else 1)
    return height < np.percentile(height, 0.5) + depth_mm


def fit_plate(name: str, plate: Plate, axes: np.ndarray, bone: Bone) -> dict[str, Fit]:
    """Fit a plate to the template as a right knee and as a left one.

    If its bone is labelled, only the bone is fitted.
    """
    own, target, ends = Cloud(plate.surface.vertices, plate.normals), bone.cloud, bone.ends
    if not plate.on_bone:
        if plate.covered.sum() < _LEAST_COVERED_VERTICES:
            return {}
        usual = bone.cover > _LEAST_COVER
        own, target, ends = own.part(plate.covered), target.part(usual), ends[usual]
    own = own.moved(axes).thinned(_CELL_MM[name] if plate.on_bone else _PLATE_CELL_MM)
    low, high = _bounds(name, own, plate.on_bone)
    goal_low, goal_high = _bounds(name, target, plate.on_bone)
    if plate.on_bone:
        own = own.part(joint_end(name, own, _SHAFT_SLACK * END_MM[name]))
    scale = (
        float(np.clip((goal_high - goal_low)[0] / max((high - low)[0], 1), *_SCALE_LIMITS))
        if plate.on_bone
        else 1.0
    )
    start = np.diag([scale, scale, scale, 1])

    def fit(mirror: np.ndarray) -> Fit:
        start[:3, 3] = (goal_low + goal_high) / 2 - scale * mirror[:3, :3] @ (low + high) / 2
        affine, error = align(
            own.moved(mirror), target, start, _STIFFNESS if plate.on_bone else _PLATE_STIFFNESS, ends
        )
        return Fit(affine @ mirror @ axes, error)

    return {"right": fit(np.eye(4)), "left": fit(MIRROR)}


def _bounds(name: str, cloud: Cloud, on_bone: bool) -> np.ndarray:
    depth = {"femoral": 30.0, "tibial": 20.0}.get(name, np.inf) if on_bone else np.inf
    return np.percentile(cloud.points[joint_end(name, cloud, depth)], [1, 99], axis=0)
