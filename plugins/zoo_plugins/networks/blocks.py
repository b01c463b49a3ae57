"""Layers that the networks share."""

import math
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

UNLIKELY = -3.0  # the logit with which an untrained network starts for the foreground
NORM_MOMENTUM = 0.03


class Pointwise(nn.Conv3d):
    """A 1×1×1 convolution, run as a matrix product: several times faster on a CPU."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__(in_channels, out_channels, 1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input.movedim(1, -1), self.weight.flatten(1), self.bias).movedim(-1, 1)


def padded(image: Tensor, multiples: Sequence[int]) -> Tensor:
    """Pad an image with zeros at the far end of each axis, up to a size that `multiples` divide."""
    missing = [-size % multiple for size, multiple in zip(image.shape[2:], multiples, strict=True)]
    return functional.pad(image, (0, missing[2], 0, missing[1], 0, missing[0]))


def cropped_like(logits: Tensor, image: Tensor) -> Tensor:
    """Undo `padded`."""
    if logits.shape[2:] == image.shape[2:]:  # even a slice of everything costs a copy of the gradient
        return logits
    return logits[:, :, : image.shape[2], : image.shape[3], : image.shape[4]]


def nonlinearity(name: str, channels: int) -> nn.Module:
    return nn.PReLU(channels) if name == "prelu" else nn.ReLU(inplace=True)


def unit(convolution: nn.Conv3d | nn.ConvTranspose3d, activation: str | None) -> nn.Sequential:
    """A convolution, batch normalisation and, unless None, an activation."""
    channels = convolution.out_channels
    after = [nonlinearity(activation, channels)] if activation else []
    return nn.Sequential(convolution, nn.BatchNorm3d(channels, momentum=NORM_MOMENTUM), *after)


def conv3(in_channels: int, out_channels: int, dilation: int = 1) -> nn.Conv3d:
    return nn.Conv3d(in_channels, out_channels, 3, padding=dilation, dilation=dilation, bias=False)


class Residual(nn.Module):
    def __init__(self, channels: int, convolutions: int, activation: str) -> None:
        super().__init__()
        between = [*[activation] * (convolutions - 1), None]
        self.body = nn.Sequential(*(unit(conv3(channels, channels), name) for name in between))
        self.activation = nonlinearity(activation, channels)

    def forward(self, features: Tensor) -> Tensor:
        return self.activation(self.body(features).add_(features))


class Stem(nn.Module):
    """Folds each block of `stride` voxels into channels, losing nothing, then convolves."""

    def __init__(self, in_channels: int, out_channels: int, stride: Sequence[int], activation: str) -> None:
        super().__init__()
        self.stride = tuple(stride)
        self.convolve = unit(conv3(in_channels * math.prod(stride), out_channels), activation)

    def forward(self, image: Tensor) -> Tensor:
        for axis in (2, 1, 0):
            image = image.unflatten(2 + axis, (-1, self.stride[axis]))
        return self.convolve(image.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).movedim(-1, 1))


class Head(nn.Module):
    """The stem's counterpart: predicts every voxel of a block, so the output has full resolution."""

    def __init__(self, in_channels: int, out_channels: int, stride: Sequence[int]) -> None:
        super().__init__()
        self.stride = tuple(stride)
        self.predict = Pointwise(in_channels, out_channels * math.prod(stride))
        # Starting with little foreground everywhere spares a binary network its first hundred steps.
        assert self.predict.bias is not None
        nn.init.constant_(self.predict.bias, UNLIKELY)

    def forward(self, features: Tensor) -> Tensor:
        blocks = self.predict(features).unflatten(1, (-1, *self.stride))
        size = [count * stride for count, stride in zip(features.shape[2:], self.stride, strict=True)]
        return blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(len(features), -1, *size)
