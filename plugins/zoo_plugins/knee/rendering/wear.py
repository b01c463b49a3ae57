"""What disease does to the plates."""

from collections.abc import Callable

import torch
from torch import Tensor

from zoo_plugins.knee.rendering.canvas import Canvas

Wear = Callable[[Canvas, Tensor], tuple[Tensor, Tensor]]
"""From the three plates' thickness to their new one, and the share of that which focal defects take."""


def random_wear(c: Canvas, thickness: Tensor) -> tuple[Tensor, Tensor]:
    """Thinning or swelling, wide bare areas or nothing left, and defects with steep walls.

    Without these, networks learn to paint cartilage wherever a knee usually has it.
    """
    factor = (c.between(0.75, 1.25) + c.between(0, 0.12) * c.noise(12)).clamp_(0.4, 1.3)
    bare = ((c.noise(c.between(15, 30)) - c.between(-0.3, 0.8)) * c.between(1.5, 5)).clamp_(0, 1)
    states = (factor, factor * (1 - bare), torch.zeros_like(factor))
    factors = torch.stack([states[state] for state in c.rng.choice(3, size=3, p=(0.84, 0.09, 0.07))])
    thinned = (thickness * factors - c.sometimes(0.35, 0, 0.6)).relu_()
    size = c.between(2.5, 5)
    defects = c.inside((c.between(0.9, 1.6) - c.noise(size)) * size, c.sometimes(0.3, 0, 1.5))
    return thinned, defects * min(1.0, c.sometimes(0.7, 0.6, 5))
