import json

import pytest

from tests import knees
from tests.helpers import TINY, as_arguments, hashes

ARMS = ["C0", "D1", "D2", "P1", "P2", "SegResNet"]
SETTINGS = {key: value for key, value in TINY.items() if key != "training.data"} | {
    "training.data.options.augmentation.RandomElasticDeformation": None,
    "SegResNet:grid.coarse_spacing_mm": [4, 4, 4],
    "SegResNet:training.localizer": {"patch": [16, 16, 16], "validation_samples": 1},
}


def test_one_command_trains_the_arms_alike_and_prints_the_table(zoo, tmp_path):
    data, folder = knees.nnunet(tmp_path / "data", 5, knees.OAI_UQ), tmp_path / "paper"
    command = ["compare", "--data", data, "--output", folder, *as_arguments(SETTINGS)]
    assert zoo(*command, "--arm", "P1")[0] == 0
    assert [arm for arm in ARMS if (folder / arm / "config.json").exists()] == ["P1"]
    status, out, _ = zoo(*command)
    assert status == 0 and [line.split()[0] for line in out.splitlines() if " mean " in line] == ARMS

    outcome = json.loads((folder / "test.json").read_text())
    assert [outcome["steps"][arm] for arm in ARMS[1:4]] == [outcome["steps"]["P2"]] * 3
    rival = json.loads((folder / "SegResNet" / "config.json").read_text())["pipeline"]["training"]
    assert rival["minutes"] == pytest.approx(outcome["minutes"]["P2"], abs=0.006)
    assert len({hashes(folder / arm)["localizer.safetensors"] for arm in ARMS[:5]}) == 1
    assert len({(folder / arm / "checkpoints" / "agents.pt").read_bytes() for arm in ARMS[1:5]}) == 3
    assert len({(folder / arm / "checkpoints" / "joint.pt").read_bytes() for arm in ARMS[1:5]}) == 4
    assert list(outcome["differences"]) == [arm for arm in ARMS if arm != "P2"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--set", "training.minutes=3"], "equal steps"),
        (["--set", "P3:training.seed=1"], "no arm is named 'P3'"),
        ([], "nobody in the test split"),
    ],
)
def test_a_comparison_that_cannot_end_is_refused_before_it_trains(zoo, tmp_path, more, cause):
    status, _, err = zoo(
        "compare", "--data", knees.nnunet(tmp_path / "data"), "--output", tmp_path / "o", *more
    )
    assert status and cause in err and not (tmp_path / "o").exists()
