"""What all painters of one canvas share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas
from zoo_plugins.knee.rendering.draws import Drawn, Ranges, stream
from zoo_plugins.knee.rendering.ranges import Rendering

_BEND_ZONE_MM = (0, 40)  # above the plateau; there soft tissue passes from the tibia's frame to the femur's


def draw_signals(ranges: Rendering, seed: int) -> Drawn:
    """Choose a family of sequences, and draw each tissue's signal in it."""
    families = list(ranges.sequences.values())
    shares = np.array([family.share for family in families])
    chosen = stream(seed, "family").choice(len(families), p=shares / shares.sum())
    return Drawn(families[chosen], seed)


@dataclass(frozen=True)
class Painting:
    canvas: Canvas
    knee: Anatomy
    ranges: Rendering
    seed: int

    def draw(self, ranges: Ranges) -> Drawn:
        return Drawn(ranges, self.seed)

    @cached_property
    def signal(self) -> Drawn:
        return draw_signals(self.ranges, self.seed)

    @cached_property
    def solids(self) -> Tensor:
        """On the sparse canvas: the distances to the three bones, then to each with all its cartilage."""
        return self.knee.distances(self.canvas.sparse.position)

    @cached_property
    def limb(self) -> list[Tensor]:
        """On the sparse canvas: each voxel's position in the limb before it was bent."""
        shin = self.canvas.sparse.position
        low, high = _BEND_ZONE_MM
        share = ((shin[2] - low) / (high - low)).clamp_(0, 1)
        thigh = self.knee.as_in_map(0, shin)
        return [torch.lerp(below, above, share) for below, above in zip(shin, thigh, strict=True)]
