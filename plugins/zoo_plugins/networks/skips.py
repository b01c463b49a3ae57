"""Skip connectors."""

import torch
from torch import Tensor, nn

from zoo_plugins.networks.blocks import Pointwise


class Concatenation(nn.Module):
    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        return torch.cat([low, high], dim=1)


class Attention(nn.Module):
    """The paper's o(alpha * I_l, I_h), with alpha = sigmoid(m(relu(c_l(I_l) + c_h(I_h))))."""

    def __init__(self, low_channels: int, high_channels: int, hidden: int) -> None:
        super().__init__()
        self.c_l = Pointwise(low_channels, hidden)
        self.c_h = Pointwise(high_channels, hidden, bias=False)
        self.m = Pointwise(hidden, 1)

    def forward(self, low: Tensor, high: Tensor) -> Tensor:
        alpha = torch.sigmoid(self.m(torch.relu_(self.c_l(low) + self.c_h(high))))
        # A matrix product repeats alpha for each channel: a CPU broadcasts three times slower.
        repeated = (alpha.movedim(1, -1) @ alpha.new_ones(1, low.shape[1])).movedim(-1, 1)
        return torch.cat([low * repeated, high], dim=1)
