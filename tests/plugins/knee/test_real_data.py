"""The bundled weights on the development scans, and on rendered images of the test people."""

import json
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import zoo_core
from tests import painted, public_data
from tests.benchmarks.figures import MAIN_REGIONS, findings, thickness
from tests.helpers import TINY, agreement, reordered
from zoo_core import Volume
from zoo_core.imaging.nifti import read_nifti, write_nifti

pytestmark = pytest.mark.real_data


@pytest.fixture(scope="module")
def dess(pipeline):
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume
    return volume, pipeline.segment(volume)


def test_the_main_job_on_the_dess_series(zoo, tmp_path):
    assert zoo("run", public_data.scan_path("dess"), "--output", tmp_path)[0] == 0
    (folder,) = tmp_path.glob("dicom-*")
    labels, reference = read_nifti(folder / "labels.nii.gz"), public_data.reference("dess")
    assert np.allclose(labels.affine, reference.affine, atol=1e-3)
    assert public_data.real_scores("dess", labels.voxels)[0] >= 0.81
    result = json.loads((folder / "result.json").read_text())
    assert (result["status"], result["side"]) == ("ok", "right")
    figures = result["measurements"]
    assert 2500 < figures["tibial"]["volume_mm3"] < 7000 and 1500 < figures["patellar"]["volume_mm3"] < 5000
    assert all(1.4 < figures[region]["mean_thickness_mm"] < 3.5 for region in MAIN_REGIONS)


def test_each_cartilage_of_the_dess_series_lies_on_its_bone_without_specks(dess):
    labels, bones = dess[1].labels, dess[1].context
    for label, most_pieces in ((1, 1), (2, 2), (3, 1)):
        pieces, count = ndimage.label(labels.voxels == label, np.ones((3, 3, 3)))
        assert count <= most_pieces
        near_bone = ndimage.maximum_filter(
            bones.voxels == label, np.ceil(12 / labels.grid.spacing).astype(int)
        )
        assert near_bone[pieces > 0].mean() > 0.99


def test_another_axis_order_gives_the_same_labels(dess, pipeline, tmp_path):
    write_nifti(tmp_path / "scan.nii", reordered(dess[0], "SLA"))
    labels = pipeline.segment(tmp_path / "scan.nii").labels
    assert agreement(labels.canonical().voxels, dess[1].labels.canonical().voxels) >= 0.99


def test_a_left_knee_is_labelled_like_a_right_one(dess, pipeline):
    mirrored = pipeline.segment(Volume(dess[0].voxels, np.diag([-1, 1, 1, 1]) @ dess[0].affine))
    assert agreement(mirrored.labels.voxels, dess[1].labels.voxels) > 0.9


@pytest.mark.parametrize("flip", [(1, -1, 1, 1), (1, 1, -1, 1)], ids=["back to front", "upside down"])
def test_a_header_with_a_flipped_axis_is_rejected(dess, pipeline, flip):
    scan = zoo_core.Scan(Volume(dess[0].voxels, np.diag(flip) @ dess[0].affine))
    assert "wrong axes" in pipeline.analyse(scan, pipeline.segment(scan)).rejection


def test_a_cartilage_erased_from_the_dess_series_reads_zero(dess, pipeline):
    volume, labels = dess[0], dess[1].labels.voxels
    erased = ndimage.maximum_filter(labels == 3, 3) & (labels != 1)
    marrow = np.median(volume.voxels[dess[1].context.voxels == 3])
    scan = zoo_core.Scan(Volume(np.where(erased, marrow, volume.voxels), volume.affine))
    patellar = pipeline.analyse(scan, pipeline.segment(scan)).measurements["patellar"]
    assert patellar["volume_mm3"] == 0 and patellar["denuded_percent"] > 90


@pytest.fixture(scope="module")
def painter(dess, pipeline):
    volume = dess[0].canonical()
    return painted.Painter(volume, *findings(pipeline, volume))


@pytest.fixture(scope="module")
def discs_seen(pipeline, painter):
    def seen(diameter_mm, **options):
        paintings = (painter.discs(diameter_mm, seed=seed, **options) for seed in range(3))
        return np.mean([painted.share_seen(pipeline, *painting) for painting in paintings])

    return cache(seen)


@pytest.fixture(scope="module")
def intact_bare_percent(pipeline, painter):
    return thickness(findings(pipeline, painter.volume)[1], "denuded_percent")


@pytest.mark.parametrize(
    ("diameter_mm", "options", "floor"), [(6, {}, 0.68), (18, {}, 0.5), (6, {"filling": painted.DARK}, 0.9)]
)
def test_defects_painted_into_the_dess_series_are_seen(discs_seen, diameter_mm, options, floor):
    assert discs_seen(diameter_mm, **options) > floor


def test_little_of_the_intact_dess_series_reads_bare(intact_bare_percent):
    assert (intact_bare_percent < [6, 9, 4, 15, 2]).all()


@pytest.mark.parametrize("degrees", [(25, 0, 0), (-25, 0, 0), (0, -25, 0), (0, 0, 25)])
def test_the_femoral_and_patellar_volumes_outlast_a_steep_turn(pipeline, painter, degrees):
    labels = pipeline.segment(painted.posed(painter.volume, degrees, painter.labels)).labels.voxels
    for label in (1, 3):
        assert (labels == label).sum() == pytest.approx((painter.labels == label).sum(), rel=0.05)


short_of_the_goal = pytest.mark.xfail(strict=True, reason="the bundled weights need more training")


@short_of_the_goal
@pytest.mark.parametrize(("diameter_mm", "goal"), [(6, 0.8), (18, 0.9)])
def test_nearly_all_of_a_fluid_filled_defect_is_seen(discs_seen, diameter_mm, goal):
    assert discs_seen(diameter_mm) >= goal


@short_of_the_goal
def test_no_plate_of_the_intact_dess_series_reads_over_five_percent_bare(intact_bare_percent):
    assert intact_bare_percent.max() <= 5


@short_of_the_goal
def test_erosion_of_the_surface_is_seen(pipeline, painter):
    assert painted.share_of_erosion_seen(pipeline, painter, "femoral", -1) >= 0.7


def test_other_sequences_are_not_rejected(pipeline, tmp_path):
    inputs = [public_data.scan_path("clinical-fatsat"), public_data.data_folder() / "scans" / "multi-echo"]
    clinical, echoes = zoo_core.run(pipeline, inputs, tmp_path)
    assert (clinical.status, echoes.status, echoes.acquisition["echo_time_ms"]) == ("ok", "ok", 6.312)
    labels = read_nifti(tmp_path / clinical.case / "labels.nii.gz").voxels
    assert (np.array(public_data.real_scores("clinical-fatsat", labels)) > [0.615, 0.69, 0.82]).all()


def test_rendered_images_of_the_test_people(pipeline):
    table = [values for _, values in public_data.rendered_scores(pipeline, "test")]
    assert len(table) == 9
    assert (np.mean(table, axis=0) > [0.89, 0.86, 0.915]).all()


def test_training_from_real_label_maps(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "a.nii.gz").symlink_to(
        public_data.data_folder().resolve() / "anatomy/oai/9031426_00m.nii.gz"
    )
    changes = {key: value for key, value in TINY.items() if key != "training.data"}
    assert zoo_core.train("collab-knee", tmp_path / "maps", tmp_path / "run", changes)
    card = (tmp_path / "run" / "README.md").read_text()
    assert "states no licence" in card and str(tmp_path) not in card
