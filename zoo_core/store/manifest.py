"""The `config.json` of a pipeline folder: its resolved settings, and the hash of each weights file."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from zoo_core.base.errors import UsageError, one_line
from zoo_core.base.settings import Settings, validate
from zoo_core.registry import plugins
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.entries import Title

MANIFEST = "config.json"
CARD = "README.md"
WEIGHTS_FILE = r"[a-z0-9_-]+\.safetensors"
FORMAT_VERSION = 1


class Manifest(Settings):
    format_version: Literal[1] = 1
    name: Title
    zoo_version: str
    plugins: dict[str, str]
    sha256: dict[Annotated[str, Field(pattern=f"^{WEIGHTS_FILE}$")], str]
    pipeline: PipelineConfig

    def as_text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def verified_bytes(path: Path, digest: str) -> bytes:
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != digest:
        raise UsageError(f"{path} is damaged: its sha256 is not the one in {MANIFEST}")
    return content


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
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {one_line(error)}") from None
    version = data.get("format_version") if isinstance(data, dict) else None
    if version != FORMAT_VERSION:
        raise UsageError(f"{path} has format_version {version}, but this zoo reads {FORMAT_VERSION}")
    _require_plugins(data.get("plugins"), path)
    return validate(Manifest, data, str(path))


def _require_plugins(used: object, path: Path) -> None:
    """Refuse a pipeline that names a plugin which is not installed. zoo never installs one itself."""
    for key, package in used.items() if isinstance(used, dict) else ():
        kind, _, name = key.partition(":")
        if not any(info.name == name for info in plugins.installed(kind)):
            raise UsageError(f"{path} needs the {kind} plugin {name!r} of {package}, which is not installed")
