"""The `config.json` of a pipeline folder: its resolved settings, and the hash of each weights file."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from zoo_core import plugins
from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError, one_line
from zoo_core.schema import Settings, validate

MANIFEST = "config.json"
CARD = "README.md"
FORMAT_VERSION = 1


class Manifest(Settings):
    format_version: Literal[1] = 1
    name: str
    zoo_version: str
    plugins: dict[str, str]
    sha256: dict[Annotated[str, Field(pattern=r"^[a-z0-9_-]+\.safetensors$")], str]
    pipeline: PipelineConfig


def plugin_versions(config: PipelineConfig) -> dict[str, str]:
    found = (plugins.find(component.kind, component.name) for component in config.components())
    return {f"{info.kind}:{info.name}": f"{info.package} {info.version}" for info in found}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        unfinished = (folder / "checkpoints").is_dir()
        hint = (
            "its training has not finished; repeat the zoo train command"
            if unfinished
            else f"it has no {MANIFEST}"
        )
        raise UsageError(f"{folder} is no pipeline folder: {hint}")
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {one_line(error)}") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if version != FORMAT_VERSION:
        raise UsageError(f"{path} has format_version {version}, but this zoo reads {FORMAT_VERSION}")
    return validate(Manifest, data, str(path))
