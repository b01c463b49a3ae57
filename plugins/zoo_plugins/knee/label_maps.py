"""Label maps without images, as anatomies to render."""

import tempfile
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo_core import BadCases, InputError
from zoo_core.datasets import attempt_all, cached
from zoo_core.imaging import Box, Grid, Scan, resample_to
from zoo_core.interfaces import Item
from zoo_plugins.knee.rendering.anatomy import FIELD_SPACING_MM, Anatomy, distance_field
from zoo_plugins.knee.rendering.fixed import dess_like_scan
from zoo_plugins.knee.rendering.ranges import Rendering
from zoo_plugins.knee.rendering.scene import RenderedKnees
from zoo_plugins.knee.tissues import BONES, CARTILAGES, check_tissues

OAI_SPACING = (0.7, 0.365, 0.365)


def open_label_maps(
    items: Sequence[Item], problems: Sequence[str], cache: Path, ranges: Rendering
) -> RenderedKnees:
    """The maps of the test people are not even read."""
    used = [item for item in items if item.split != "test" or item.problem]
    stored, failures = attempt_all(used, partial(store_anatomy, cache=cache))
    if problems or failures:
        raise BadCases([*problems, *failures])
    knees = [(item.split, partial(Anatomy.load, file, item.person or item.name)) for item, file in stored]
    train, val = ([knee for split, knee in knees if split == wanted] for wanted in ("train", "val"))
    return RenderedKnees(train, val, ranges)


def store_anatomy(item: Item, cache: Path) -> Path:
    """Make a map's distance fields, unless `cache` has them."""
    if item.problem or not item.labels.is_file():
        raise InputError(item.problem or f"{item.labels}: no such file")
    return cached(
        item, cache, lambda folder: Anatomy.of(_fields(item), FIELD_SPACING_MM, item.name).save(folder)
    )


def fixed_image(
    item: Item, spacing: Sequence[float] = OAI_SPACING, cache: Path | None = None, **options: Any
) -> tuple[Scan, dict[str, np.ndarray]]:
    """The DESS-like image on which a knee is scored, seeded by its file's name, and its true masks."""
    with tempfile.TemporaryDirectory() as scratch:
        knee = Anatomy.load(store_anatomy(item, cache or Path(scratch)), item.name)
        scan, truth = dess_like_scan(knee, zlib.crc32(item.labels.name.encode()), spacing, **options)
    return scan, {name: mask.numpy() for name, mask in truth.items()}


def _shares(mask: np.ndarray, source: Grid, target: Grid) -> Tensor:
    box = (Box.around(mask) or Box.of((1, 1, 1))).grow(4).intersect(source.box)
    assert box
    return resample_to(
        torch.from_numpy(np.ascontiguousarray(mask[box.slices])).float(), source.crop(box), target
    )


def _fields(item: Item) -> np.ndarray:
    assert item.scheme
    labels = item.read()[1].canonical()
    grid = labels.grid.respaced([FIELD_SPACING_MM] * 3)
    share = {name: _shares(mask, labels.grid, grid) for name, mask in item.masks(labels).items()}
    volumes = {name: float(part.sum()) * grid.voxel_mm3 for name, part in share.items()}
    check_tissues(volumes, f"the scheme {item.scheme.name}")
    missing = [name for name in BONES if not volumes.get(name)] + [c for c in CARTILAGES if c not in share]
    if missing:
        raise InputError(
            f"it has no {missing[0]}, but an image is rendered only from all bones and cartilages"
        )
    bones = [share[bone] for bone in BONES]
    coated = [bone + share[cartilage] for bone, cartilage in zip(bones, CARTILAGES, strict=True)]
    return torch.stack([distance_field(solid) for solid in (*bones, *coated)]).half().numpy()
