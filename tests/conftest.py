import pytest
from hypothesis import settings

import zoo_core
from tests.helpers import SMALL_SPACING, TINY
from tests.hub_stand_in import Hub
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


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub, which this process and those that it starts talk to."""
    from huggingface_hub import constants

    server = Hub()
    variables = {
        "HF_ENDPOINT": server.url,
        "HF_TOKEN": "hf_stand_in",
        "HF_HUB_DISABLE_XET": "1",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in (variables | {"ZOO_CACHE": tmp_path / "cache", "HF_HOME": tmp_path / "hf"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    yield server
    server.shutdown()
    server.server_close()
