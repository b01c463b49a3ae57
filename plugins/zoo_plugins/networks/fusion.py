"""The ROI-fusion layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo_core.imaging import Box, crop
from zoo_core.interfaces import AgentOutput


class RoiFusion(nn.Module):
    """A softmax over the agents' logits, with the background's logit fixed at 0.

    This equals treating the agents as independent, given that a voxel has at most one label. Inside a single
    ROI it is that agent's sigmoid; outside its ROI an agent's probability is exactly 0.
    """

    def forward(self, outputs: Sequence[AgentOutput | None], shape: Sequence[int]) -> Tensor:
        given = [output.logits for output in outputs if output]
        background = given[0].new_zeros((len(given[0]), 1, *shape)) if given else torch.zeros(1, 1, *shape)
        channels = [
            crop(output.logits, Box.of(shape).relative_to(output.box), -torch.inf)
            if output
            else background - torch.inf
            for output in outputs
        ]
        return torch.cat([background, *channels], dim=1).softmax(dim=1)
