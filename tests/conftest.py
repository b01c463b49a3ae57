import pytest
from hypothesis import settings

import zoo_core
from tests.helpers import SMALL_SPACING, TINY
from zoo_core.cli import main
from zoo_core.imaging.nifti import write_nifti
from zoo_plugins.knee.data import Phantoms

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def phantom():
    """The small phantom, and each cartilage's true mask."""
    scan, truth = Phantoms(spacing_mm=SMALL_SPACING).example()
    return scan.volume, {name: mask.numpy() for name, mask in truth.items()}


@pytest.fixture(scope="session")
def phantom_file(phantom, tmp_path_factory):
    path = tmp_path_factory.mktemp("phantom") / "knee.nii.gz"
    write_nifti(path, phantom[0])
    return path


@pytest.fixture(scope="session")
def pipeline():
    return zoo_core.load_pipeline("collab-knee")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert zoo_core.train("collab-knee", None, run, TINY, device="cpu")
    return run


@pytest.fixture
def zoo(capsys):
    """Run the command line; returns its status, stdout and stderr."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call
