"""Writing a pipeline folder, and loading its weights strictly."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from zoo_core.base.defaults import VERSION
from zoo_core.base.errors import UsageError
from zoo_core.base.files import atomic, sha256, write_text
from zoo_core.registry.config import PipelineConfig
from zoo_core.store.manifest import CARD, MANIFEST, Manifest, plugin_versions, read_manifest, verified_bytes


def serialised(network: nn.Module, kernels_as: str = "float32") -> bytes:
    def stored(tensor: Tensor) -> Tensor:
        # Kernels hold nearly all the bytes; the norms' statistics need float32's range.
        is_kernel = tensor.dim() > 1 and tensor.is_floating_point()
        dtype = getattr(torch, kernels_as) if is_kernel else tensor.dtype
        return tensor.to("cpu", dtype, copy=True).contiguous()

    return safetensors.torch.save({key: stored(value) for key, value in network.state_dict().items()})


def save_pipeline(
    folder: Path, name: str, config: PipelineConfig, components: Mapping[str, nn.Module], card: str
) -> None:
    """Write a pipeline folder. The config file comes last, so a folder that has one is complete."""
    hashes = {}
    for component, network in components.items():
        with atomic(folder / f"{component}.safetensors") as path:
            path.write_bytes(serialised(network, config.training.store_as))
            hashes[path.name] = sha256(path)
    write_text(folder / CARD, card)
    manifest = Manifest(
        name=name,
        zoo_version=VERSION,
        plugins=plugin_versions(config),
        sha256=hashes,
        pipeline=config,
    )
    write_text(folder / MANIFEST, manifest.as_text())


def load_weights(folder: Path, components: Mapping[str, nn.Module]) -> dict[str, str]:
    """Fill the components from files whose hashes match, and return those hashes."""
    expected, hashes = read_manifest(folder).sha256, {}
    for component, network in components.items():
        path = folder / f"{component}.safetensors"
        if path.name not in expected or not path.is_file():
            raise UsageError(f"{folder} has no weights for the {component}")
        content, hashes[path.name] = verified_bytes(path, expected[path.name]), expected[path.name]
        try:
            network.load_state_dict(safetensors.torch.load(content))
        except safetensors.SafetensorError as error:
            raise UsageError(f"{path} is no safetensors file: {error}") from None
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:160]
            raise UsageError(
                f"{path} does not fit the {component} that the settings describe: {cause}"
            ) from None
    return hashes
