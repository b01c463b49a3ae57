"""The Python API takes what its users hold, hands it back, and leaves their program as it found it."""

import logging
import subprocess
import sys

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
import torch
import torchio

import zoo_core
from tests import knees
from tests.helpers import TINY, VOLUME, agreement, assert_same, reordered, turned, write_dicom
from zoo_core import Scan, UsageError, Volume, WrongType

OBLIQUE = Volume(VOLUME.voxels.astype(np.float32), turned(reordered(VOLUME, "RAS").affine, (10, -20, 5)))
HELD = {
    "nibabel": nibabel.load,
    "SimpleITK": SimpleITK.ReadImage,
    "TorchIO": torchio.ScalarImage,
    "tensor": lambda path: (
        torchio.ScalarImage(path).data[None],
        torch.from_numpy(nibabel.load(path).affine),
    ),
}


@pytest.fixture(scope="module")
def segmentation(pipeline, phantom_file):
    return pipeline.segment(phantom_file)


@pytest.mark.parametrize("library", ["nibabel", "SimpleITK", "TorchIO"])
def test_a_volume_passes_to_and_from_each_library_in_its_place(library, tmp_path):
    OBLIQUE.save(tmp_path / "a.nii.gz")
    assert_same(Scan(Volume(HELD[library](tmp_path / "a.nii.gz"))), OBLIQUE)
    handed = getattr(OBLIQUE, f"to_{library.lower()}")()
    assert_same(Scan(Volume(handed)), OBLIQUE)


@pytest.mark.parametrize("name", ["a.nii", "A.NII.GZ", "a.nrrd", "a.mha"])
def test_a_saved_volume_reads_back(name, tmp_path):
    mask = Volume(OBLIQUE.voxels > 2000, OBLIQUE.affine)
    mask.save(tmp_path / name)
    assert_same(zoo_core.read_scan(tmp_path / name), mask)
    with pytest.raises(UsageError, match=r"choose from: \.nii"):
        mask.save(tmp_path / "a.png")


@pytest.mark.parametrize("kind", HELD)
def test_segment_and_analyse_take_what_users_hold(kind, pipeline, phantom_file, segmentation):
    held = HELD[kind](phantom_file)
    own = pipeline.segment(held)
    assert agreement(own.labels.voxels, segmentation.labels.voxels) > 0.99  # TorchIO rounds the affine
    volumes = [pipeline.analyse(s, own).measurements["tibial"]["volume_mm3"] for s in (held, phantom_file)]
    assert volumes[0] == volumes[1] > 0


def test_measure_takes_an_image_in_memory(tmp_path):
    labels = knees.renumbered(knees.knee()[1], **knees.OAI_UQ)
    from_file = zoo_core.measure(knees.save(tmp_path / "a.nii", labels), "oai-uq")
    assert zoo_core.measure(nibabel.load(tmp_path / "a.nii"), "oai-uq").measurements == from_file.measurements
    with pytest.raises(UsageError, match="do not say what their values mean"):
        zoo_core.measure(labels.to_simpleitk())
    (row,) = zoo_core.to_pandas(from_file).to_dict("records")
    assert row["tibial_volume_mm3"] == from_file.measurements["tibial"]["volume_mm3"] > 0


@pytest.mark.parametrize("wrong", [3, None, [1, 2], np.zeros((4, 4, 4)), torch.zeros(4, 4, 4)], ids=type)
def test_a_wrong_type_gets_a_list_of_the_right_ones(wrong, pipeline):
    for take in (pipeline.segment, zoo_core.measure, Volume):
        with pytest.raises(WrongType, match="nibabel, TorchIO or SimpleITK"):
            take(wrong)


def test_a_nifti_image_without_orientation_is_refused_in_memory_too():
    with pytest.raises(zoo_core.InputError, match="no orientation"):
        Volume(nibabel.Nifti1Image(VOLUME.voxels, None))


def test_probabilities_lie_on_the_inputs_grid(pipeline, phantom):
    segmentation = pipeline.segment(reordered(phantom[0], "PIL"))
    for name, mask in (
        ("tibial", segmentation.labels.voxels == 2),
        ("femur", segmentation.context.voxels == 1),
    ):
        found = segmentation.probability(name)
        assert np.array_equal(found.affine, segmentation.labels.affine)
        assert found.voxels[mask].mean() > 0.7 and found.voxels[~mask].mean() < 0.01


def test_the_table_of_an_output_folder_is_that_of_its_results(pipeline, phantom_file, tmp_path):
    results = zoo_core.run(pipeline, phantom_file, tmp_path, reports="none")
    assert zoo_core.to_pandas(results).equals(zoo_core.to_pandas(tmp_path))


def test_another_predictor_can_stand_for_the_networks(pipeline, phantom, segmentation):
    class Mirrored:
        """An ensemble of the networks and their mirror image."""

        fuse = staticmethod(pipeline.predictor.fuse)
        localize = staticmethod(pipeline.predictor.localize)

        def segment(self, agent, images):
            one = pipeline.predictor.segment
            return (one(agent, images) + one(agent, images.flip(2)).flip(2)) / 2

    ensemble = pipeline.with_predictor(Mirrored(), "mirrored")
    differing = ensemble.segment(phantom[0]).labels.voxels != segmentation.labels.voxels
    assert 0 < differing.sum() < 0.2 * np.count_nonzero(segmentation.labels.voxels)
    assert ensemble.hashes != pipeline.hashes and isinstance(pipeline.predictor, zoo_core.NetworkPredictor)


@pytest.mark.parametrize(
    "module", ["zoo_core", "zoo_core.datasets", "zoo_core.imaging", "zoo_core.interfaces"]
)
def test_dir_lists_the_api_and_all_of_it_imports(module):
    public = __import__(module, fromlist=["__all__"])
    assert dir(public) == sorted(public.__all__) and len(dir(public)) > 10
    assert not [name for name in dir(public) if isinstance(getattr(public, name), type(sys))]


def test_as_a_library_zoo_logs_and_prints_nothing(tmp_path, capfd, caplog):
    zoo_core.train("collab-knee", None, tmp_path / "quiet", TINY, ["localizer"])
    assert capfd.readouterr() == ("", "")
    with caplog.at_level(logging.INFO, "zoo_core"):
        zoo_core.train("collab-knee", None, tmp_path / "logged", TINY, ["localizer"])
    assert "cases to train on" in caplog.text


STATE = """
import os, sys, warnings, pydicom, scipy.ndimage, nibabel, huggingface_hub.errors, zoo_core
from huggingface_hub import constants
from zoo_core.imaging.dicom import series
def state(): return dict(os.environ), list(warnings.filters), constants.HF_HUB_DISABLE_TELEMETRY
before = state()
with zoo_core.using_registry(), zoo_core.talking_to_hub("nothing"):
    zoo_core.read_scan(sys.argv[1])
assert state() == before
print("read", file=sys.stderr)
pydicom.Dataset().SeriesDescription = "mine" * 99
"""


def test_zoo_holds_back_pydicoms_warnings_only_while_it_reads(tmp_path):
    with pydicom.config.disable_value_validation():
        write_dicom(tmp_path, VOLUME, SeriesDescription="Secret" * 20)
    done = subprocess.run([sys.executable, "-c", STATE, tmp_path], capture_output=True, text=True, check=True)
    assert done.stderr.startswith("read") and "UserWarning" in done.stderr
