"""The fast path: which device and precision to use, and preparing networks for them."""

from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from zoo_core.base.errors import UsageError

Module = TypeVar("Module", bound=nn.Module)


def pick_device(name: str = "auto") -> torch.device:
    """CUDA when present, unless a device is named."""
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"no device is named {name!r}; choose from: auto, cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError("CUDA was asked for, but torch finds no CUDA device")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN may have been told to keep to older instructions.
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def channels_last(module: Module) -> Module:
    """Lay out 3D kernels as the fast convolutions want them; their outputs follow."""
    for parameter in module.parameters():
        if parameter.dim() == 5:
            parameter.data = parameter.data.to(memory_format=torch.channels_last_3d)
    return module


def fold_norms(module: Module) -> Module:
    """Put `module` in eval mode, and merge each batch norm into the convolution before it in a Sequential."""
    for chain in [part for part in module.eval().modules() if type(part) is nn.Sequential]:
        for index in range(len(chain) - 1):
            layer, norm = chain[index], chain[index + 1]
            convolves = isinstance(layer, nn.Conv3d | nn.ConvTranspose3d)
            if convolves and type(norm) is nn.BatchNorm3d and norm.track_running_stats:
                transposed = isinstance(layer, nn.ConvTranspose3d)
                if not transposed or layer.groups == 1:
                    chain[index] = fuse_conv_bn_eval(layer, norm, transpose=transposed)  # type: ignore[type-var]
                    chain[index + 1] = nn.Identity()
    return module
