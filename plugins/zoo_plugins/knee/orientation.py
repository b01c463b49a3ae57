"""Testing a header's directions against the anatomy, by turning the image and asking the localizer again."""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo_core.imaging import Box, crop
from zoo_core.interfaces import Probabilities, confidence
from zoo_plugins.knee.tissues import CARTILAGES

_CUBE = (64, 64, 64)  # coarse voxels about the cartilage: enough to judge by, and quick
_TURNS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda cube: cube.flip(-1),
    lambda cube: cube.flip(-2),
    lambda cube: cube.transpose(-3, -2),
    lambda cube: cube.transpose(-3, -2).flip(-2),
)


def orientation_margin(image: Tensor, coarse: Probabilities, localize: Callable[[Tensor], Tensor]) -> float:
    """The localizer's confidence in `image` as it lies, less its best with the image turned.

    The turns are those that leave a jointed limb looking plausible: upside down, back to front, and a
    quarter turn either way about its long axis. Below zero, the header is probably wrong.
    """
    cartilage = coarse.values[1:][[name in CARTILAGES for name in coarse.names]].sum(dim=0)
    found = (cartilage > 0.5).nonzero().float()
    centre = found.mean(dim=0).numpy() if len(found) else coarse.grid.box.centre
    cube = crop(image, Box.centred(centre, _CUBE))
    logits = localize(torch.stack([cube, *(turn(cube) for turn in _TURNS)])[:, None])
    own, *turned = map(confidence, logits.softmax(dim=1))
    return own - max(turned)
