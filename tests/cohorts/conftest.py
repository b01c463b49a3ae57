import pytest

import zoo_core
from tests.small_cases import small_pipeline


@pytest.fixture(scope="package")
def weights(tmp_path_factory):
    return small_pipeline(tmp_path_factory.mktemp("small"))


@pytest.fixture
def run(weights, tmp_path):
    def call(*inputs, pipeline=weights, overrides=None, **options):
        return zoo_core.run(zoo_core.load_pipeline(pipeline, overrides), inputs, tmp_path / "out", **options)

    return call
