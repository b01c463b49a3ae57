"""Writing a pipeline folder, and loading its weights strictly."""

import hashlib
from collections.abc import Collection
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

import zoo_core
from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.files import atomic, sha256, write_text
from zoo_core.manifest import CARD, MANIFEST, Manifest, plugin_versions, read_manifest
from zoo_core.networks import Networks


def save_pipeline(folder: Path, name: str, config: PipelineConfig, networks: Networks, card: str) -> None:
    """The config file is written last: a folder that has one is complete."""

    def stored(tensor: Tensor) -> Tensor:
        # Kernels hold nearly all the bytes; the norms' statistics need float32's range.
        is_kernel = tensor.dim() > 1 and tensor.is_floating_point()
        dtype = getattr(torch, config.training.store_as) if is_kernel else tensor.dtype
        return tensor.to("cpu", dtype, copy=True).contiguous()

    hashes = {}
    for component, network in networks.components().items():
        with atomic(folder / f"{component}.safetensors") as path:
            path.write_bytes(safetensors.torch.save({k: stored(v) for k, v in network.state_dict().items()}))
            hashes[path.name] = sha256(path)
    write_text(folder / CARD, card)
    manifest = Manifest(
        name=name,
        zoo_version=zoo_core.__version__,
        plugins=plugin_versions(config),
        sha256=hashes,
        pipeline=config,
    )
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=1) + "\n")


def load_weights(folder: Path, networks: Networks, only: Collection[str] | None = None) -> dict[str, str]:
    """Fill every component, or `only` some, from files whose hashes match, and return those hashes."""
    expected, hashes = read_manifest(folder).sha256, {}
    for component, network in networks.components().items():
        if only is not None and component not in only:
            continue
        path = folder / f"{component}.safetensors"
        if path.name not in expected or not path.is_file():
            raise UsageError(f"{folder} has no weights for the {component}")
        content = path.read_bytes()
        hashes[path.name] = hashlib.sha256(content).hexdigest()
        if hashes[path.name] != expected[path.name]:
            raise UsageError(f"{path} is damaged: its sha256 is not the one in {MANIFEST}")
        try:
            network.load_state_dict(safetensors.torch.load(content))
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:160]
            raise UsageError(
                f"{path} does not fit the {component} that the settings describe: {cause}"
            ) from None
    return hashes
