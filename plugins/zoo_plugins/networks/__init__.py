"""The paper's networks as plugins: the options are here, the layers in the modules beside this one."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from zoo_core.interfaces import (
    BackbonePlugin,
    DiscriminatorPlugin,
    FuserPlugin,
    LocalizerPlugin,
    Plugin,
    SkipPlugin,
    Task,
)

if TYPE_CHECKING:
    from torch import nn

_MOST_LEVELS, _MOST_WIDTH, _MOST_LAYERS, _MOST_STRIDE = 8, 4096, 32, 8
Width = Annotated[int, Field(gt=0, le=_MOST_WIDTH)]
Layers = Annotated[int, Field(gt=0, le=_MOST_LAYERS)]
Stride = Annotated[int, Field(gt=0, le=_MOST_STRIDE)]
Widths = Annotated[tuple[Width, ...], Field(min_length=2, max_length=_MOST_LEVELS)]
LayersPerLevel = Annotated[tuple[Layers, ...], Field(min_length=2, max_length=_MOST_LEVELS)]


class Topology(Plugin):
    """An encoder, level by level; each level after the first halves the resolution."""

    widths: Widths = (16, 32, 64)
    convolutions: LayersPerLevel = (1, 2, 3)
    stem_stride: tuple[Stride, Stride, Stride] = (1, 1, 1)
    activation: Literal["prelu", "relu"] = "prelu"

    @model_validator(mode="after")
    def _one_number_a_level(self) -> Self:
        if len(self.widths) < len(self.convolutions):
            raise ValueError("widths and convolutions do not match: convolutions has numbers for more levels")
        return self

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The width and the number of convolutions of each level.

        The last number of `convolutions` holds for all deeper levels.
        """
        return list(zip_longest(self.widths, self.convolutions, fillvalue=self.convolutions[-1]))


class VNetTopology(Topology):
    decoder_convolutions: Layers = 1


class VNetLocalizer(VNetTopology, LocalizerPlugin):
    """A VNet with three down-samplings and concatenating skips."""

    interface_version = 1
    widths: Widths = (16, 32, 64, 128)
    convolutions: LayersPerLevel = (1, 2, 3, 3)

    def build(self, task: Task) -> nn.Module:
        from zoo_plugins.networks.vnet import vnet

        return vnet(task, self, ConcatSkip())


class SegResNet(LocalizerPlugin):
    """MONAI's SegResNet, as one network for the whole scan. It needs the `compare` extra."""

    interface_version = 1
    init_filters: PositiveInt = 8
    blocks_down: LayersPerLevel = (1, 2, 2, 4)
    norm: Literal["group", "batch"] = "batch"
    upsampling: Literal["nontrainable", "deconv"] = "deconv"

    def build(self, task: Task) -> nn.Module:
        from zoo_plugins.networks.segresnet import AnySize

        return AnySize(task, self)


class AttentionVNet(VNetTopology, BackbonePlugin):
    """The paper's agent: a VNet with two down-samplings, joined by the skip connector."""

    interface_version = 1

    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        from zoo_plugins.networks.vnet import vnet

        return vnet(task, self, skip)


class DenseASPP(VNetTopology, BackbonePlugin):
    """The agent with DenseASPP blocks at every down-sampled level (d1) or at the deepest (d2)."""

    interface_version = 1
    variant: Literal["d1", "d2"] = "d2"
    dilations: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1, 2, 4, 6)

    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        from zoo_plugins.networks.denseaspp import dense_aspp

        return dense_aspp(task, self, skip)


class Timm(BackbonePlugin):
    """Any `features_only` encoder of timm over stacks of slices, with a 3D decoder."""

    interface_version = 1
    encoder: Annotated[str, Field(pattern=r"^\w+(\.[\w-]+)?$")] = "resnet18.a1_in1k"
    """One of timm's own names: a path or a Hub address would let a config fetch anything."""
    pretrained: bool = True
    neighbours: NonNegativeInt = 1
    max_stride: PositiveInt = 8
    width: PositiveInt = 16

    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        from zoo_plugins.networks.slice_stacks import SliceStackNetwork

        return SliceStackNetwork(task, self, skip)


class ConcatSkip(SkipPlugin):
    """Plain concatenation, as in VNet."""

    interface_version = 1

    def out_channels(self, encoder_channels: int, decoder_channels: int) -> int:
        return encoder_channels + decoder_channels

    def build(self, encoder_channels: int, decoder_channels: int) -> nn.Module:
        from zoo_plugins.networks.skips import Concatenation

        return Concatenation()


class AttentionSkip(ConcatSkip):
    """Concatenation after a learned mask has weighted the encoder's features."""

    reduction: PositiveInt = 2

    def build(self, encoder_channels: int, decoder_channels: int) -> nn.Module:
        from zoo_plugins.networks.skips import Attention

        return Attention(encoder_channels, decoder_channels, max(1, encoder_channels // self.reduction))


class RoiFuser(FuserPlugin):
    """Puts each agent's output back at its box and lets them compete where they overlap."""

    interface_version = 1

    def build(self, agents: int) -> nn.Module:
        from zoo_plugins.networks.fusion import RoiFusion

        return RoiFusion()


class ResidualDiscriminator(Topology, DiscriminatorPlugin):
    """Four down-samplings with residual blocks and a global average, conditioned on the image."""

    interface_version = 1
    widths: Widths = (8, 16, 32, 64, 128)
    convolutions: LayersPerLevel = (1, 1, 2, 2, 2)

    def build(self, task: Task) -> nn.Module:
        from zoo_plugins.networks.discriminator import Discriminator

        return Discriminator(task, self)
