"""Label maps as 3D Slicer saves them, wherever a label map is read."""

import numpy as np
import pytest

import zoo_core
from tests.helpers import write_slicer
from tests.knees import CARTILAGE, OAI_UQ, knee, renumbered, save
from zoo_core import Volume
from zoo_core.imaging import Box
from zoo_plugins.knee.data import KneeData

NAMES = ["Patellar cartilage", "Femoral cartilage", "Tibial Cartilage", "Femur", "Tibia", "Patella"]


def as_slicer_saves(path, labels, with_reference=True):
    """Cropped, with the bones in a second layer that overlaps the first, and with values of its own."""
    cartilage = renumbered(labels, patellar=1, femoral=2, tibial=3).voxels
    bones = renumbered(labels, femur=1, femoral=1, tibia=2, patella=3).voxels
    box = Box.around(labels.voxels != 0)
    segments = [(name, index // 3, 1 + index % 3) for index, name in enumerate(NAMES)]
    layers = np.stack([cartilage, bones])[box.slices]
    return write_slicer(path, layers, labels.grid.crop(box).affine, segments, with_reference and labels)


@pytest.mark.parametrize("scheme", [None, "knee"])
def test_it_measures_like_the_plain_map_whatever_its_values(tmp_path, scheme):
    labels = knee(spacing=(1.4, 1.0, 0.8))[1]
    plain = zoo_core.measure(renumbered(labels, **OAI_UQ), "oai-uq")
    saved = zoo_core.measure(as_slicer_saves(tmp_path / "a.seg.nrrd", labels), scheme)
    for region in plain.main_regions:
        for key in plain.quantities:
            assert saved.measurements[region][key] == pytest.approx(
                plain.measurements[region][key], rel=0.002
            )
    assert plain.measurements["tibial"]["denuded_percent"] is not None


@pytest.mark.parametrize("with_reference", [True, False])
def test_a_crop_is_no_cut_but_a_true_cut_stays_one(tmp_path, with_reference):
    labels = renumbered(knee()[1], **CARTILAGE)
    segments = [(name, 0, value) for name, value in CARTILAGE.items()]

    def femoral_volume(image):
        box = Box.around(image.voxels != 0)
        path, affine = tmp_path / "a.seg.nrrd", image.grid.crop(box).affine
        write_slicer(path, image.voxels[box.slices], affine, segments, with_reference and image)
        return zoo_core.measure(path).measurements["femoral"]["volume_mm3"]

    assert femoral_volume(labels) == pytest.approx(
        (labels.voxels == 1).sum() * labels.grid.voxel_mm3, rel=1e-3
    )
    if with_reference:
        assert femoral_volume(Volume(labels.voxels[: len(labels.voxels) // 2 + 5], labels.affine)) is None


def test_it_is_matched_by_name_and_scored_on_either_side(tmp_path):
    labels = knee()[1]
    save(tmp_path / "plain" / "case1.nii.gz", renumbered(labels, **CARTILAGE))
    as_slicer_saves(tmp_path / "slicer" / "case1.seg.nrrd", labels, with_reference=False)
    for folders in (("plain", "slicer"), ("slicer", "plain")):
        (case,) = zoo_core.evaluate(*(tmp_path / name for name in folders), "knee", "knee").cases
        assert {name: scores.dsc for name, scores in case.metrics.items()} == dict.fromkeys(
            [*CARTILAGE, "all"], 1
        )


def test_it_is_a_training_label_without_a_scheme(tmp_path):
    image, labels = knee()
    save(tmp_path / "a.nii", image), as_slicer_saves(tmp_path / "a.seg.nrrd", labels, with_reference=False)
    (tmp_path / "list.csv").write_text("image,labels\na.nii,a.seg.nrrd\n")
    ((item,), _) = KneeData().prepared(tmp_path / "list.csv")
    masks = item.masks(item.read()[1])
    assert np.array_equal(masks["femoral"], labels.voxels == 1) and np.array_equal(
        masks["femur"], labels.voxels == 4
    )


def test_unnamed_segments_go_by_the_scheme_and_an_unclear_name_is_refused(tmp_path):
    labels = renumbered(knee()[1], **CARTILAGE)

    def measure(names, scheme):
        segments = [(name, 0, value) for value, name in enumerate(names, start=1)]
        return zoo_core.measure(
            write_slicer(tmp_path / "a.seg.nrrd", labels.voxels, labels.affine, segments), scheme
        )

    unnamed = ["Segment_1", "Segment_2", "Segment_3"]
    assert measure(unnamed, "knee").measurements["patellar"]["volume_mm3"] > 0
    with pytest.raises(zoo_core.UsageError, match="does not say what its values mean"):
        measure(unnamed, None)
    with pytest.raises(zoo_core.InputError, match="segment 'stuff' is not understood"):
        measure(["femoral", "tibial", "stuff"], "knee")
