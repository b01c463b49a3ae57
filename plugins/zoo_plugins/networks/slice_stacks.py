"""A 2D encoder of timm over stacks of neighbouring slices, and a 3D decoder back to full resolution."""

import warnings
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoo_core import UsageError, talking_to_hub
from zoo_core.interfaces import SkipPlugin, Task
from zoo_plugins.networks import Timm
from zoo_plugins.networks.blocks import Head, Pointwise, Residual, Stem, cropped_like, padded, unit

_GREY, _CONTRAST = 0.4, 3.0  # bring our images near the mean 0 and variance 1 that pretrained encoders expect
_MOST_WIDTH = 64  # the most channels that a decoder level has


def _create(options: Timm, channels: int, pretrained: bool, **more: Any) -> Any:
    import timm

    if not timm.is_model(options.encoder):
        raise UsageError(f"timm has no model named {options.encoder!r}")

    def create() -> nn.Module:
        return timm.create_model(options.encoder, pretrained, features_only=True, in_chans=channels, **more)

    if pretrained:
        with talking_to_hub(f"the pretrained encoder {options.encoder}"):
            return create()
    try:
        return create()
    except (RuntimeError, AttributeError) as error:
        raise UsageError(f"timm gives no feature maps of {options.encoder}: {error}") from None


class SliceEncoder(nn.Module):
    """Encodes slices (N, channel, Y, Z) into one feature map for each of `strides`."""

    def __init__(self, options: Timm, channels: int, pretrained: bool) -> None:
        super().__init__()
        probe = _create(options, channels, False)
        # If several feature maps have the same stride, as in a transformer, the last one is used.
        by_stride = {stride: index for index, stride in enumerate(probe.feature_info.reduction())}
        self.strides = sorted(s for s in by_stride if s <= max(options.max_stride, min(by_stride)))
        indices = [probe.feature_info.out_indices[by_stride[stride]] for stride in self.strides]
        self.model = _create(options, channels, pretrained, out_indices=indices)
        self.channels: list[int] = self.model.feature_info.channels()
        self._channels_last = "NHWC" in str(getattr(self.model, "output_fmt", ""))
        fixed = probe.pretrained_cfg.get("fixed_input_size")
        self.tile: tuple[int, int] | None = tuple(probe.pretrained_cfg["input_size"][1:]) if fixed else None
        self._drop_unused(channels)

    def _drop_unused(self, channels: int) -> None:
        """Freeze the layers that some encoders keep after the last wanted map. They get no gradient."""
        with torch.enable_grad(), warnings.catch_warnings(action="ignore"):
            size = self.tile or (2 * self.strides[-1],) * 2
            maps = self.model.eval()(torch.zeros(1, channels, *size))
            parameters = list(self.model.parameters())
            used = torch.autograd.grad([part.sum() for part in maps], parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, used, strict=True):
            parameter.requires_grad_(gradient is not None)
        self.model.train()

    def _maps(self, slices: Tensor) -> list[Tensor]:
        maps = self.model(slices.contiguous(memory_format=torch.channels_last))
        return [part.movedim(-1, 1) for part in maps] if self._channels_last else maps

    def forward(self, slices: Tensor) -> list[Tensor]:
        """Encode slices. An encoder of fixed input size gets tiles, since resizing would change the scale."""
        if self.tile is None:
            return self._maps(slices)
        rows = [
            [self._maps(tile) for tile in row.split(self.tile[1], 3)] for row in slices.split(self.tile[0], 2)
        ]
        levels = range(len(self.strides))
        return [
            torch.cat([torch.cat([maps[n] for maps in row], dim=3) for row in rows], dim=2) for n in levels
        ]


class Level(nn.Module):
    """Up-samples within the slices, merges through the skip connector, and refines across the slices too."""

    def __init__(self, below: int, width: int, skip: SkipPlugin) -> None:
        super().__init__()
        self.narrow = unit(Pointwise(below, width, bias=False), "relu")
        self.skip = skip.build(width, width)
        self.refine = nn.Sequential(
            unit(Pointwise(skip.out_channels(width, width), width, bias=False), "relu"),
            Residual(width, 1, "relu"),
        )

    def forward(self, encoded: Tensor, below: Tensor) -> Tensor:
        return self.refine(self.skip(encoded, functional.interpolate(self.narrow(below), encoded.shape[2:])))


class SliceStackNetwork(nn.Module):
    """A 2D encoder with a 3D decoder.

    No encoder keeps the full resolution, so the top level folds 2×2 pixels into channels, and the head
    unfolds them.
    """

    def __init__(self, task: Task, options: Timm, skip: SkipPlugin) -> None:
        super().__init__()
        self._axis, self._neighbours = 2 + task.slice_axis, options.neighbours
        channels = task.in_channels * (1 + 2 * options.neighbours)
        self.encoder = SliceEncoder(options, channels, options.pretrained and task.untrained)
        self._multiples = (1, *(self.encoder.tile or (max(2, self.encoder.strides[-1]),) * 2))
        widths = [min(_MOST_WIDTH, options.width * max(1, stride // 2)) for stride in self.encoder.strides]
        pairs = zip(self.encoder.channels, widths, strict=True)
        self.lateral = nn.ModuleList(unit(Pointwise(c, width, bias=False), "relu") for c, width in pairs)
        self.detail = Stem(task.in_channels, options.width, (1, 2, 2), "relu")
        self.deepest = Residual(widths[-1], 1, "relu")
        levels = pairwise([options.width, *widths])
        self.decoder = nn.ModuleList(Level(below, width, skip) for width, below in levels)
        self.head = Head(options.width, task.out_channels, (1, 2, 2))

    def forward(self, image: Tensor) -> Tensor:
        slices = image.movedim(self._axis, 2)
        volume = padded(slices, self._multiples)
        count, offsets = volume.shape[2], torch.arange(-self._neighbours, self._neighbours + 1)
        around = (torch.arange(count)[:, None] + offsets).clamp(0, count - 1).to(image.device)
        stacks = volume[:, :, around].movedim(2, 1).flatten(2, 3).flatten(0, 1)
        maps = (
            part.unflatten(0, (-1, count)).movedim(1, 2)
            for part in self.encoder((stacks - _GREY) * _CONTRAST)
        )
        encoded = [
            self.detail(volume),
            *(narrow(part) for narrow, part in zip(self.lateral, maps, strict=True)),
        ]
        features = self.deepest(encoded.pop())
        for level in reversed(self.decoder):
            features = level(encoded.pop(), features)
        return cropped_like(self.head(features), slices).movedim(2, self._axis)
