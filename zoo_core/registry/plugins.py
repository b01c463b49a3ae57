"""Finding plugins through their entry points."""

from dataclasses import dataclass
from functools import cache
from importlib import metadata

from stevedore import DriverManager

from zoo_core.base.errors import UsageError, one_line
from zoo_core.interfaces.kinds import KINDS
from zoo_core.interfaces.plugin import INTERFACE_VERSION, Plugin


@dataclass(frozen=True)
class PluginInfo:
    """One installed plugin, as `list_plugins` describes it.

    Examples:
        >>> from zoo_core import list_plugins
        >>> info = next(info for info in list_plugins() if info.name == "concat")
        >>> info.kind, info.summary, info.error
        ('skip', 'Plain concatenation, as in VNet.', None)
    """

    kind: str
    """Its kind, such as `backbone`."""
    name: str
    """The name by which settings choose it."""
    package: str
    """The package that provides it."""
    version: str
    """That package's version."""
    summary: str = ""
    """The first line of its docstring."""
    error: str | None = None
    """Why it cannot be used, or None if it loads."""


class _Driver(DriverManager):
    def list_entry_points(self) -> list[metadata.EntryPoint]:
        # stevedore's own list comes from a disk cache that can miss a package installed a minute ago.
        return list(metadata.entry_points(group=self.namespace))


@cache
def installed(kind: str) -> tuple[PluginInfo, ...]:
    """The plugins of one kind, from the packages' metadata alone."""
    points = sorted(metadata.entry_points(group=f"zoo.{kind}"), key=lambda point: point.name)
    return tuple(PluginInfo(kind, p.name, p.dist.name, p.dist.version) for p in points if p.dist)


def find(kind: str, name: str) -> PluginInfo:
    claims = [info for info in installed(kind) if info.name == name]
    if not claims:
        choices = ", ".join(info.name for info in installed(kind))
        raise UsageError(f"no {kind} plugin is named {name!r}; choose from: {choices}")
    if len(claims) > 1:
        packages = " and ".join(info.package for info in claims)
        raise UsageError(f"the packages {packages} both claim the {kind} plugin {name!r}")
    return claims[0]


@cache
def load(kind: str, name: str) -> type[Plugin]:
    """Import one plugin and check that it keeps to its kind's contract."""
    title = f"the {kind} plugin {name!r} of {find(kind, name).package}"
    try:
        plugin = _Driver(f"zoo.{kind}", name, invoke_on_load=False).driver
    except Exception as error:
        raise UsageError(f"{title} fails to import: {one_line(error)}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, KINDS[kind])):
        raise UsageError(f"{title} is no subclass of {KINDS[kind].__name__}")
    written_for = getattr(plugin, "interface_version", None)
    if written_for != INTERFACE_VERSION:
        raise UsageError(f"{title} states interface_version {written_for}, but zoo has {INTERFACE_VERSION}")
    return plugin


def list_plugins() -> list[PluginInfo]:
    """List every installed plugin, like `zoo plugins`.

    Returns:
        One entry for each plugin, ordered by kind and name. A broken plugin has its `error`, and raises
            nothing.

    Examples:
        >>> from zoo_core import list_plugins
        >>> {info.name: info.kind for info in list_plugins()}["vnet"]
        'localizer'
    """
    rows = []
    for info in (info for kind in KINDS for info in installed(kind)):
        try:
            summary, error = (load(info.kind, info.name).__doc__ or "").strip().partition("\n")[0], None
        except UsageError as broken:
            summary, error = "", str(broken)
        rows.append(PluginInfo(info.kind, info.name, info.package, info.version, summary, error))
    return rows
