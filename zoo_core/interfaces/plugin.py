"""What all kinds of plugin have in common."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from zoo_core.base.settings import Settings

INTERFACE_VERSION = 1


class Plugin(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    interface_version: ClassVar[int]
    """The `INTERFACE_VERSION` that the plugin was written for, as a literal number."""


class Options(Settings):
    """A group of a plugin's options. It rejects unknown keys, and names the valid ones."""
