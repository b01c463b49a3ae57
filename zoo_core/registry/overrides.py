"""Changing settings: YAML as users type it, and merging one mapping into another."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from zoo_core.base.errors import UsageError, one_line
from zoo_core.base.settings import validate
from zoo_core.registry.config import PipelineConfig

Overrides = Mapping[str, Any]


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Refuses a repeated key, where YAML would let the last one win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.YAMLError(f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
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
