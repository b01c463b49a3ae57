"""Agents with densely connected atrous convolutions (Yang et al., 2018): the paper's D1 and D2."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from zoo_core.interfaces import SkipPlugin, Task
from zoo_plugins.networks import DenseASPP
from zoo_plugins.networks.blocks import Pointwise, Residual, conv3, unit
from zoo_plugins.networks.encoder import residual_blocks
from zoo_plugins.networks.vnet import EncoderDecoder, skip_decoder, up_sampling


class DenseASPPBlock(nn.Module):
    """Each dilated convolution sees the block's input and the output of all before it."""

    def __init__(self, channels: int, options: DenseASPP) -> None:
        super().__init__()
        growth, activation = max(1, channels // 2), options.activation
        self.branches = nn.ModuleList(
            nn.Sequential(
                unit(Pointwise(channels + index * growth, channels, bias=False), activation),
                unit(conv3(channels, growth, dilation), activation),
            )
            for index, dilation in enumerate(options.dilations)
        )
        self.merge = unit(Pointwise(channels + len(self.branches) * growth, channels, bias=False), activation)

    def forward(self, features: Tensor) -> Tensor:
        for branch in self.branches:
            features = torch.cat([features, branch(features)], dim=1)
        return self.merge(features)


class UnconnectedLevel(nn.Module):
    """A decoder level of D1 that only up-samples."""

    def __init__(self, below: int, width: int, options: DenseASPP) -> None:
        super().__init__()
        self.up = up_sampling(below, width, options.activation)

    def forward(self, encoded: Tensor, below: Tensor) -> Tensor:
        return self.up(below)


class SummedLevel(UnconnectedLevel):
    """D1's top level. The paper replaces only the levels below it, so it keeps a path for fine detail."""

    def __init__(self, below: int, width: int, options: DenseASPP) -> None:
        super().__init__(below, width, options)
        self.refine = Residual(width, options.decoder_convolutions, options.activation)

    def forward(self, encoded: Tensor, below: Tensor) -> Tensor:
        return self.refine(encoded + self.up(below))


def dense_aspp(task: Task, options: DenseASPP, skip: SkipPlugin) -> nn.Module:
    kept = 1 if options.variant == "d1" else len(options.widths) - 1
    blocks = residual_blocks(options)[:kept] + [DenseASPPBlock(w, options) for w in options.widths[kept:]]
    if options.variant == "d2":
        return EncoderDecoder(task, options, blocks, skip_decoder(options, skip))
    decoder = [
        (UnconnectedLevel if level else SummedLevel)(below, width, options)
        for level, (width, below) in enumerate(pairwise(options.widths))
    ]
    return EncoderDecoder(task, options, blocks, decoder)
