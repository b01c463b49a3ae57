import csv
import json
import shutil

import pytest
import torch

import zoo_core
from tests import knees
from tests.helpers import SMALL_GRID, TINY, as_arguments, config_of, hashes
from zoo_core import UsageError, ZooError
from zoo_core.evaluation.metrics import dice
from zoo_core.training import stages
from zoo_core.training.precision import learning_in

FROM_FILES = {key: value for key, value in TINY.items() if key != "training.data"}


def log(run, stage):
    with (run / "logs" / f"{stage}.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_finished_run_is_a_pipeline_with_a_card_a_log_and_curves(tiny_run, phantom):
    pipeline = zoo_core.load_pipeline(tiny_run)
    assert pipeline.config == config_of(changes=TINY)
    assert pipeline.segment(phantom[0]).labels.voxels.shape == phantom[0].voxels.shape
    card = (tiny_run / "README.md").read_text()
    assert "not a medical device" in card and "--set 'grid.spacing_mm=[2.8, 2.8, 2.8]'" in card
    rows = log(tiny_run, "joint")
    assert [row["step"] for row in rows] == ["0", "1", "2", "3"] and float(rows[-1]["loss_discriminator"]) > 0
    assert (tiny_run / "logs" / "joint.png").read_bytes().startswith(b"\x89PNG")


def test_stages_run_apart_give_the_same_weights_and_keep_their_settings(tiny_run, tmp_path):
    def train(*only, **changes):
        return zoo_core.train("collab-knee", None, tmp_path, TINY | changes, only, "cpu")

    with pytest.raises(UsageError, match="needs the shared stage"):
        train("agents")
    assert not train("shared")
    with pytest.raises(UsageError, match=r"training\.shared\.steps was 3 and is now 4"):
        train(**{"training.shared.steps": 4})
    assert train()
    assert hashes(tmp_path) == hashes(tiny_run)


def test_nothing_is_overwritten(tiny_run, tmp_path):
    with pytest.raises(UsageError, match=r"finished run with other settings \(training.seed was 0"):
        zoo_core.train("collab-knee", None, tiny_run, TINY | {"training.seed": 1})
    with pytest.raises(UsageError, match=r"finished run with other settings \(--data was None"):
        zoo_core.train("collab-knee", tmp_path, tiny_run, TINY)
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(UsageError, match="neither empty nor a training run"):
        zoo_core.train("collab-knee", None, tmp_path, TINY)


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(stages.LocalizerStage, "loss", lambda self, logits, *_: logits.sum() * torch.nan)
    with pytest.raises(ZooError, match="localizer stage is not finite at step 0"):
        zoo_core.train("collab-knee", None, tmp_path, TINY | {"training.checkpoint_seconds": 0})
    assert not list(tmp_path.rglob("*.pt"))


def test_the_weights_that_validate_best_are_kept(tmp_path, monkeypatch):
    scores, seen = iter([0.1, 0.3, 0.9, 0.5]), []

    def validate(stage):
        seen.append(stage.networks.localizer.head.predict.bias.detach().clone())
        return {"localizer": next(scores)}

    monkeypatch.setattr(stages.LocalizerStage, "validate", validate)
    changes = SMALL_GRID | {"training.localizer": TINY["training.localizer"], "training.validations": 3}
    zoo_core.train("coarse-knee", None, tmp_path, changes)
    kept = zoo_core.load_pipeline(tmp_path).networks.localizer.head.predict.bias
    assert [torch.equal(kept, bias) for bias in seen] == [False, False, True, False]
    assert "localizer 0.900" in (tmp_path / "README.md").read_text()


def test_a_time_budget_ends_every_stage_with_a_whole_pipeline(zoo, tmp_path):
    endless = {f"training.{stage}.steps": 10**6 for stage in ("localizer", "shared", "agents", "joint")}
    assert zoo("train", "--output", tmp_path, "--minutes", 0.02, *as_arguments(TINY | endless))[0] == 0
    assert float(log(tmp_path, "localizer")[-1]["seconds"]) >= 0.4  # its share of 1.2 s
    assert len(hashes(tmp_path)) == 4


def test_mixed_precision_reaches_the_networks_and_not_the_weights(tmp_path, monkeypatch):
    types, forward = set(), torch.nn.BatchNorm3d.forward
    monkeypatch.setattr(
        torch.nn.BatchNorm3d, "forward", lambda self, x: types.add(x.dtype) or forward(self, x)
    )
    zoo_core.train("collab-knee", None, tmp_path, TINY | {"training.precision": "bfloat16"}, ["shared"])
    weights = torch.load(tmp_path / "checkpoints" / "shared.pt")["networks"]
    assert types == {torch.bfloat16} and {w.dtype for w in weights.values()} == {torch.float32, torch.int64}


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_thin_input_gives_the_gradient_of_float32(depth):
    torch.manual_seed(0)
    layer, image = torch.nn.Conv3d(16, 16, 3, padding=1), torch.randn(2, 16, depth, 6, 6)

    def gradient(dtype):
        with learning_in(image.device, dtype):
            return torch.autograd.grad(layer(image).float().square().sum(), layer.weight)[0]

    exact = gradient(torch.float32)
    assert (gradient(torch.bfloat16) - exact).abs().max() < 0.03 * exact.abs().max()


def test_the_localizer_alone_learns_to_find_the_bones(tmp_path, phantom):
    stage = {"steps": 100, "patch": [32, 32, 32], "optimizer": {"lr": 0.01}, "validation_samples": 4}
    changes = {
        "grid.coarse_spacing_mm": [4, 4, 4],
        "training.data": "knee-phantom",
        "training.localizer": stage,
    }
    zoo_core.train("coarse-knee", None, tmp_path, changes | {"training.localizer.freeze_norms_after": 1})
    bones = zoo_core.load_pipeline(tmp_path).segment(phantom[0]).context.voxels
    femur, tibia = (torch.from_numpy(bones == label).nonzero()[:, 2].float().mean() for label in (1, 2))
    joint_line = phantom[1]["tibial"].nonzero()[2].mean()
    assert femur > joint_line + 20 and tibia < joint_line - 10


def test_from_scratch_only_what_is_labelled_is_built_and_rois_come_from_the_labels(zoo, tmp_path):
    data = knees.nnunet(tmp_path / "data", 2, {"femoral": 1, "tibial": 2})
    status, _, err = zoo(
        "train", "--data", data, "--output", tmp_path / "run", "--derive-rois", *as_arguments(FROM_FILES)
    )
    assert status == 0 and "no patellar, femur, tibia, patella" in err
    config = zoo_core.load_pipeline(tmp_path / "run").config
    assert config.structures == ("femoral", "tibial") and config.agents["tibial"].lies_on is None
    assert config.agents["tibial"].roi == (28, 16, 8)  # 70×36×4 mm and the margins, in whole strides
    zoo(
        "run",
        data / "imagesTr" / "knee_000_0000.nii.gz",
        "--pipeline",
        tmp_path / "run",
        "--output",
        tmp_path / "o",
    )
    (result,) = (tmp_path / "o").glob("*/result.json")
    assert json.loads(result.read_text())["status"] != "failed"


def test_rendered_samples_mixed_in_teach_what_the_pairs_lack(tmp_path):
    data = knees.nnunet(tmp_path / "data", 1, {"femoral": 1})
    knees.save(tmp_path / "maps" / "a.nii.gz", knees.renumbered(knees.knee()[1], **knees.OAI_UQ))
    zoo_core.train("collab-knee", data, tmp_path / "run", FROM_FILES, mix=tmp_path / "maps")
    assert len(zoo_core.load_pipeline(tmp_path / "run").config.structures) == 6
    card = (tmp_path / "run" / "README.md").read_text()
    assert "Real images" in card and "states no licence" in card and str(tmp_path) not in card


def test_fine_tuning_from_an_nnunet_folder_without_bones_or_patella(zoo, tmp_path, pipeline):
    def make(seed):
        return knees.knee(seed, (1.4, 1.0, 1.0))

    data, run = knees.nnunet(tmp_path / "data", 2, {"femoral": 1, "tibial": 2}, make=make), tmp_path / "run"
    short = {
        "training.localizer": {"steps": 15, "patch": [48, 48, 48]},
        "training.agents": {"steps": 2, "patch": [16, 48, 48]},
    }
    assert (
        zoo("train", "--from", "collab-knee", "--data", data, "--output", run, *as_arguments(short))[0] == 0
    )
    assert [name for name, digest in hashes(run).items() if digest == pipeline.hashes[name]] == [
        "agent-patellar.safetensors"
    ]
    assert "The data of collab-knee" in (run / "README.md").read_text()

    image, truth = make(1)
    before, after = (p.segment(image).context.voxels for p in (pipeline, zoo_core.load_pipeline(run)))
    for bone in (1, 2, 3):
        assert (
            dice(after == bone, truth.voxels == 3 + bone)
            > dice(before == bone, truth.voxels == 3 + bone) - 0.01
        )

    assert (
        zoo("run", data / "imagesTr" / "knee_000_0000.nii.gz", "--pipeline", run, "--output", tmp_path / "o")[
            0
        ]
        == 0
    )
    scores = json.loads(zoo("evaluate", tmp_path / "o", data, "--json")[1])
    assert (
        list(scores["summary"]) == ["femoral", "tibial", "all"]
        and scores["summary"]["all"]["dsc"]["mean"] > 0.7
    )


def test_a_new_backbone_can_keep_the_trained_localizer(tmp_path, pipeline):
    changes = {key: value for key, value in TINY.items() if not key.startswith("localizer")}
    zoo_core.train(None, None, tmp_path, changes | {"training.localizer.steps": 0}, start_from="collab-knee")
    assert [name for name, digest in hashes(tmp_path).items() if digest == pipeline.hashes[name]] == [
        "localizer.safetensors"
    ]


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
def test_a_pipeline_folder_loads_strictly(tiny_run, tmp_path, file, edit, cause):
    folder = shutil.copytree(tiny_run, tmp_path / "copy")
    (folder / file).write_bytes(edit((folder / file).read_bytes()))
    with pytest.raises(UsageError, match=cause):
        zoo_core.load_pipeline(folder)


def test_a_run_of_the_shared_stage_alone_goes_on_in_another_leg(tmp_path):
    shared_alone = TINY | {"training.agents.steps": 0, "training.joint.steps": 0}
    zoo_core.train("collab-knee", None, tmp_path / "first", shared_alone)
    barely = {"training.localizer.steps": 0, "training.shared.optimizer.lr": 1e-9, "training.seed": 1}
    barely |= {"training.shared.freeze_norms_after": 0}
    zoo_core.train(None, None, tmp_path / "second", shared_alone | barely, start_from=tmp_path / "first")
    assert len(log(tmp_path / "second", "shared")) == 4
    first, second = (
        zoo_core.load_pipeline(tmp_path / leg, fast=False).networks for leg in ("first", "second")
    )
    torch.testing.assert_close(second.state_dict(), first.state_dict(), atol=1e-5, rtol=0)
