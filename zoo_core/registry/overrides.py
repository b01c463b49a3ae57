"""Changing settings: YAML as users type it, and merging one mapping into another."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from zoo_core.base.errors import UsageError, one_line
from zoo_core.base.settings import validate
from zoo_core.registry.config import PipelineConfig

Overrides = Mapping[str, Any]
MAX_YAML_VALUES = 100_000
MAX_YAML_DEPTH = 40


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, where YAML would let the last one win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def _check_size(text: str | bytes) -> None:
    """Count the values as they will be once every alias is written out, without writing any out."""
    count, size_of = 0, dict[str | None, int]()
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, count))
            size_of[event.anchor] = MAX_YAML_VALUES  # an alias inside its own collection never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            size_of[anchor] = count - before
        count += size_of.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MAX_YAML_VALUES:
            raise yaml.YAMLError(f"with its aliases, it has over the limit of {MAX_YAML_VALUES:,} values")
        if len(open_collections) > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"it is nested deeper than the limit of {MAX_YAML_DEPTH} levels")


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source}: {one_line(error)}") from None


def merge(base: Any, change: Any) -> Any:
    """Mappings merge key by key. A change of plugin drops the options of the old one."""
    if not isinstance(change, dict):
        return change
    base = {"name": base} if isinstance(base, str) else base
    if not isinstance(base, dict) or change.get("name", base.get("name")) != base.get("name"):
        return change
    return base | {key: merge(base.get(key), value) for key, value in change.items()}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` strings, whose values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"--set needs KEY=VALUE, not {assignment!r}")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def override(config: PipelineConfig, overrides: Overrides | None) -> PipelineConfig:
    """`config` with the values at some dotted keys replaced."""
    if not overrides:
        return config
    settings = config.model_dump(mode="json")
    for key, value in overrides.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merge(settings, value)
    return validate(PipelineConfig, settings, "--set")
