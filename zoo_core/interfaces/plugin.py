"""What all kinds of plugin have in common."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from zoo_core.base.settings import Settings

INTERFACE_VERSION = 1
"""The version of the plugin contracts. zoo refuses a plugin that was written for another."""


class Plugin(BaseModel):
    """The base of every plugin: a frozen pydantic model whose fields are the plugin's options.

    Subclass the base class of one kind, such as `BackbonePlugin`, and register the subclass under the
    entry-point group `zoo.<kind>`. The first line of its docstring is its summary in `zoo plugins`. Unknown
    options are rejected.

    Examples:
        >>> from zoo_core.interfaces import Plugin
        >>> class Wide(Plugin):
        ...     interface_version = 1
        ...     width: int = 16
        >>> Wide(width=32).model_dump()
        {'width': 32}
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    interface_version: ClassVar[int]
    """The `INTERFACE_VERSION` that the plugin was written for, as a literal number."""


class Options(Settings):
    """The base of a nested group of a plugin's options. It rejects unknown keys, and names the valid ones.

    Examples:
        >>> from zoo_core.interfaces import Options
        >>> class Noise(Options):
        ...     std: float = 0.1
        >>> try:
        ...     Noise(sigma=0.2)
        ... except ValueError as error:
        ...     print(error.errors()[0]["msg"])
        Value error, unknown key 'sigma'; choose from: std
    """
