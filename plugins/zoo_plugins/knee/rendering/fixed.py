"""The fixed DESS-like images on which weights are scored.

Their recipe is `fixed.json`, which writes out every range, so that changes to the training images leave
them as they are. A test pins the recipe and the images that it gives.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from torch import Tensor

from zoo_core.imaging import Scan, Volume
from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.pose import Placement
from zoo_plugins.knee.rendering.ranges import Rendering
from zoo_plugins.knee.rendering.scene import KneeScene
from zoo_plugins.knee.rendering.wear import Wear, unworn
from zoo_plugins.knee.tissues import CARTILAGES

RECIPE = Path(__file__).with_name("fixed.json")


@cache
def recipe(spacing: tuple[float, ...]) -> Rendering:
    """The scanner's voxels are those of the image."""
    ranges = json.loads(RECIPE.read_bytes())
    ranges["acquisition"] |= {"slice_mm": spacing[0], "pixel_mm": min(spacing[1:])}
    return Rendering.model_validate(ranges)


def dess_like_scene(anatomy: Anatomy, seed: int, spacing: Sequence[float], wear: Wear = unworn) -> KneeScene:
    """The knee as it lies, over its whole map."""
    return KneeScene(anatomy, anatomy.grid.respaced(spacing), Placement(), recipe(tuple(spacing)), wear, seed)


def dess_like_scan(
    anatomy: Anatomy,
    seed: int,
    spacing: Sequence[float],
    wear: Wear = unworn,
    tissues: Sequence[str] = CARTILAGES,
) -> tuple[Scan, dict[str, Tensor]]:
    """The image of that scene, and each tissue's true mask."""
    scene = dess_like_scene(anatomy, seed, spacing, wear)
    sample = scene.sample(scene.grid, tissues)
    masks = dict(zip(tissues, sample.labels > 0.5, strict=True))
    return Scan(Volume(sample.image.numpy(), scene.grid.affine)), masks
