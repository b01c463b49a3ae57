"""The encoder-decoder of the localizer and the agents (Milletari et al., 2016)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from zoo_core.interfaces import SkipPlugin, Task
from zoo_plugins.networks import VNetTopology
from zoo_plugins.networks.blocks import Head, Pointwise, Residual, cropped_like, unit
from zoo_plugins.networks.encoder import Encoder, residual_blocks


def up_sampling(below: int, width: int, activation: str) -> nn.Module:
    return unit(nn.ConvTranspose3d(below, width, 2, stride=2, bias=False), activation)


class DecoderLevel(nn.Module):
    """Up-samples, merges with the encoder's features through the skip connector, and refines."""

    def __init__(self, below: int, width: int, topology: VNetTopology, skip: SkipPlugin) -> None:
        super().__init__()
        self.up = up_sampling(below, width, topology.activation)
        self.skip = skip.build(width, width)
        self.refine = nn.Sequential(
            unit(Pointwise(skip.out_channels(width, width), width, bias=False), topology.activation),
            Residual(width, topology.decoder_convolutions, topology.activation),
        )

    def forward(self, encoded: Tensor, below: Tensor) -> Tensor:
        return self.refine(self.skip(encoded, self.up(below)))


class EncoderDecoder(nn.Module):
    def __init__(
        self, task: Task, topology: VNetTopology, blocks: Sequence[nn.Module], decoder: Sequence[nn.Module]
    ) -> None:
        super().__init__()
        self.encoder = Encoder(task.in_channels, topology, blocks)
        self.decoder = nn.ModuleList(decoder)
        self.head = Head(topology.widths[0], task.out_channels, topology.stem_stride)

    def forward(self, image: Tensor) -> Tensor:
        encoded = self.encoder(image)
        features = encoded.pop()
        for level in reversed(self.decoder):
            features = level(encoded.pop(), features)
        return cropped_like(self.head(features), image)


def skip_decoder(topology: VNetTopology, skip: SkipPlugin) -> list[nn.Module]:
    return [DecoderLevel(below, width, topology, skip) for width, below in pairwise(topology.widths)]


def vnet(task: Task, topology: VNetTopology, skip: SkipPlugin) -> nn.Module:
    return EncoderDecoder(task, topology, residual_blocks(topology), skip_decoder(topology, skip))
