"""The processes that train together under torchrun. A process on its own is a group of one."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from zoo_core.inference.runtime import pick_device

_PATIENCE = timedelta(hours=6)  # the others wait while rank 0 checks the data


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is rank 0, which alone writes to the run's folder. All ranks can read it."""
        return self.rank == 0

    def wrap(self, network: nn.Module, partly_used: bool = False) -> nn.Module:
        """Wrap a network so that a backward pass averages its gradients over the group."""
        if self.size == 1:
            return network
        return DistributedDataParallel(network, broadcast_buffers=False, find_unused_parameters=partly_used)

    def mean(self, values: Mapping[str, float]) -> dict[str, float]:
        if self.size == 1:
            return dict(values)
        total = torch.tensor(list(values.values()), dtype=torch.float64, device=self.device)
        distributed.all_reduce(total)
        return dict(zip(values, (total / self.size).tolist(), strict=True))

    def share_statistics(self, network: nn.Module) -> None:
        """Average the norms' running statistics, so that all hold the same network between steps."""
        buffers = list(network.buffers())
        if self.size > 1 and buffers:
            flat = torch.cat([buffer.flatten().double() for buffer in buffers])
            distributed.all_reduce(flat)
            for buffer, part in zip(buffers, flat.split([b.numel() for b in buffers]), strict=True):
                buffer.copy_(part.view(buffer.shape) / self.size)

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    @contextmanager
    def main_first(self) -> Iterator[None]:
        if not self.is_main:
            self.wait()
        yield
        if self.is_main:
            self.wait()


@contextmanager
def joined(device_name: str) -> Iterator[ProcessGroup]:
    device = pick_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
