"""From an image to a network's input, the same in training and in inference."""

import numpy as np
from torch import Tensor

_PERCENTILES = (1.0, 97.0)
_RANGE = (-0.25, 3.0)
_VOXELS_LOOKED_AT = 50_000


def normalise(image: Tensor) -> Tensor:
    """Take an image's dark and bright levels to 0 and 1. NaN, which marks what was not scanned, becomes 0."""
    step = max(1, round((image.numel() / _VOXELS_LOOKED_AT) ** (1 / 3)))
    values = image[::step, ::step, ::step].cpu().numpy()
    values = values[np.isfinite(values)]
    dark, bright = np.percentile(values, _PERCENTILES).tolist() if values.size else (0.0, 0.0)
    if bright <= dark:  # nearly all of it is one value, as in a masked or widely padded image
        above = values[values > dark]
        bright = float(np.percentile(above, _PERCENTILES[1])) if above.size else dark + 1
    return (image - dark).div_(bright - dark).clamp_(*_RANGE).nan_to_num_(0.0)
