import json
import shutil
import time

import numpy as np
import pytest
from huggingface_hub import constants

import zoo_core
from tests import knees
from tests.helpers import TINY, config_of
from zoo_core.store.catalogue import resolve


@pytest.fixture
def published(hub):
    return zoo_core.push("collab-knee", "lab/knee")


def test_pulled_weights_give_the_same_labels_and_work_without_the_hub(hub, zoo, tmp_path, pipeline, phantom):
    status, entry, err = zoo("push", "collab-knee", "lab/knee")
    assert status == 0 and "which is private" in err and hub.private == {"lab/knee": True}
    assert set(hub.files("lab/knee")) == {"README.md", "config.json", *pipeline.hashes}
    assert b"Woo" in hub.files("lab/knee")["README.md"]
    assert zoo("pull", "hf://lab/knee", "--output", tmp_path / "copy")[0] == 0
    assert not [agent for _, agent in hub.requests if "torch" in agent or "agent/" in agent]

    hub.requests.clear()
    (tmp_path / "mine.yaml").write_text(entry)
    by_hand = shutil.copytree(tmp_path / "copy", tmp_path / "cluster", symlinks=True)
    with zoo_core.using_registry(tmp_path / "mine.yaml"):
        loaded = [zoo_core.load_pipeline(name) for name in ("hf://lab/knee", "knee", by_hand)]
    assert hub.requests == [] and [other.hashes for other in loaded] == [pipeline.hashes] * 3
    assert np.array_equal(*(one.segment(phantom[0]).labels.voxels for one in (pipeline, loaded[1])))


def test_a_branch_stays_where_it_was_until_it_is_pulled(hub, published, tiny_run):
    first = resolve("hf://lab/knee").folder
    zoo_core.push(tiny_run, "lab/knee")
    assert resolve("hf://lab/knee").folder == first
    assert zoo_core.pull("hf://lab/knee") == resolve("hf://lab/knee").folder != first
    assert resolve("hf://lab/knee").config == config_of(changes=TINY)
    assert resolve(published.address).folder == first


def test_a_pull_repairs_a_damaged_copy(published):
    folder = zoo_core.pull(published.address)
    (folder / "localizer.safetensors").write_bytes(b"")
    assert zoo_core.load_pipeline(zoo_core.pull(published.address))


@pytest.mark.parametrize(
    ("address", "fault", "cause"),
    [
        ("hf://lab/knee", "wrong bytes", "does not have the sha256"),
        ("hf://lab/knee", "cut", "the transfer failed"),
        ("hf://lab/knee", "offline", "HF_HUB_OFFLINE is set"),
        ("hf://lab/hip", None, "no such repository"),
        ("hf://lab/knee@v9", None, "no such revision"),
        ("hf://../knee", None, "is not of the form"),
    ],
)
def test_a_failed_pull_names_its_cause_and_keeps_nothing(
    hub, published, zoo, tmp_path, monkeypatch, address, fault, cause
):
    hub.fault = fault
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", fault == "offline")
    monkeypatch.setattr(time, "sleep", lambda _: None)
    status, out, err = zoo("pull", address)
    assert status and not out and cause in err.splitlines()[-1]
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    hub.fault = None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert zoo("pull", "hf://lab/knee")[0] == 0


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            lambda c: c["plugins"].update({"backbone:theirs": "their-net 2.0"}),
            "'theirs' of their-net 2.0, which is not installed",
        ),
        (lambda c: c["pipeline"].update(backbone="os:system"), "no backbone plugin is named 'os:system'"),
        (
            lambda c: c["pipeline"].update(backbone={"name": "timm", "options": {"encoder": "hf-hub:a/b"}}),
            "options.encoder",
        ),
        (lambda c: c["sha256"].update({"../x.safetensors": ""}), "is not that of a zoo pipeline"),
    ],
)
def test_a_pipeline_is_data_that_can_name_installed_plugins_alone(hub, published, zoo, edit, cause):
    config = json.loads(hub.files("lab/knee")["config.json"])
    edit(config)
    hub.commit("lab/knee", {"config.json": json.dumps(config).encode()})
    status, _, err = zoo("run", "--pipeline", "hf://lab/knee")
    assert status and cause in err


def test_an_entry_refuses_another_config_than_its_own(published, zoo, tmp_path):
    digest = published.entry.split("sha256: ")[1][:64]
    (tmp_path / "mine.yaml").write_text(published.entry.replace(digest, "f" * 64))
    assert (
        "config.json does not have the sha256" in zoo("pull", "knee", "--registry", tmp_path / "mine.yaml")[2]
    )


def test_nothing_becomes_public_unasked(hub, zoo):
    hub.private["lab/open"] = False
    status, _, err = zoo("push", "collab-knee", "lab/open")
    assert status == 2 and "add --public" in err and not hub.commits
    assert zoo("push", "collab-knee", "lab/new", "--public")[0] == 0 and not hub.private["lab/new"]


def test_no_path_and_no_name_of_a_case_is_uploaded(hub, tmp_path):
    data = knees.nnunet(tmp_path / "secret-study", 2)
    changes = {
        "training.localizer": TINY["training.localizer"],
        "training.data.options.subject_pattern": "knee_000",
    }
    zoo_core.train("coarse-knee", data, tmp_path / "run", changes)
    zoo_core.push(tmp_path / "run", "lab/knee")
    uploaded = b"".join(hub.files("lab/knee").values())
    assert b"secret-study" not in uploaded and b"knee_00" not in uploaded and b"Validation Dice" in uploaded
