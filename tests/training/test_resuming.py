"""Runs that are stopped, killed, or spread over processes."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch

import zoo_core
from tests import knees
from tests.helpers import SMALL_GRID, TINY, as_arguments, hashes
from zoo_core import UsageError, ZooError
from zoo_core.training import loop, patches

EVERY_STEP = TINY | {"training.checkpoint_seconds": 0}

# Kills itself with half of the second checkpoint of the agents written.
KILLED_IN_A_SAVE = """
import os, signal, sys, torch
from zoo_core.cli import main

def save(state, file, whole=torch.save):
    whole(state, file)
    if file.name.endswith("agents.pt") and state["step"] == 2:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)

torch.save = save
main(sys.argv[1:])
"""

# Each process leaves the networks that it ends the joint stage with.
TEAM = """
import os, sys, torch
from zoo_core.cli import main
from zoo_core.training.joint import JointStage

def step(stage, now, plain=JointStage.step):
    losses = plain(stage, now)
    torch.save((stage.trained.state_dict(), stage.draw(0)[0].image), f"{sys.argv[1]}/{os.environ['RANK']}.pt")
    return losses

def export_weights(stage):
    torch.save(stage.trained.state_dict(), f"{sys.argv[1]}/end-{os.environ['RANK']}.pt")

JointStage.step, JointStage.export_weights = step, export_weights
sys.exit(main(sys.argv[2:]))
"""


def command(run, changes=EVERY_STEP):
    return ["train", "--output", str(run), "--device", "cpu", *as_arguments(changes)]


def steps_logged(run):
    logs = sorted((run / "logs").glob("*.csv"))
    return [
        [line.split(",")[:1] + line.split(",")[2:] for line in log.read_text().splitlines()] for log in logs
    ]


def test_a_run_broken_off_after_every_step_ends_with_the_same_weights_and_log(
    tiny_run, tmp_path, monkeypatch
):
    def save_and_stop(self, save=loop.Loop._save):
        save(self)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop.Loop, "_save", save_and_stop)
    for _ in range(4 * 3):
        with pytest.raises(KeyboardInterrupt):
            zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP, device="cpu")
    with pytest.raises(UsageError, match="has not finished"):
        zoo_core.load_pipeline(tmp_path)
    assert zoo_core.train("collab-knee", None, tmp_path, EVERY_STEP, device="cpu")
    assert hashes(tmp_path) == hashes(tiny_run) and steps_logged(tmp_path) == steps_logged(tiny_run)


def test_sigterm_then_sigkill_inside_a_save_and_the_same_command_resumes(tiny_run, tmp_path, zoo):
    with subprocess.Popen(
        [sys.executable, "-m", "zoo_core", *command(tmp_path)], stderr=subprocess.PIPE
    ) as process:
        while not (tmp_path / "checkpoints" / "localizer.pt").exists() and process.poll() is None:
            time.sleep(0.005)
        process.terminate()
        assert b"the same command resumes" in process.communicate()[1]
    assert process.returncode == 143

    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_SAVE, *command(tmp_path)], capture_output=True)
    assert killed.returncode == -signal.SIGKILL and list(tmp_path.glob("checkpoints/.partial*/agents.pt"))

    assert zoo(*command(tmp_path))[0] == 0
    assert hashes(tmp_path) == hashes(tiny_run) and not list(tmp_path.rglob(".partial*"))


def test_a_run_on_augmented_pairs_with_loaders_resumes_and_refuses_other_data(tmp_path, monkeypatch):
    data = knees.nnunet(tmp_path / "data", 2)
    changes = {
        "grid.coarse_spacing_mm": [4, 4, 4],
        "training.localizer": TINY["training.localizer"] | {"steps": 6},
    }

    def train(name):
        return zoo_core.train("coarse-knee", data, tmp_path / name, changes, device="cpu", workers=2)

    def step(self, sigterm, plain=loop.Loop._step):
        if self.state.step == 3:
            sigterm.set()
        return plain(self, sigterm)

    assert train("whole")
    with monkeypatch.context() as patch, pytest.raises(ZooError, match="stopped at step 4"):
        patch.setattr(loop.Loop, "_step", step)
        train("broken")
    label_file = data / "labelsTr" / "knee_000.nii.gz"
    original = label_file.read_bytes()
    knees.save(label_file, knees.renumbered(knees.knee(1)[1], femoral=1, tibial=3, patellar=2))
    with pytest.raises(UsageError, match="the data's fingerprint"):
        train("broken")
    label_file.write_bytes(original)
    assert train("broken") and hashes(tmp_path / "broken") == hashes(tmp_path / "whole")


@pytest.mark.skipif(sys.platform != "linux", reason="the fault reaches the loaders by forking")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "a loader died at step 0"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_dead_loader_stops_the_run_with_its_cause(tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(patches.Patches, "__call__", lambda *_: fault())
    with pytest.raises(ZooError, match=cause):
        zoo_core.train(
            "coarse-knee",
            None,
            tmp_path,
            SMALL_GRID | {"training.localizer.validation_samples": 0},
            workers=1,
        )


def test_two_processes_under_torchrun_see_other_samples_and_keep_equal_weights(tiny_run, tmp_path):
    (tmp_path / "group.py").write_text(TEAM)
    changes = TINY | {"training.joint.freeze_norms_after": 1, "training.joint.validation_samples": 0}
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
    ]
    ran = subprocess.run(
        [*torchrun, tmp_path / "group.py", tmp_path, *command(tmp_path / "run", changes)],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and ran.stdout.count("Training is finished") == 1, ran.stderr
    assert not torch.equal(*(torch.load(tmp_path / f"{rank}.pt")[1] for rank in (0, 1)))
    first, second = (torch.load(tmp_path / f"end-{rank}.pt") for rank in (0, 1))
    assert any(key.startswith("discriminator") for key in first)
    assert [key for key in first if not torch.equal(first[key], second[key])] == []
    assert not set(hashes(tmp_path / "run").values()) & set(hashes(tiny_run).values())
