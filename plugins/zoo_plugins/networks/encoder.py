"""The contracting path of the VNets and the discriminator."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from zoo_plugins.networks import Topology
from zoo_plugins.networks.blocks import Residual, Stem, padded, unit


def residual_blocks(topology: Topology) -> list[nn.Module]:
    return [Residual(width, count, topology.activation) for width, count in topology.levels]


class Encoder(nn.Module):
    """A stem, then a block at each level, with convolutions of size 2 and stride 2 between levels."""

    def __init__(self, in_channels: int, topology: Topology, blocks: Sequence[nn.Module]) -> None:
        super().__init__()
        widths, activation = topology.widths, topology.activation
        self.multiples = [stride * 2 ** (len(widths) - 1) for stride in topology.stem_stride]
        entries: list[nn.Module] = [Stem(in_channels, widths[0], topology.stem_stride, activation)]
        for above, width in pairwise(widths):
            entries.append(unit(nn.Conv3d(above, width, 2, stride=2, bias=False), activation))
        self.levels = nn.ModuleList(nn.Sequential(*pair) for pair in zip(entries, blocks, strict=True))

    def forward(self, image: Tensor) -> list[Tensor]:
        """Return each level's features. The image is first padded to a size that every level divides."""
        features = [padded(image, self.multiples)]
        for level in self.levels:
            features.append(level(features[-1]))
        return features[1:]
