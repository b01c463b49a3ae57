"""Makes `template.npz`. Run it as a module, with a folder of label maps of right knees."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo_core.imaging import Volume, masks_of, unit
from zoo_plugins.knee.data import KneeData
from zoo_plugins.knee.measuring.alignment import Cloud
from zoo_plugins.knee.measuring.plates import Plate, find_plate
from zoo_plugins.knee.measuring.template import END_MM, FILE, Bone, fit_plate, joint_end, knee_axes
from zoo_plugins.knee.tissues import BONES, CARTILAGES

_CELL_MM = 1.4
_ROUNDS = 3
_CUT_END_MM = 2  # how much of the shaft's end is marked as cut off
_USUALLY_COVERED = 0.6  # the share of knees with cartilage at a point
_SMOOTHING_POINTS = 5


def training_knees(folder: Path) -> list[dict[str, Plate]]:
    """The first visit of each person in the train split."""
    items, _ = KneeData(scheme="oai-uq").prepared(folder)
    ordered = sorted(
        (item for item in items if item.split == "train"), key=lambda item: item.name, reverse=True
    )
    knees = []
    for item in {item.person: item for item in ordered}.values():
        assert item.scheme
        labels = item.read()[1]
        masks = masks_of(Volume(item.scheme.numbered(labels.voxels), labels.affine), item.scheme.numbers)
        plates = (
            (name, find_plate(name, masks[name], masks[b])) for name, b in zip(CARTILAGES, BONES, strict=True)
        )
        knees.append({name: plate for name, plate in plates if plate})
    return knees


def _as_bone(name: str, cloud: Cloud) -> Bone:
    cloud = cloud.part(joint_end(name, cloud, END_MM[name])).thinned(_CELL_MM)
    cloud = Cloud(cloud.points - cloud.points.mean(axis=0), cloud.normals)
    return Bone(cloud, np.zeros(len(cloud.points)), ~joint_end(name, cloud, END_MM[name] - _CUT_END_MM))


def learn(name: str, knees: Sequence[dict[str, Plate]]) -> Bone:
    """Start from one bone; fit all to it, move it to their mean shape, size and pose, and repeat."""
    plates = [knee[name] for knee in knees]
    bone = _as_bone(name, Cloud(plates[0].surface.vertices, plates[0].normals))
    for round_ in range(_ROUNDS + 1):
        fits = [fit_plate(name, knee[name], knee_axes(knee), bone)["right"] for knee in knees]
        affines = [fit.to_template for fit in fits]
        clouds = [Cloud(p.surface.vertices, p.normals).moved(a) for p, a in zip(plates, affines, strict=True)]
        nearest = [cloud.tree.query(bone.cloud.points)[1] for cloud in clouds]
        if round_ < _ROUNDS:
            matched = [cloud.part(index) for cloud, index in zip(clouds, nearest, strict=True)]
            mean = Cloud(
                np.mean([m.points for m in matched], axis=0), unit(np.sum([m.normals for m in matched], 0))
            )
            mean = mean.moved(np.mean([np.linalg.inv(affine) for affine in affines], axis=0))
            bone = Bone(Cloud(mean.points - mean.points.mean(axis=0), mean.normals), bone.cover, bone.ends)
    covers = np.array([plate.covered[index] for plate, index in zip(plates, nearest, strict=True)])
    # The healthier half of the knees are those that cover most of the area that knees usually cover.
    healthier = np.argsort(covers[:, covers.mean(axis=0) > _USUALLY_COVERED].mean(axis=1))[len(covers) // 2 :]
    around = bone.cloud.tree.query(bone.cloud.points, _SMOOTHING_POINTS)[1]
    return Bone(bone.cloud, covers[healthier].mean(axis=0)[around].mean(axis=1), bone.ends)


def main(folder: Path) -> None:
    knees = training_knees(folder)
    bones = {name: learn(name, knees) for name in CARTILAGES}
    tables = {
        n: np.column_stack([b.cloud.points, b.cloud.normals, b.cover, b.ends]) for n, b in bones.items()
    }
    np.savez_compressed(
        FILE, allow_pickle=False, **{name: t.astype(np.float16) for name, t in tables.items()}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
