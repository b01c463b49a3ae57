"""From an image to a network's input, the same in training and in inference."""

import numpy as np
import torch
from torch import Tensor

from zoo_core.base.errors import InputError

_PERCENTILES = (1.0, 97.0)
_RANGE = (-0.25, 3.0)
_OUTLIER = 20.0  # times the span between the levels
_VOXELS_LOOKED_AT = 50_000


def as_image(voxels: np.ndarray) -> Tensor:
    """A float32 copy, laid out in memory as `voxels` is.

    What is not finite is 0, and no voxel is bright enough to swamp its neighbours.
    """
    values = np.array(voxels, np.float32, order="K")
    image = torch.from_numpy(values)
    if voxels.dtype.kind == "f":
        image.nan_to_num_(0.0, 0.0, 0.0)
    dark, bright = levels(image)
    image.clamp_(dark - _OUTLIER * (bright - dark), bright + _OUTLIER * (bright - dark))
    if np.ptp(values[::8, ::8, ::8]) == 0 and np.ptp(values) == 0:
        raise InputError(f"the image is blank: every voxel is {values[0, 0, 0]:g}")
    return image


def levels(image: Tensor) -> tuple[float, float]:
    """Estimate an image's dark and bright intensity levels from percentiles of a subsample."""
    step = max(1, round((image.numel() / _VOXELS_LOOKED_AT) ** (1 / 3)))
    values = image[::step, ::step, ::step].cpu().numpy()
    values = values[np.isfinite(values)]
    dark, bright = np.percentile(values, _PERCENTILES).tolist() if values.size else (0.0, 0.0)
    if bright <= dark:  # nearly all of it is one value, as in a masked or widely padded image
        above = values[values > dark]
        bright = float(np.percentile(above, _PERCENTILES[1])) if above.size else dark + 1
    return dark, bright


def between_levels(image: Tensor) -> Tensor:
    """Rescale an image so that its dark level is 0 and its bright level is 1, and clip outliers."""
    dark, bright = levels(image)
    return (image - dark).div_(bright - dark).clamp_(*_RANGE)


def normalise(image: Tensor) -> Tensor:
    """Like `between_levels`, but NaN, which marks what was not scanned, becomes 0."""
    return between_levels(image).nan_to_num_(0.0)
