"""Cartilage that does not lie where its label says, as after a viewer has renumbered or merged the labels."""

import numpy as np
from scipy.spatial import cKDTree

from zoo_core.imaging import Mask
from zoo_plugins.knee.measuring.alignment import apply
from zoo_plugins.knee.measuring.knee import Knee
from zoo_plugins.knee.measuring.template import template
from zoo_plugins.knee.tissues import BONES, CARTILAGES

_POINTS = 1500
_MOST_ASTRAY = 0.08  # the share of a plate
_LEAST_ASTRAY_MM3 = 300.0
_ON_BONE_MM = 3.0
_OFF_BONE_MM = 9.0
_OFF_TEMPLATE_MM = 3.5
_MOST_OFF_TEMPLATE = 0.05
# Along a plate's longest and shortest axes. Only the femoral plate is deeply curved.
_LARGEST_MM = {"tibial": (np.inf, 24.0), "patellar": (60.0, 24.0)}
_ADVICE = "its label values may have been renumbered or merged"


def misplaced(knee: Knee) -> str | None:
    """The reason to refuse the labels, or None if each plate lies in its place."""
    surfaces = {name: plate.surface.vertices for name, plate in knee.plates.items() if plate.on_bone}
    bones = {
        name: cKDTree(points, balanced_tree=False, compact_nodes=False) for name, points in surfaces.items()
    }
    for name, bone in zip(CARTILAGES, BONES, strict=True):
        if not (mask := knee.structures.masks.get(name)):
            continue
        points = mask.points()
        points = points[:: 1 + len(points) // _POINTS]
        if name in bones:
            if _is_much(_off_bone(points, name, bones), mask):
                return f"its {name} cartilage does not lie on the {bone}: {_ADVICE}"
        elif _has_another_shape(points, name) or (name == "femoral" and _holds_tibial(points, knee)):
            return f"its {name} cartilage has not the shape of that plate: {_ADVICE}"
    return None


def _is_much(astray: np.ndarray, mask: Mask) -> bool:
    return bool(astray.mean() > max(_MOST_ASTRAY, _LEAST_ASTRAY_MM3 / mask.volume_mm3))


def _off_bone(points: np.ndarray, name: str, bones: dict[str, cKDTree]) -> np.ndarray:
    distances = {
        bone: tree.query(points, distance_upper_bound=_OFF_BONE_MM)[0] for bone, tree in bones.items()
    }
    own, nearest = distances[name], np.min(list(distances.values()), axis=0)
    return np.isinf(own) | ((own > _ON_BONE_MM) & (nearest < own / 2))


def _has_another_shape(points: np.ndarray, name: str) -> bool:
    if name not in _LARGEST_MM or len(points) < 3:
        return False
    centred = points - points.mean(axis=0)
    along_axes = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    longest, _, shortest = np.ptp(np.percentile(along_axes, (1, 99), axis=0), axis=0)
    return bool((np.array([longest, shortest]) > _LARGEST_MM[name]).any())


def _holds_tibial(femoral: np.ndarray, knee: Knee) -> bool:
    """Whether the tibial label is empty, and the femoral one reaches far from where a femur would be."""
    masks = knee.structures.masks
    if "tibial" not in masks or masks["tibial"] or "femoral" not in knee.fits:
        return False
    distances, _ = template()["femoral"].cloud.tree.query(apply(knee.fits["femoral"].to_template, femoral))
    return bool(np.mean(distances > _OFF_TEMPLATE_MM) > _MOST_OFF_TEMPLATE)
