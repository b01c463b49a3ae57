"""Mixed precision that is safe to learn in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from zoo_core.inference.runtime import autocast


class _ThinInputsInFloat32(TorchFunctionMode):
    """oneDNN's bfloat16 gradient of a 3D kernel can be garbage if the input is thinner than the kernel."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv3d and len(args) > 1 and args[0].shape[-3] < args[1].shape[-3]:
            with torch.autocast(args[0].device.type, enabled=False):
                return function(args[0].float(), *args[1:], **(kwargs or {}))
        return function(*args, **(kwargs or {}))


@contextmanager
def learning_in(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    with autocast(device, dtype), _ThinInputsInFloat32():
        yield
