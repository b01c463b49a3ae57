"""One knee at several visits, measured over the same subchondral area and the same regions each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo_core.imaging import Structures
from zoo_core.interfaces import Findings
from zoo_plugins.knee.contrast import FLUID_SIGNAL
from zoo_plugins.knee.measuring.alignment import Cloud, align, apply
from zoo_plugins.knee.measuring.figures import Division, divide, unmeasurable
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import Knee, model_knee, without_slivers

_NEAR_MM = 2.5
_AROUND_MM = 12.0  # the visits are registered by the bone within this distance of the plate
_LEAST_VERTICES = 500  # with no more than these around the plate, the whole surface is used
_CELL_MM = 2.0
_MOST_MISFIT_MM = 0.6
_MISFIT_CELL_MM = 4.0
_INSIDE_MM = 3.0  # from the edge of a field of view, where a bone's surface is cut off
_LONG_BONES = ("femoral", "tibial")
_OTHER_CONTRAST = 1.3  # the ratio between two visits' signals of fluid


def over_time(visits: Sequence[Structures]) -> list[Findings]:
    knees = [model_knee(visit) for visit in visits]
    divisions = [own_divisions(knee) for knee in knees]
    firsts = [next(other for other in knees if other.side == knee.side) for knee in knees]
    rejections = [_another_knee(knee, first) for knee, first in zip(knees, firsts, strict=True)]
    for side in {knee.side for knee in knees} - {None}:
        for name in {name for knee in knees for name in knee.fits}:
            same = [
                n
                for n, k in enumerate(knees)
                if k.side == side and name in k.fits and not unmeasurable(k, name) and not rejections[n]
            ]
            if len(same) > 1:
                common = _common(name, [knees[n] for n in same], [divisions[n][name] for n in same])
                for number, division in zip(same, common, strict=True):
                    divisions[number][name] = division
    found = []
    for knee, first, own, rejection in zip(knees, firsts, divisions, rejections, strict=True):
        findings = findings_of(knee, own, rejection=rejection)
        found.append(replace(findings, doubts=(*findings.doubts, *_other_contrast(knee, first))))
    return found


def _other_contrast(knee: Knee, first: Knee) -> list[str]:
    """A file of one volume does not name its sequence, but the contrast shows another."""
    now, before = (each.structures.image_quality.get(FLUID_SIGNAL) for each in (knee, first))
    if now and before and max(now / before, before / now) > _OTHER_CONTRAST:
        return [f"it seems to have another sequence: fluid is {now:g} times cartilage, and was {before:g}"]
    return []


def _another_knee(knee: Knee, first: Knee) -> str | None:
    misfit = None if knee is first or knee.side is None else misfit_mm(knee, first)
    if misfit is None or misfit <= _MOST_MISFIT_MM:
        return None
    return f"its bones lie {misfit:.2f} mm from the first visit's, so it seems to be another person's knee"


def misfit_mm(knee: Knee, first: Knee) -> float | None:
    """The median distance between two visits' bones once they are registered; None without bones.

    The shafts count too. They tell people apart, and disease does not reshape them.
    """
    medians = []
    for name in _LONG_BONES:
        if all(name in each.fits and each.plates[name].on_bone for each in (knee, first)):
            motion, fixed = _motion(name, knee, first), _cloud(first, name)
            moving = _cloud(knee, name).thinned(_MISFIT_CELL_MM)
            moving = moving.part(
                _in_view(moving.points, knee) & _in_view(apply(motion, moving.points), first)
            )
            if len(moving.points):
                points = apply(align(moving, fixed, motion, np.inf)[0], moving.points)
                nearest = fixed.part(fixed.tree.query(points)[1])
                medians.append(np.median(abs(((nearest.points - points) * nearest.normals).sum(axis=1))))
    return float(np.mean(medians)) if medians else None


def _in_view(points: np.ndarray, knee: Knee) -> np.ndarray:
    grid = knee.structures.grid
    indices, margin = grid.to_index(points), _INSIDE_MM / grid.spacing
    return ((indices > margin) & (indices < grid.shape - margin)).all(axis=1)


def _common(name: str, knees: Sequence[Knee], own: Sequence[Division]) -> list[Division]:
    """Divide one plate in the same way at every visit.

    Bone that is subchondral at one visit counts as subchondral at every visit, unless it is a sliver by
    which two outlines differ anyway. The regions are drawn on the first visit's bone.
    """
    motions = [np.eye(4), *(_motion(name, knee, knees[0]) for knee in knees[1:])]
    clouds = [_cloud(knee, name).moved(motion) for knee, motion in zip(knees, motions, strict=True)]

    def united(knee: Knee, cloud: Cloud, area: np.ndarray | None) -> np.ndarray | None:
        added = np.zeros(len(cloud.points), bool)
        for other, division in zip(clouds, own, strict=True):
            if division.subchondral is None or area is None:
                return None
            distance, nearest = other.tree.query(cloud.points, distance_upper_bound=_NEAR_MM)
            theirs = np.isfinite(distance) & np.append(division.subchondral, False)[nearest]
            added |= without_slivers(knee.plates[name].surface, theirs & ~area)
        return area | added

    areas = [
        united(k, cloud, division.subchondral) for k, cloud, division in zip(knees, clouds, own, strict=True)
    ]
    first = divide(knees[0], name, areas[0])
    regions = first.regions
    assert regions

    def moved(motion: np.ndarray, area: np.ndarray | None) -> Division:
        return replace(first, subchondral=area, regions=lambda points: regions(apply(motion, points)))

    return [moved(motion, area) for motion, area in zip(motions, areas, strict=True)]


def _cloud(knee: Knee, name: str) -> Cloud:
    return Cloud(knee.plates[name].surface.vertices, knee.plates[name].normals)


def _motion(name: str, knee: Knee, first: Knee) -> np.ndarray:
    """The rigid motion that lays a later visit's bone on the first's."""
    plate, cloud = knee.plates[name], _cloud(knee, name)
    around = plate.surface.grown(plate.covered, int(_AROUND_MM)) if plate.on_bone else plate.covered
    cloud = cloud.part(around if around.sum() > _LEAST_VERTICES else np.ones_like(around)).thinned(_CELL_MM)
    by_template = np.linalg.inv(first.fits[name].to_template) @ knee.fits[name].to_template
    left, _, right = np.linalg.svd(by_template[:3, :3])
    start, centre = np.eye(4), cloud.points.mean(axis=0)
    start[:3, :3] = left @ right
    start[:3, 3] = apply(by_template, centre) - start[:3, :3] @ centre
    return align(cloud, _cloud(first, name), start, np.inf)[0]
