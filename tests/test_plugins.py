"""A stranger's package, laid out on the path as pip would leave it."""

import sys

import pytest

import zoo_core
from tests.helpers import TINY, config_of
from zoo_core import UsageError, plugins

SOURCE = '''
from zoo_core.interfaces import BackbonePlugin

class Mine(BackbonePlugin):
    """Two convolutions."""
    interface_version = 1
    width: int = 3

    def build(self, task, skip):
        from torch import nn
        first = nn.Conv3d(1, self.width, 3, padding=1)
        return nn.Sequential(first, nn.Conv3d(self.width, task.out_channels, 1))

class Future(Mine):
    interface_version = 99
'''


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        plugins.installed.cache_clear()
        plugins.load.cache_clear()
        sys.modules.pop("stranger", None)

    def add(*entries):
        (tmp_path / "stranger.py").write_text(SOURCE)
        info = tmp_path / "stranger-2.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: stranger\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text("\n".join(["[zoo.backbone]", *entries]))
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield add
    forget()


def test_a_strangers_backbone_trains_and_loads(install, tmp_path):
    install("mine = stranger:Mine")
    zoo_core.train("collab-knee", None, tmp_path / "run", TINY | {"backbone": "mine"})
    assert zoo_core.describe_pipeline(tmp_path / "run")["plugins"]["backbone:mine"] == "stranger 2.0"
    assert zoo_core.load_pipeline(tmp_path / "run").networks.agents["tibial"][0].out_channels == 3


def test_a_broken_plugin_is_a_row_and_breaks_nothing_else(install):
    install(
        "gone = missing_module:Net", "future = stranger:Future", "wrong = os:path", "mine = stranger:Mine"
    )
    rows = {row.name: row for row in zoo_core.list_plugins()}
    assert "No module named 'missing_module'" in rows["gone"].error
    assert "interface_version 99" in rows["future"].error
    assert "no subclass of BackbonePlugin" in rows["wrong"].error
    assert (rows["mine"].summary, rows["mine"].error) == ("Two convolutions.", None)
    assert config_of().backbone.name == "attention-vnet"


def test_two_packages_cannot_claim_one_name(install):
    install("denseaspp = stranger:Mine")
    with pytest.raises(UsageError, match="stranger and zoo both claim"):
        config_of("denseaspp-d1-knee")
