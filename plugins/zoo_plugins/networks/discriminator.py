"""The joint-label discriminator."""

import torch
from torch import Tensor, nn

from zoo_core.interfaces import Task
from zoo_plugins.networks import Topology
from zoo_plugins.networks.encoder import Encoder, residual_blocks


class Discriminator(nn.Module):
    def __init__(self, task: Task, topology: Topology) -> None:
        super().__init__()
        self.encoder = Encoder(task.in_channels, topology, residual_blocks(topology))
        self.decide = nn.Linear(topology.widths[-1], 1)

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        deepest = self.encoder(torch.cat([image, mask], dim=1))[-1]
        return self.decide(deepest.mean(dim=(2, 3, 4))).squeeze(1)
