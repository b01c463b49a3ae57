import json
import shutil
import subprocess
import sys
import time

import pytest
import torch

import zoo_core
from tests.helpers import TINY, as_arguments, config_of
from zoo_core import UsageError, ZooError
from zoo_core.training import loop, stages

EVERY_STEP = TINY | {"training.checkpoint_seconds": 0}


def hashes(run):
    return json.loads((run / "config.json").read_text())["sha256"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert zoo_core.train("collab-knee", None, run, EVERY_STEP, device="cpu")
    return run


def test_a_finished_run_is_a_pipeline(finished, phantom):
    pipeline = zoo_core.load_pipeline(finished)
    assert pipeline.config == config_of(changes=EVERY_STEP)
    assert pipeline.segment(phantom[0]).labels.voxels.shape == phantom[0].voxels.shape
    card = (finished / "README.md").read_text()
    assert "not a medical device" in card and "--set 'grid.spacing_mm=[2.8, 2.8, 2.8]'" in card


def test_a_run_broken_off_after_every_step_ends_with_the_same_weights(finished, tmp_path, monkeypatch):
    def save_and_stop(progress, save=loop.Progress._save):
        save(progress)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop.Progress, "_save", save_and_stop)
    for _ in range(4 * 3):
        with pytest.raises(KeyboardInterrupt):
            zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP, device="cpu")
    with pytest.raises(UsageError, match="has not finished"):
        zoo_core.load_pipeline(tmp_path)
    assert zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP, device="cpu")
    assert hashes(tmp_path) == hashes(finished)


def test_a_killed_process_is_resumed_by_the_same_command(finished, tmp_path, zoo):
    arguments = ["train", "--output", str(tmp_path), "--device", "cpu", *as_arguments(EVERY_STEP)]
    with subprocess.Popen(
        [sys.executable, "-m", "zoo_core", *arguments], stderr=subprocess.DEVNULL
    ) as process:
        while not (tmp_path / "checkpoints" / "shared.pt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "config.json").exists()
    assert zoo(*arguments)[0] == 0
    assert hashes(tmp_path) == hashes(finished)


def test_stages_run_apart_give_the_same_weights_and_keep_their_settings(finished, tmp_path):
    def train(*only, **changes):
        return zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP | changes, only, "cpu")

    with pytest.raises(UsageError, match="needs the shared stage"):
        train("agents")
    assert not train("shared")
    with pytest.raises(UsageError, match=r"training\.shared\.steps was 3 and is now 4"):
        train(**{"training.shared.steps": 4})
    assert train()
    assert hashes(tmp_path) == hashes(finished)


def test_nothing_is_overwritten(finished, tmp_path):
    with pytest.raises(UsageError, match="finished run with other settings"):
        zoo_core.train("collab-knee", None, finished, TINY | {"training.seed": 1})
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UsageError, match="neither empty nor a training run"):
        zoo_core.train("collab-knee", None, tmp_path, TINY)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(stages.LocalizerStage, "loss", lambda self, logits, *_: logits.sum() * torch.nan)
    with pytest.raises(ZooError, match="localizer stage is not finite at step 0"):
        zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP)
    assert not list(tmp_path.rglob("*.pt"))


def test_the_localizer_alone_learns_to_find_the_bones(tmp_path, phantom):
    stage = {"steps": 150, "patch": [32, 32, 32], "optimizer": {"lr": 0.01}, "freeze_norms_after": 1}
    changes = {
        "grid.coarse_spacing_mm": [4, 4, 4],
        "training.data": "knee-phantom",
        "training.localizer": stage,
    }
    zoo_core.train("coarse-knee", None, tmp_path, changes)
    bones = zoo_core.load_pipeline(tmp_path).segment(phantom[0]).context.voxels
    femur, tibia = (torch.from_numpy(bones == label).nonzero()[:, 2].float().mean() for label in (1, 2))
    joint_line = phantom[1]["tibial"].nonzero()[2].mean()
    assert femur > joint_line + 20 and tibia < joint_line - 10


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("localizer.safetensors", lambda data: data[:-1] + b"x", "is damaged"),
        (
            "config.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'),
            "format_version 2",
        ),
        ("config.json", lambda data: data.replace(b'"reduction": 2', b'"reduction": 1'), "does not fit"),
        (
            "config.json",
            lambda data: data.replace(b'"attention"', b'"theirs"'),
            "no skip plugin is named 'theirs'",
        ),
    ],
)
def test_a_pipeline_folder_loads_strictly(finished, tmp_path, file, edit, cause):
    folder = shutil.copytree(finished, tmp_path / "copy")
    (folder / file).write_bytes(edit((folder / file).read_bytes()))
    with pytest.raises(UsageError, match=cause):
        zoo_core.load_pipeline(folder)
