"""What zoo 0.1.0 stored. `released/0.1.0.tar.xz` was written by commit a473aec, from its own phantom.

It holds a scan with its results, a finished and an unfinished run with the settings `TINY`, and a user's
registry file. The weights of that commit's `collab-knee` are those of `compact-knee`, byte for byte.
"""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

import zoo_core
from tests.helpers import TINY, agreement, hashes, reordered
from tests.knees import save
from tests.small_cases import cohort
from zoo_core import Volume
from zoo_core.imaging.nifti import read_nifti
from zoo_core.store.catalogue import resolve


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(resolve("compact-knee").folder, tmp_path / "weights")
    return tmp_path


@pytest.fixture
def case(stored):
    (folder,) = stored.glob("results/knee-*")
    return folder


@pytest.mark.parametrize("name", ["./weights", "our-knee", "compact-knee"])
def test_weights_give_the_labels_that_they_gave(stored, case, name, monkeypatch):
    monkeypatch.chdir(stored)
    with zoo_core.using_registry("registry.yaml"):
        pipeline = zoo_core.load_pipeline(name, device="cpu", fast=False)
    assert pipeline.hashes == json.loads((case / "result.json").read_text())["provenance"]["weights_sha256"]
    segmentation = pipeline.segment("knee.nii.gz")
    for volume, file in ((segmentation.labels, "labels.nii.gz"), (segmentation.context, "bones.nii.gz")):
        assert agreement(volume.voxels, read_nifti(case / file).voxels) > 0.9995


def test_a_result_measures_as_it_did(case):
    assert (
        zoo_core.measure(case).measurements == json.loads((case / "result.json").read_text())["measurements"]
    )


def test_an_entry_that_changes_the_widths_of_the_default_is_sound(stored):
    with zoo_core.using_registry(stored / "registry.yaml"):
        assert not [row for row in zoo_core.list_pipelines() if row["error"]]


def test_a_finished_run_loads_and_stays_finished(stored):
    before = hashes(stored / "finished")
    assert zoo_core.train("collab-knee", None, stored / "finished", TINY)
    assert zoo_core.load_pipeline(stored / "finished").hashes == before


def test_an_unfinished_run_resumes_with_the_same_command_and_its_own_settings(stored):
    checkpoint = stored / "unfinished" / "checkpoints" / "shared.pt"
    before = checkpoint.read_bytes()
    assert zoo_core.train("collab-knee", None, stored / "unfinished", TINY)
    assert checkpoint.read_bytes() == before
    resumed, finished = (zoo_core.load_pipeline(stored / run).config for run in ("unfinished", "finished"))
    assert resumed == finished


def test_a_corrected_result_is_taken_over_in_another_folder(stored, case, pipeline, monkeypatch):
    labels = read_nifti(case / "labels.nii.gz")
    corrected = save(
        case / "labels.nii.gz", Volume(labels.voxels * (labels.voxels != 3), labels.affine)
    ).read_bytes()
    monkeypatch.chdir(stored)
    os.utime("knee.nii.gz", (1, 1))
    for _ in range(2):
        (result,) = zoo_core.run(pipeline, "knee.nii.gz", "results")
        assert [(row["case"], row["corrected"]) for row in cohort(stored / "results")] == [(case.name, "yes")]
        assert result.measurements["patellar"]["volume_mm3"] == 0
    assert (case / "labels.nii.gz").read_bytes() == corrected


def test_a_result_that_was_only_saved_again_is_no_correction(stored, case, pipeline, monkeypatch):
    save(case / "labels.nii.gz", reordered(read_nifti(case / "labels.nii.gz"), "PIL"))
    assert zoo_core.measure(case).corrected_sha256 is None
    monkeypatch.chdir(stored)
    (result,) = zoo_core.run(pipeline, "knee.nii.gz", "results", reports="none")
    assert (result.case, result.status, result.reused) == (case.name, "ok", False)


def test_a_result_is_compared_with_a_new_one_under_a_doubt(stored, case, pipeline):
    (new,) = zoo_core.run(pipeline, stored / "knee.nii.gz", stored / "new", reports="none")
    (stored / "visits.csv").write_text(f"case,subject,visit\n{case},1,0\nnew/{new.case},1,12\n")
    assert "different weights" in next(zoo_core.change(stored / "visits.csv"))["doubts"]
