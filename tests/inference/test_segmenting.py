"""The bundled weights on the small phantom, through the Python API."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import zoo_core
from tests.helpers import agreement, reordered, scores, turned
from zoo_core import InputError, Scan, Volume
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.resample import resample_to


@pytest.fixture(scope="module")
def labels(pipeline, phantom):
    return pipeline.segment(phantom[0]).labels.voxels


def findings(pipeline, volume):
    return pipeline.analyse(Scan(volume), pipeline.segment(volume))


def test_the_phantom_is_segmented(labels, phantom):
    assert min(scores(labels, phantom[1])) > 0.75


def test_axis_order_and_intensity_scale_do_not_matter(pipeline, phantom, labels):
    stored = reordered(Volume(phantom[0].voxels * 1000 - 200, turned(phantom[0].affine, (4, -6, 8))), "IPL")
    result = pipeline.segment(stored).labels
    assert result.voxels.shape == stored.voxels.shape and np.array_equal(result.affine, stored.affine)
    assert agreement(result.canonical().voxels, labels) > 0.99


def test_nan_voxels_a_blinding_one_and_a_rounded_affine_do_not_matter(pipeline, phantom, labels):
    voxels, spots = phantom[0].voxels.copy(), np.argwhere(labels == 1)[::997]
    voxels[tuple(spots[1:6].T)], voxels[tuple(spots[0])] = np.nan, 3e38
    result = pipeline.segment(Volume(voxels, turned(phantom[0].affine, (2, 3, -4)).round(4))).labels
    assert agreement(result.voxels, labels) > 0.99


def test_the_fast_path_gives_the_labels_of_plain_float32(phantom, labels):
    plain = zoo_core.load_pipeline(fast=False, device="cpu")
    assert agreement(plain.segment(phantom[0]).labels.voxels, labels) > 0.99


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_is_used_when_present(pipeline):
    assert pipeline.device.type == "cuda"


def test_slices_at_a_steep_angle_to_the_knee(pipeline, phantom):
    volume, truth = phantom
    grid = Grid.centred(
        (150, 190, 190), (0.9, 0.9, 0.9), turned(np.eye(4), (-40, 0, 0))[:3, :3] @ volume.grid.centre
    )
    grid = Grid(grid.shape, turned(grid.affine, (40, 0, 0)))

    def moved(values):
        return resample_to(torch.from_numpy(values).float(), volume.grid, grid).numpy()

    result = pipeline.segment(Volume(moved(volume.voxels), grid.affine)).labels.voxels
    assert min(scores(result, {name: moved(mask) > 0.5 for name, mask in truth.items()})) > 0.7


def test_a_cartilage_that_outgrows_its_roi_is_not_cut_off(phantom, labels):
    segmentation = zoo_core.load_pipeline(overrides={"agents.femoral.roi": [32, 64, 64]}).segment(phantom[0])
    assert segmentation.structures["femoral"].roi_enlarged
    assert agreement(segmentation.labels.voxels, labels) > 0.93


def test_a_cartilage_out_of_view_reads_null(pipeline, phantom):
    volume, truth = phantom
    view = Box((0, 0, 0), (*volume.voxels.shape[:2], Box.around(truth["patellar"]).start[2] - 6))
    figures = findings(pipeline, Volume(volume.voxels[view.slices], volume.affine)).measurements
    assert [(figures[name]["volume_mm3"], figures[name]["reason"]) for name in ("patellar", "femoral")] == [
        (None, "its place was not found in the field of view"),
        (None, "the field of view cuts it"),
    ]
    assert figures["tibial"]["volume_mm3"] > 2000


def test_a_cartilage_that_is_in_view_but_not_seen_reads_zero(phantom):
    blind = zoo_core.load_pipeline()
    blind.networks.agents["patellar"].head.predict.bias.data -= 1000
    blind.networks.localizer.head.predict.bias.data.view(7, -1)[3] -= 1000
    figures = findings(blind, phantom[0]).measurements["patellar"]
    assert (figures["volume_mm3"], figures["denuded_percent"]) == (0, 100)


def test_under_a_tenth_of_an_erased_cartilage_is_painted_back(pipeline, phantom, labels):
    volume, truth = phantom
    bare = np.where(ndimage.binary_dilation(truth["patellar"], iterations=3), 0.15, volume.voxels)
    figures = findings(pipeline, Volume(bare, volume.affine)).measurements
    assert figures["patellar"]["volume_mm3"] < 0.1 * (labels == 3).sum() * volume.grid.voxel_mm3
    assert figures["femoral"]["volume_mm3"] > 8000


@pytest.mark.parametrize(
    "spoil",
    [
        lambda voxels: np.random.default_rng(0).random(voxels.shape),
        lambda voxels: voxels.swapaxes(1, 2),
        lambda voxels: np.concatenate([voxels, voxels[::-1]]),
        lambda voxels: np.round(voxels * 4),
        lambda voxels: ndimage.zoom(voxels, 1.5, order=1),
    ],
    ids=["noise", "swapped axes", "two knees", "label map", "too large"],
)
def test_what_is_not_one_upright_knee_gets_no_figures(pipeline, phantom, spoil):
    result = findings(pipeline, Volume(spoil(phantom[0].voxels), phantom[0].affine))
    assert result.rejection
    assert {figures["volume_mm3"] for figures in result.measurements.values()} == {None}


@pytest.mark.parametrize(
    ("spacing", "value", "cause"), [(1, 0, "blank"), (0.001, 1, "field"), (1000, 1, "field")]
)
def test_impossible_images_are_refused(pipeline, spacing, value, cause):
    with pytest.raises(InputError, match=cause):
        pipeline.segment(Volume(np.arange(40**3).reshape(40, 40, 40) * value, np.diag([spacing] * 3 + [1])))
