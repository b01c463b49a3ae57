"""`zoo new` and `zoo check`, and the checks tried on plugins that are broken on purpose."""

import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import zoo_core
from tests.helpers import TINY, as_arguments
from zoo_core import UsageError, checks_for
from zoo_core.authoring import NETWORK_KINDS
from zoo_core.imaging.nifti import read_nifti
from zoo_core.interfaces.networks import BackbonePlugin, Task
from zoo_plugins import networks
from zoo_plugins.networks.fusion import RoiFusion

SMALL = {"widths": (4, 6, 8), "convolutions": (1, 1, 1), "stem_stride": (1, 2, 2)}


def failures(plugin):
    found = set()
    for check in checks_for(plugin):
        try:
            check()
        except (AssertionError, RuntimeError, TypeError):
            found.add(check.name)
    return found


@pytest.mark.parametrize(
    "plugin",
    [
        networks.VNetLocalizer(**SMALL),
        networks.SegResNet(blocks_down=(1, 1)),
        networks.AttentionVNet(**SMALL),
        networks.DenseASPP(variant="d1", **SMALL),
        networks.DenseASPP(variant="d2", **SMALL),
        networks.Timm(encoder="test_resnet", width=4),
        networks.AttentionSkip(),
        networks.RoiFuser(),
        networks.ResidualDiscriminator(**SMALL),
    ],
    ids=lambda plugin: type(plugin).__name__,
)
def test_our_own_plugins_keep_their_contracts(plugin):
    assert [remark for check in checks_for(plugin) if (remark := check())] == []


@pytest.mark.parametrize("kind", NETWORK_KINDS)
def test_each_template_keeps_its_contract(kind, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(zoo_core.new_plugin(kind, f"new-{kind}", tmp_path) / "src")
    plugin = getattr(importlib.import_module(f"new_{kind}"), f"New{kind.title() * 2}")()
    assert [remark for check in checks_for(plugin) if (remark := check())] == []


@pytest.mark.parametrize("name", ["timm", "json", "numpy", "My Net", "../up"])
def test_a_name_that_would_do_harm_is_refused(name, tmp_path):
    with pytest.raises(UsageError, match="name"):
        zoo_core.new_plugin("backbone", name, tmp_path)
    assert not any(tmp_path.iterdir())


class Faulty(nn.Module):
    def __init__(self, outputs, fault):
        super().__init__()
        self.layer, self.fault, self.unsaved = nn.Conv3d(1, outputs, 3, padding=1), fault, torch.rand(())
        self.spare = nn.Linear(1, 1) if fault == "unused" else None

    def forward(self, image):
        logits = self.layer(image)
        return {
            "unused": lambda: logits,
            "halves": lambda: logits[:, :, : logits.shape[2] // 2 * 2],
            "channels": lambda: logits[:, :1],
            "detached": logits.detach,
            "dropout": lambda: nn.functional.dropout(logits),
            "batch": lambda: logits - logits.mean(dim=0),
            "unsaved": lambda: logits + self.unsaved,
            "precision": lambda: (logits + 1000) - 1000,
            "reversed": lambda: logits.flip(1),
        }[self.fault]()


class Broken(BackbonePlugin):
    interface_version = 1
    fault: str

    def build(self, task, skip):
        return Faulty(task.out_channels, self.fault)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("channels", "shapes"),
        ("halves", "odd sizes"),
        ("unused", "gradients"),
        ("detached", "gradients"),
        ("dropout", "determinism"),
        ("batch", "determinism"),
        ("unsaved", "save and load"),
        ("precision", "bfloat16"),
        ("reversed", "shared start"),
    ],
)
def test_a_broken_backbone_fails_the_check_for_its_fault(fault, check):
    found = failures(Broken(fault=fault))
    assert check in found and ("shapes" in found) == (fault == "channels")


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (lambda fused: fused * 1.1, "distribution"),
        (lambda fused: fused.flip(2), "boxes"),
        (torch.detach, "gradients"),
    ],
)
def test_a_broken_fuser_fails_the_check_for_its_fault(spoil, check):
    class Spoilt(networks.RoiFuser):
        def build(self, agents):
            network = RoiFusion()
            network.register_forward_hook(lambda _, __, fused: spoil(fused))
            return network

    assert check in failures(Spoilt())


def test_a_skip_that_misstates_its_channels_fails_and_a_backbone_may_say_why_it_declines():
    class Boastful(networks.ConcatSkip):
        def out_channels(self, encoder_channels, decoder_channels):
            return encoder_channels

    class Choosy(networks.AttentionVNet):
        def build(self, task, skip):
            if type(skip) is networks.ConcatSkip:
                raise UsageError("it needs a gate")
            return super().build(task, skip)

    assert {"shapes", "in the backbone attention-vnet"} <= failures(Boastful())
    remarks = {check.name: check() for check in checks_for(Choosy(**SMALL)) if "skip" in check.name}
    assert remarks == {"with the skip attention": None, "with the skip concat": "declined: it needs a gate"}


def test_the_cost_of_a_plugin_that_can_be_worked_out_by_hand(zoo):
    cost = json.loads(zoo("check", "skip:concat", "--roi", 50, 50, 100, "--json")[1])["cost"]
    assert (cost["parameters"], cost["peak_megabytes"]) == (0, 16 * 4 * 50 * 50 * 100 / 1e6)


@pytest.mark.parametrize("encoder", ["test_vit", "test_convnext", "test_efficientnet", "test_mambaout"])
@pytest.mark.parametrize("axis", [0, 2])
def test_any_timm_encoder_gets_back_to_full_resolution(encoder, axis):
    network = networks.Timm(encoder=encoder, width=4).build(
        Task(1, 2, (1, 1, 1), axis), networks.AttentionSkip()
    )
    image = torch.rand(1, 1, 3, 165, 3)
    logits = network(image)
    logits.sum().backward()
    assert logits.shape == (1, 2, 3, 165, 3)
    assert [name for name, p in network.named_parameters() if p.requires_grad and p.grad is None] == []


@pytest.mark.hub
def test_the_real_pretrained_encoder_is_fetched_for_training_alone():
    import timm

    def first_kernel(untrained):
        task = Task(1, 1, (1, 1, 1), 0, untrained)
        return networks.Timm().build(task, networks.ConcatSkip()).encoder.model.conv1.weight

    fetched = first_kernel(untrained=True)
    assert torch.equal(fetched, timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight)
    assert not torch.equal(fetched, first_kernel(untrained=False))


def test_new_install_check_train_push_pull_run(hub, tmp_path, phantom_file):
    """The tutorial of docs/plugins.md, in processes of its own."""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def python(*arguments):
        ran = subprocess.run(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    python("zoo_core", "new", "backbone", "my-net")
    python("pip", "install", "--no-index", "--no-build-isolation", "--target", "site", "./my-net")
    assert "A U-Net with one down-sampling" in python("zoo_core", "plugins")
    assert " passed" in python("pytest", "my-net")
    assert "parameters. One ROI of 16×16×16" in python("zoo_core", "check", "my-net", "--roi", 16, 16, 16)

    short = {"steps": 150, "patch": [16, 16, 16], "optimizer": {"lr": 0.02}, "validation_samples": 0}
    changes = {"training.data": "knee-phantom", "grid.spacing_mm": [1.4, 1.4, 1.4], "training.shared": short}
    changes |= {key: value for key, value in TINY.items() if key.endswith("roi")}
    changes |= {f"training.{stage}.steps": 0 for stage in ("localizer", "agents", "joint")}
    python(
        "zoo_core",
        "train",
        "--from",
        "collab-knee",
        "--output",
        "run",
        "--set",
        "backbone=my-net",
        *as_arguments(changes),
    )
    (tmp_path / "mine.yaml").write_text(python("zoo_core", "push", "run", "lab/my-knee"))
    python("zoo_core", "pull", "my-knee", "--registry", "mine.yaml")

    environment["HF_HUB_OFFLINE"] = "1"
    for name, pipeline in (("local", "run"), ("pulled", "my-knee")):
        python(
            "zoo_core",
            "run",
            phantom_file,
            "--pipeline",
            pipeline,
            "--registry",
            "mine.yaml",
            "--output",
            name,
            "--set",
            "analysis=null",
        )
    local, pulled = (
        read_nifti(next(tmp_path.glob(f"{n}/*/labels.nii.gz"))).voxels for n in ("local", "pulled")
    )
    assert np.array_equal(local, pulled) and np.count_nonzero(local) > 1000
    with pytest.raises(UsageError, match=r"needs the backbone plugin 'my-net' of my-net 0\.1\.0"):
        zoo_core.load_pipeline(tmp_path / "run")
