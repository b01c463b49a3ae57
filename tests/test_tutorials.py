"""The tutorials work as they are printed: their files are written, and their code and commands are run."""

import ast
import json
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import as_arguments
from zoo_core import Volume
from zoo_core.registry import plugins

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
PUBLIC = {"zoo_core", "zoo_core.datasets", "zoo_core.imaging", "zoo_core.interfaces"}
ONE_STEP = {"steps": 1, "batch": 1, "replayed": 0, "patch": [32, 32, 32]}
SHORT_TRAINING = as_arguments({"training.localizer": ONE_STEP, "training.agents": ONE_STEP})


def blocks(page):
    """The language, the file's name if it has one, and the text of each fenced block."""
    return BLOCK.findall((DOCS / page).read_text("utf-8"))


def forget_plugins():
    plugins.installed.cache_clear()
    plugins.load.cache_clear()


def install(package, monkeypatch):
    """What `pip install -e` does, without building anything."""
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    record = package / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (record / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(package.resolve())
    forget_plugins()


@pytest.fixture
def follow(tmp_path, monkeypatch, zoo):
    """Follow a page in `tmp_path`; returns what each subcommand printed, and the variables of its Python."""

    def run(page):
        printed, variables = {}, {}
        for language, file, text in blocks(page):
            if file:
                Path(file).parent.mkdir(parents=True, exist_ok=True)
                Path(file).write_text(text, "utf-8")
            elif language == "python":
                exec(text, variables)
            elif language == "sh":
                for program, *arguments in map(shlex.split, text.splitlines()):
                    if program == "pip":
                        install(Path(arguments[-1]), monkeypatch)
                        continue
                    shortened = SHORT_TRAINING if arguments[0] == "train" else []
                    status, printed[arguments[0]], errors = zoo(*arguments, *shortened)
                    assert (program, status) == ("zoo", 0), errors
        return printed, variables

    monkeypatch.chdir(tmp_path)
    yield run
    forget_plugins()
    for module in ("signal_spread", "lab_knees"):
        sys.modules.pop(module, None)


@pytest.mark.parametrize("page", ["tutorial-analysis.md", "tutorial-dataset.md"])
def test_a_tutorial_imports_only_the_public_modules(page):
    imported = set()
    for text in (text for language, _, text in blocks(page) if language == "python"):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module)
            elif isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
    ours = {module for module in imported if module.startswith("zoo")}
    assert ours and ours <= PUBLIC


def test_the_analysis_adds_its_figure_to_those_of_the_knee(follow, phantom):
    phantom[0].save("knee.nii.gz")
    printed, variables = follow("tutorial-analysis.md")
    assert "The interquartile range" in printed["plugins"] and "signal spread" in printed["run"]
    (record,) = Path("zoo-results").glob("*/result.json")
    figures = json.loads(record.read_text())["measurements"]["femoral"]
    assert 0 < figures["signal_spread_percent"] < 100 and figures["volume_mm3"] > 0
    assert variables["findings"].measurements["femoral"] == pytest.approx(figures)
    assert "Signal spread, %" in record.with_name("report.html").read_text("utf-8")
    assert "femoral_signal_spread_percent" in Path("zoo-results", "cohort.csv").read_text("utf-8")


def test_the_data_set_is_trained_on_and_scored_against(follow, phantom):
    (image, truth), visit = phantom, Path("knees", "0042", "V00")
    labels = np.select([truth[name] for name in ("patellar", "femoral", "tibial")], [1, 2, 3])
    visit.mkdir(parents=True)
    image.save(visit / "image.nii.gz")
    Volume(labels.astype(np.uint8), image.affine).save(visit / "cartilage.nii.gz")
    printed, _ = follow("tutorial-dataset.md")
    assert "Our lab's knee scans" in Path("runs", "lab", "README.md").read_text("utf-8")
    assert all(name in printed["evaluate"] for name in ("femoral", "tibial", "patellar"))
