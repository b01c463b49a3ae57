"""One knee at several visits, measured over the same subchondral area and the same regions each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoo_core.imaging import Structures
from zoo_core.interfaces import Findings
from zoo_plugins.knee.measuring.alignment import Cloud, align, apply
from zoo_plugins.knee.measuring.figures import Division, divide, unmeasurable
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import Knee, model_knee

_NEAR_MM = 2.5
_AROUND_MM = 12.0  # the visits are registered by the bone within this distance of the plate
_LEAST_VERTICES = 500  # with no more than these around the plate, the whole surface is used
_CELL_MM = 2.0


def over_time(visits: Sequence[Structures]) -> list[Findings]:
    knees = [model_knee(visit) for visit in visits]
    divisions = [own_divisions(knee) for knee in knees]
    for side in {knee.side for knee in knees} - {None}:
        for name in {name for knee in knees for name in knee.fits}:
            same = [
                n
                for n, k in enumerate(knees)
                if k.side == side and name in k.fits and not unmeasurable(k, name)
            ]
            if len(same) > 1:
                common = _common(name, [knees[n] for n in same], [divisions[n][name] for n in same])
                for number, division in zip(same, common, strict=True):
                    divisions[number][name] = division
    return [findings_of(knee, own) for knee, own in zip(knees, divisions, strict=True)]


def _common(name: str, knees: Sequence[Knee], own: Sequence[Division]) -> list[Division]:
    """Divide one plate in the same way at every visit.

    Bone that is subchondral at one visit counts as subchondral at every visit. The regions are drawn on the
    first visit's bone.
    """
    motions = [np.eye(4), *(_motion(name, knee, knees[0]) for knee in knees[1:])]
    clouds = [_cloud(knee, name).moved(motion) for knee, motion in zip(knees, motions, strict=True)]

    def united(cloud: Cloud) -> np.ndarray | None:
        area = np.zeros(len(cloud.points), bool)
        for other, division in zip(clouds, own, strict=True):
            if division.subchondral is None:
                return None
            distance, nearest = other.tree.query(cloud.points, distance_upper_bound=_NEAR_MM)
            area |= np.isfinite(distance) & np.append(division.subchondral, False)[nearest]
        return area

    areas = [united(cloud) for cloud in clouds]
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
