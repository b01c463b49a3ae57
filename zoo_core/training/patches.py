"""Batches of patches. Each is decided by the seed and the step alone, so a resumed run sees the same ones."""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from zoo_core.config import PatchStage, Spacing, Training
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.resample import crop
from zoo_core.interfaces import Dataset, Scene
from zoo_core.preprocessing import normalise

_REPLAY_POOL = 48
_JITTER = 0.18  # of the window's size


def seeded(seed: int, purpose: str, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def window(
    scene: Scene, grid: Grid, shape: Sequence[int], focus: Sequence[str], rng: np.random.Generator
) -> Box:
    """A box on `grid` near a random point of one of the `focus` structures, with its centre in view."""
    points = scene.points(focus[int(rng.integers(len(focus)))])
    centre = grid.to_index(rng.choice(points)) if len(points) else rng.uniform(0, grid.shape)
    centre += rng.normal(0, _JITTER, 3) * shape
    margin = np.minimum(shape, grid.shape) / 3
    return Box.centred(np.clip(centre, margin, grid.shape - margin), shape)


def roi_window(scene: Scene, grid: Grid, shape: Sequence[int], name: str, rng: np.random.Generator) -> Box:
    """A box about all of a structure, off centre by as much as a localizer's may be."""
    points = grid.to_index(scene.points(name))
    centre = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else grid.box.centre
    return Box.centred(centre + rng.normal(0, 0.02, 3) * shape, shape)


def augmented(image: Tensor, rng: np.random.Generator) -> Tensor:
    """Normalise, with an error in the levels: those of a patch are not those of the ROI around it."""
    return normalise(image) * float(np.exp(rng.normal(0.05, 0.2))) + (rng.normal(0, 0.03) * ~image.isnan())


class Patches:
    """Patches labelled with `structures`. Without a patch size they are the `roi`, or else the whole scan."""

    def __init__(
        self,
        purpose: str,
        data: Dataset,
        training: Training,
        stage: PatchStage,
        spacing: Spacing,
        structures: Sequence[str],
        roi: Sequence[int] | None = None,
    ) -> None:
        self._purpose, self._data, self._training, self._stage = purpose, data, training, stage
        self._spacing, self._structures, self._roi = spacing, structures, roi
        self._patch = lru_cache(2 * _REPLAY_POOL if stage.replayed else 0)(self._draw)

    def _draw(self, index: int) -> tuple[Tensor, Tensor]:
        rng = seeded(self._training.seed, self._purpose, index)
        scene = self._data.draw(rng)
        grid = scene.grid.respaced(self._spacing)
        if self._stage.patch:
            grid = grid.crop(window(scene, grid, self._stage.patch, self._structures, rng))
        elif self._roi:
            grid = grid.crop(roi_window(scene, grid, self._roi, self._structures[0], rng))
        sample = scene.sample(grid, self._structures)
        return sample.image, sample.labels

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Images (batch, 1, ...) and labels (batch, structure, ...): new patches, recent ones mirrored."""
        rng = seeded(self._training.seed, f"{self._purpose} batch", step)
        fresh = self._stage.batch - self._stage.replayed
        first = step * fresh
        patches = [self._patch(index) for index in range(first, first + fresh)]
        mirror = [] if self._training.mirror_axis is None else [self._training.mirror_axis - 3]
        for index in rng.integers(max(0, first - _REPLAY_POOL), max(1, first), self._stage.replayed).tolist():
            image, labels = self._patch(index)
            patches.append((image.flip(mirror), labels.flip(mirror)))
        whole = Box.hull(Box.of(image.shape) for image, _ in patches)
        images = [crop(augmented(image, rng), whole) for image, _ in patches]
        return torch.stack(images)[:, None], torch.stack([crop(labels, whole) for _, labels in patches])
