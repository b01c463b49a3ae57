"""The registry file: named pipelines, which may extend one another, and where their weights are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field

from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError, one_line
from zoo_core.schema import Settings, validate

Overrides = Mapping[str, Any]


class Weights(Settings):
    """A pipeline folder inside an installed package, pinned by the hash of its config file."""

    package: str
    folder: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _File(Settings):
    version: Literal[1]
    pipelines: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Entry:
    name: str
    config: PipelineConfig
    weights: Weights | None


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, where YAML would let the last one win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


class Registry:
    def __init__(self, path: Path) -> None:
        self._source = path.name
        try:
            data = yaml.load(path.read_bytes(), _Loader)
        except (OSError, yaml.YAMLError) as error:
            raise UsageError(f"{self._source}: {one_line(error)}") from None
        self._entries = validate(_File, data, self._source).pipelines

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def entry(self, name: str) -> Entry:
        settings, source = self._inherited(name, ()), f"{self._source}: pipelines.{name}"
        weights = self._entries[name].get("weights")
        return Entry(
            name,
            validate(PipelineConfig, settings, source),
            None if weights is None else validate(Weights, weights, f"{source}.weights"),
        )

    def _inherited(self, name: str, children: tuple[str, ...]) -> dict[str, Any]:
        where = f"{self._source}: pipelines.{children[-1]}.extends: " if children else ""
        if name not in self.names:
            raise UsageError(f"{where}no pipeline is named {name!r}; choose from: {', '.join(self.names)}")
        if name in children:
            raise UsageError(f"{where}{name!r} would extend itself")
        own = {key: value for key, value in self._entries[name].items() if key != "weights"}
        parent = own.pop("extends", None)
        return own if parent is None else _merge(self._inherited(parent, (*children, name)), own)


@cache
def builtin() -> Registry:
    """The registry that ships with zoo: inside the package, or one folder up in a checkout."""
    packaged = Path(__file__).with_name("registry.yaml")
    return Registry(packaged if packaged.exists() else packaged.parent.parent / packaged.name)


def _merge(base: Any, change: Any) -> Any:
    """Mappings merge key by key. A change of plugin drops the options of the old one."""
    if not isinstance(change, dict):
        return change
    base = {"name": base} if isinstance(base, str) else base
    if not isinstance(base, dict) or change.get("name", base.get("name")) != base.get("name"):
        return change
    return base | {key: _merge(base.get(key), value) for key, value in change.items()}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` strings, whose values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"--set needs KEY=VALUE, not {assignment!r}")
        try:
            overrides[key.strip()] = yaml.load(value, _Loader)
        except (yaml.YAMLError, UnicodeError) as error:
            raise UsageError(f"--set {key}: {one_line(error)}") from None
    return overrides


def override(config: PipelineConfig, overrides: Overrides | None) -> PipelineConfig:
    """`config` with the values at some dotted keys replaced."""
    if not overrides:
        return config
    settings = config.model_dump(mode="json")
    for key, value in overrides.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = _merge(settings, value)
    return validate(PipelineConfig, settings, "--set")
