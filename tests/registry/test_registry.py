import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo_core
from tests.helpers import config_of
from zoo_core import UsageError
from zoo_core.registry.entries import current
from zoo_core.registry.overrides import parse_overrides
from zoo_core.store.catalogue import resolve
from zoo_core.store.manifest import read_manifest

CORE = Path(zoo_core.__file__).parent


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "backbone=unet",
            "backbone: no backbone plugin is named 'unet'; choose from: .*attention-vnet, denseaspp",
        ),
        ("backbone.options.width=3", "backbone: unknown option 'width'; choose from: widths, convolutions"),
        (
            "backbone.options.activation=gelu",
            r"backbone: options\.activation: .*'prelu' or 'relu', not 'gelu'",
        ),
        ("backbone.options.widths=[4, 8]", "backbone: options: widths and convolutions"),
        ("training.joint.step=1", r"training\.joint: unknown key 'step'; choose from: steps, batch"),
        (
            "training.agents.optimizer.method=lion",
            r"training\.agents\.optimizer\.method: .*'adam', 'muon' or 'sgd'",
        ),
        (
            "agents.tibial.lies_on=shin",
            r"agents\.tibial\.lies_on: 'shin' is unknown; choose from: femur, tibia",
        ),
        ("agents.tibial.label=1", "two agents have the same label"),
        ("agents.tibial.roi=[8, 0, 8]", r"agents\.tibial\.roi\.1: .*greater than 0"),
        ("seed", "--set needs KEY=VALUE"),
    ],
)
def test_a_mistake_names_the_key_and_the_choices(zoo, setting, message):
    status, out, err = zoo("show", "collab-knee", "--set", setting)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert re.search(message, err)


@given(
    st.sampled_from(["backbone", "grid", "agents.tibial", "training.data.options", "skip.name", ""]),
    st.text(),
)
def test_any_setting_is_taken_or_refused_cleanly(key, value):
    try:
        config = config_of(changes=parse_overrides([f"{key}={value}"]))
    except UsageError as error:
        assert "--set" in str(error)
    else:
        assert config == type(config).model_validate(config.model_dump())


def test_another_plugin_drops_the_old_options_and_the_same_one_keeps_them():
    assert config_of(changes={"backbone.name": "denseaspp"}).backbone.options["stem_stride"] == [1, 1, 1]
    assert config_of(changes={"backbone.options.activation": "prelu"}).backbone.options["stem_stride"] == [
        1,
        2,
        2,
    ]
    assert (
        config_of(changes=parse_overrides(["training.joint.optimizer.lr=1e-5"])).training.joint.optimizer.lr
        == 1e-5
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "version: 1\npipelines: {a: {extends: b}}",
            r"pipelines\.a\.extends: no pipeline is named 'b'; choose from: collab-knee.*, a",
        ),
        ("version: 1\npipelines: {a: {extends: b}, b: {extends: a}}", "would extend itself"),
        ("version: 1\npipelines:\n  a: {}\n  a: {}", "'a' is repeated on line 4"),
        ("version: 1\npipelines: {a: {scheme: x}}", r"pipelines\.a: grid: Field required"),
        ("version: 2\npipelines: {}", "version: Input should be 1"),
        ("version: 1\npipelines: [", "line"),
    ],
)
def test_a_bad_registry_file_is_refused(tmp_path, text, message):
    (tmp_path / "registry.yaml").write_text(text)
    with pytest.raises(UsageError, match=message), zoo_core.using_registry(tmp_path / "registry.yaml"):
        current().entry("a")


def test_bundled_weights_have_their_entrys_settings_and_are_small():
    bundled = [listing for listing in map(resolve, current().names()) if listing.folder]
    assert "collab-knee" in [listing.name for listing in bundled]
    for listing in bundled:
        stored = read_manifest(listing.folder).pipeline
        assert stored.model_dump(exclude={"training"}) == listing.config.model_dump(exclude={"training"})
    assert bundled_bytes() <= 21.1e6


def bundled_bytes():
    folders = {listing.folder for listing in map(resolve, current().names()) if listing.folder}
    return sum(path.stat().st_size for folder in folders for path in folder.iterdir())


@pytest.mark.xfail(strict=True, reason="with compact-knee beside the default, the bundle has 21 MB")
def test_the_bundled_weights_fit_in_20_megabytes():
    assert bundled_bytes() <= 20e6


def test_listings(zoo):
    assert [row["name"] for row in json.loads(zoo("list", "--json")[1])] == current().names()
    assert (
        json.loads(zoo("show", "denseaspp-d2-knee", "--json")[1])["pipeline"]["backbone"]["options"][
            "variant"
        ]
        == "d2"
    )
    kinds = {row["kind"] for row in json.loads(zoo("plugins", "--json")[1]) if not row["error"]}
    assert kinds == {"localizer", "backbone", "skip", "fuser", "discriminator", "dataset", "analysis"}


def modules_after(code):
    script = f"import sys, zoo_core\nfrom zoo_core.cli import main\ntry: {code}\nfinally: print(*sys.modules)"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.parametrize("command", ["--help", "run --help", "list", "plugins", "show collab-knee"])
def test_help_and_listings_import_no_torch(command):
    assert "torch" not in modules_after(f"sys.exit(main({command.split()}))")


def test_inference_imports_nothing_from_training():
    assert "zoo_core.training" not in modules_after("zoo_core.load_pipeline(), zoo_core.run")


def test_the_core_knows_no_knee_and_no_plugin():
    named = [
        path.name
        for path in CORE.rglob("*.py")
        if re.search("zoo_plugins|femor|femur|tibia|patell", path.read_text())
    ]
    assert named == []
