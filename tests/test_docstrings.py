"""Every public name is documented, and every example in a docstring of the core runs as it is written."""

import ast
import doctest
import importlib
import inspect
import json
import pkgutil
import re
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import zoo_core
from tests import knees
from tests.helpers import write_dicom
from zoo_core import Volume
from zoo_core.inference.networks import Networks
from zoo_core.registry.config import PipelineConfig
from zoo_core.store.weights import save_pipeline

CORE = Path(zoo_core.__file__).parent
PUBLIC_MODULES = ("zoo_core", "zoo_core.datasets", "zoo_core.imaging", "zoo_core.interfaces")
PUBLIC = {
    name: getattr(module, name)
    for module in map(importlib.import_module, PUBLIC_MODULES)
    for name in module.__all__
}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
CONSTANTS = sorted(PUBLIC.keys() - FUNCTIONS.keys() - CLASSES.keys())
NEED_THE_HUB = ("Published", "pull", "push", "talking_to_hub")

BLOBS = {
    "description": "A toy localizer that finds one blob",
    "scheme": "blobs",
    "grid": {"spacing_mm": [2, 2, 2], "coarse_spacing_mm": [2, 2, 2]},
    "agents": {"blob": {"label": 1, "roi": [8, 8, 8]}},
    "localizer": {"name": "vnet", "options": {"widths": [2, 2], "convolutions": [1, 1]}},
    "training": {"data": "pairs", "validations": 1, "localizer": {"steps": 2, "validation_samples": 1}},
}
AGENTS = {
    "backbone": {"name": "attention-vnet", "options": {"widths": [2, 2], "convolutions": [1, 1]}},
    "skip": "attention",
    "fuser": "roi",
}
REGISTRY = {
    "version": 1,
    "pipelines": {
        "blobs": BLOBS,
        "wide-blobs": {"extends": "blobs", "localizer": {"options": {"widths": [4, 4]}}},
    },
    "comparisons": {"widths": {"arms": {"narrow": "blobs", "wide": "wide-blobs"}, "baseline": "narrow"}},
}


def examples():
    names = [found.name for found in pkgutil.walk_packages([str(CORE)], "zoo_core.")]
    modules = [importlib.import_module(name) for name in names if name != "zoo_core.__main__"]
    # With empty globals, an example must import all that it uses.
    found = (test for module in modules for test in doctest.DocTestFinder().find(module, globs={}))
    return {test.name: test for test in found if test.examples}


EXAMPLES = examples()


def blob(seed=0):
    """An image of 16×16×16 voxels of 2 mm with a bright cube of 4×4×4 voxels, and that cube's label map."""
    labels = np.zeros((16, 16, 16), np.uint8)
    labels[6:10, 6:10, 6:10] = 1
    image = np.random.default_rng(seed).integers(0, 100, labels.shape) + 500.0 * labels
    affine = np.diag([2.0, 2, 2, 1])
    return Volume(image.astype(np.uint16), affine), Volume(labels, affine)


def write_labelled_data(folder):
    rows = ["image,labels,subject,split,scheme"]
    for number, split in enumerate(["train", "train", "val", "test"], start=1):
        image, labels = blob(number)
        image.save(folder / f"data/images/case{number}.nii.gz")
        labels.save(folder / f"data/labels/case{number}.nii.gz")
        rows.append(f"images/case{number}.nii.gz,labels/case{number}.nii.gz,person{number},{split},blob=1")
    (folder / "data/manifest.csv").write_text("\n".join(rows))
    image.save(folder / "Dataset001_Blobs/imagesTr/case1_0000.nii.gz")
    labels.save(folder / "Dataset001_Blobs/labelsTr/case1.nii.gz")
    description = {"labels": {"background": 0, "Blob": 1}}
    (folder / "Dataset001_Blobs/dataset.json").write_text(json.dumps(description))


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """The files that the examples open. The docstring of `zoo_core` lists them for readers."""
    folder = tmp_path_factory.mktemp("examples")
    image, labels = blob()
    image.save(folder / "scan.nii.gz")
    labels.save(folder / "labels.nii.gz")
    write_dicom(folder / "dicom", Volume(image.voxels[:, :, :5], np.diag([1.0, 1, 3, 1])), EchoTime=5)
    write_labelled_data(folder)
    (folder / "my-registry.yaml").write_text(yaml.safe_dump(REGISTRY))

    config = PipelineConfig.model_validate(BLOBS | AGENTS)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_pipeline(folder / "my-run", "blobs", config, Networks(config).components(), "")

    knees.renumbered(knees.knee()[1], **knees.OAI_UQ).save(folder / "knee-labels.nii.gz")
    visits = "labels,subject,visit\nknee-labels.nii.gz,person1,V00\nknee-labels.nii.gz,person1,V01\n"
    (folder / "visits.csv").write_text(visits)
    return folder


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, example_files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    if name.rpartition(".")[2] in NEED_THE_HUB:
        request.getfixturevalue("hub")
    test, report = EXAMPLES[name], []
    assert not any(example.options.get(doctest.SKIP) for example in test.examples)
    assert any(example.want for example in test.examples), "it shows no result"
    outcome = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
    assert not outcome.failed, "".join(report)


def documented_arguments(docstring):
    section = re.search(r"^Args:\n((?: {4}.*\n?)+)", inspect.cleandoc(docstring), re.MULTILINE)
    return re.findall(r"^ {4}\**(\w+):", section[1], re.MULTILINE) if section else []


def arguments(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


@pytest.mark.parametrize("name", FUNCTIONS | CLASSES)
def test_a_public_function_or_class_has_an_example(name):
    value = PUBLIC[name]
    assert "Examples:" in (value.__doc__ or "")
    assert f"{value.__module__}.{name}" in EXAMPLES


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_its_arguments_and_its_result(name):
    function = FUNCTIONS[name]
    assert documented_arguments(function.__doc__) == arguments(function)
    if inspect.signature(function).return_annotation not in (None, "None") and not hasattr(
        function, "__wrapped__"
    ):
        assert re.search("Returns:|Yields:", function.__doc__)


@pytest.mark.parametrize("name", CLASSES)
def test_the_public_methods_of_a_class_are_documented(name):
    kind = CLASSES[name]
    if documented := documented_arguments(kind.__doc__):
        assert documented == arguments(kind.__init__)
    for key, member in vars(kind).items():
        if key.startswith("_") or not (inspect.isroutine(member) or isinstance(member, property)):
            continue
        assert member.__doc__, key
        is_contract = issubclass(kind, PUBLIC["Plugin"] | PUBLIC["Dataset"]) and inspect.isfunction(member)
        if is_contract or "Args:" in member.__doc__:
            assert documented_arguments(member.__doc__) == arguments(getattr(kind, key)), key


def test_every_public_constant_has_an_attribute_docstring():
    documented = set()
    for path in CORE.rglob("*.py"):
        for statement, following in pairwise(ast.parse(path.read_text("utf-8")).body):
            is_docstring = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            if is_docstring and isinstance(statement, ast.Assign | ast.AnnAssign):
                documented.add(ast.unparse(statement).split()[0].removesuffix(":"))
    assert [name for name in CONSTANTS if name not in documented] == []
