"""The kinds of plugin, each with its base class."""

from zoo_core.interfaces.analysis import AnalysisPlugin
from zoo_core.interfaces.data import DatasetPlugin
from zoo_core.interfaces.networks import (
    BackbonePlugin,
    DiscriminatorPlugin,
    FuserPlugin,
    LocalizerPlugin,
    SkipPlugin,
)
from zoo_core.interfaces.plugin import Plugin

KINDS: dict[str, type[Plugin]] = {
    "localizer": LocalizerPlugin,
    "backbone": BackbonePlugin,
    "skip": SkipPlugin,
    "fuser": FuserPlugin,
    "discriminator": DiscriminatorPlugin,
    "dataset": DatasetPlugin,
    "analysis": AnalysisPlugin,
}
"""The base class of each kind of plugin. A kind's entry-point group is `zoo.<kind>`."""
