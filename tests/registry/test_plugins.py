"""A stranger's package, laid out on the path as pip would leave it."""

import sys

import pytest

import zoo_core
from tests.helpers import config_of
from zoo_core import UsageError
from zoo_core.registry import entries as registry_entries
from zoo_core.registry import plugins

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

REGISTRY = """
version: 1
pipelines:
  their-knee: {extends: collab-knee, backbone: mine}
  their-mistake: {extends: collab-knee, backbone: absent}
  solo-knee: {extends: collab-knee}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        plugins.installed.cache_clear()
        plugins.load.cache_clear()
        registry_entries._installed.cache_clear()
        sys.modules.pop("stranger", None)

    def add(*entries):
        (tmp_path / "stranger").mkdir()
        (tmp_path / "stranger" / "__init__.py").write_text(SOURCE)
        (tmp_path / "stranger" / "registry.yaml").write_text(REGISTRY)
        info = tmp_path / "stranger-2.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: stranger\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text("\n".join(["[zoo.backbone]", *entries]))
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield add
    forget()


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


def test_a_package_ships_pipelines_and_its_mistakes_break_nothing_else(install):
    install("mine = stranger:Mine", "[zoo.registry]", "theirs = stranger", "gone = missing_module")
    errors = {row["name"]: row["error"] for row in zoo_core.list_pipelines()}
    assert (errors["their-knee"], errors["collab-knee"]) == (None, None)
    assert "no backbone plugin is named 'absent'" in errors["their-mistake"]
    assert errors["solo-knee"] == "zoo and stranger both define the pipeline 'solo-knee'"
    assert "No module named 'missing_module'" in errors["stranger"]
    assert config_of("their-knee").backbone.options == {"width": 3}
