"""Batches of patches. Each is decided by the seed and the step alone, so a resumed run sees the same ones."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo_core.base.errors import InputError
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.resample import crop
from zoo_core.interfaces.data import Dataset, Scene
from zoo_core.interfaces.values import Sample
from zoo_core.registry.config import PatchStageSettings, Size, Spacing
from zoo_core.training.loader import Loader
from zoo_core.training.scaling import Scaling

_REPLAY_VOXELS = 25_000_000
_MOST_REPLAYED = 160
_JITTER = 0.18  # of the window's size
_DRAWS = 10_000


def seeded(seed: int, purpose: str, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), index])


def draw_scene(data: Dataset, structures: Sequence[str], rng: np.random.Generator) -> Scene:
    """A scene that labels at least one of `structures`."""
    for _ in range(_DRAWS):
        scene = data.draw(rng)
        if any(name in scene.structures for name in structures):
            return scene
    raise InputError(f"none of {_DRAWS} subjects drawn from the data labels {' or '.join(structures)}")


def window(
    scene: Scene, grid: Grid, shape: Sequence[int], focus: Sequence[str], rng: np.random.Generator
) -> Box:
    """A box on `grid` near a random point of one of the `focus` structures, with its centre in view."""
    focus = [name for name in focus if name in scene.structures]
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


class Batch(NamedTuple):
    images: Tensor
    labels: Tensor
    labelled: Tensor | None
    """(batch, structure, 1, 1, 1); None if every sample labels every structure."""

    @classmethod
    def of(cls, samples: Sequence[Sample], device: torch.device) -> "Batch":
        """Of samples whose images are scaled. Smaller ones are padded to the size of the largest."""
        whole = Box.hull(Box.of(sample.image.shape) for sample in samples)
        labelled = torch.tensor([sample.labelled for sample in samples])
        return cls(
            torch.stack([crop(sample.image, whole) for sample in samples])[:, None].to(device),
            torch.stack([crop(sample.labels, whole) for sample in samples]).to(device).float(),
            None if labelled.all() else labelled[..., None, None, None].to(device),
        )


@dataclass(frozen=True)
class Patches:
    """Patches about the `focus` structures. Without a `size` they are the `roi`, or else the whole scan.

    Their images have had the first half of `scaling`.
    """

    data: Dataset
    seed: int
    purpose: str
    spacing: Spacing
    focus: tuple[str, ...]
    further: tuple[str, ...]
    """Structures that are labelled besides."""
    scaling: Scaling
    size: Size | None
    roi: Size | None

    def __call__(self, index: int) -> Sample:
        rng = seeded(self.seed, self.purpose, index)
        scene = draw_scene(self.data, self.focus, rng)
        grid = scene.grid.respaced(self.spacing)
        if self.size:
            grid = grid.crop(window(scene, grid, self.size, self.focus, rng))
        elif self.roi:
            grid = grid.crop(roi_window(scene, grid, self.roi, self.focus[0], rng))
        count = len(self.focus) + len(self.further)
        names = list(dict.fromkeys([*self.focus, *self.further, *self.scaling.anchors]))
        sample = scene.sample(grid, names)
        anchors = sample.labels[[names.index(name) for name in self.scaling.anchors]]
        image = self.scaling.relative(sample.image, anchors)
        return Sample(image, sample.labels[:count].half(), sample.person, sample.labelled[:count])


class Batches:
    """New patches, and recent ones shown again, half of the time in a mirror. They wait on `device`."""

    def __init__(
        self,
        patches: Patches,
        stage: PatchStageSettings,
        mirror_axis: int | None,
        workers: int,
        device: torch.device,
    ) -> None:
        self.patches, self._stage, self.loader = patches, stage, Loader(patches, workers)
        self._mirror, self._device = [] if mirror_axis is None else [mirror_axis - 3], device
        fitting = min(_MOST_REPLAYED, _REPLAY_VOXELS // math.prod(patches.size)) if patches.size else 4
        self._pool = stage.replay_pool or fitting
        self._recent: dict[int, Sample] = {}

    def _load(self, index: int) -> Sample:
        sample = self.loader[index]
        return replace(sample, image=sample.image.to(self._device), labels=sample.labels.to(self._device))

    def samples(self, step: int) -> list[Sample]:
        rng = seeded(self.patches.seed, f"{self.patches.purpose} batch", step)
        fresh, replayed = self._stage.batch - self._stage.replayed, self._stage.replayed
        first = step * fresh
        oldest = max(0, first - self._pool) if replayed else first
        self._recent = {i: self._recent.get(i) or self._load(i) for i in range(oldest, first + fresh)}
        again = rng.integers(oldest, max(oldest + 1, first), replayed).tolist()
        shown: list[tuple[Sample, list[int]]] = [(self._recent[i], []) for i in range(first, first + fresh)]
        shown += [(self._recent[index], self._mirror if rng.integers(2) else []) for index in again]
        scaled = self.patches.scaling.network_input
        return [
            replace(s, image=scaled(s.image.flip(axes), rng), labels=s.labels.flip(axes)) for s, axes in shown
        ]
