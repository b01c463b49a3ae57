"""One knee, posed and imaged at random, and the data set of such scenes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging import Box, Grid, crop
from zoo_core.interfaces import Dataset, Sample
from zoo_plugins.knee.rendering.acquisition import acquire, shade
from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas, sum_of, world_axes
from zoo_plugins.knee.rendering.draws import Drawn
from zoo_plugins.knee.rendering.joint import paint
from zoo_plugins.knee.rendering.painting import Painting
from zoo_plugins.knee.rendering.pose import Placement, bent, field_of_view, place
from zoo_plugins.knee.rendering.ranges import Rendering
from zoo_plugins.knee.rendering.wear import Wear, random_wear
from zoo_plugins.knee.tissues import CARTILAGES, FLUID, TISSUES

AnatomyLoader = Callable[[], Anatomy]
RENDERED = (*TISSUES, FLUID)
_POINT_STEP_MM = 2.0
_SLAB_VOXELS = 700_000  # painted at a time, which bounds the memory that a whole scan takes
_ZERO_FILLED_BEYOND_MM = (45, 70)


@dataclass(frozen=True)
class KneeScene:
    anatomy: Anatomy
    grid: Grid
    placement: Placement
    ranges: Rendering
    wear: Wear
    seed: int
    structures = RENDERED

    def points(self, structure: str) -> np.ndarray:
        points = self.anatomy.points.get(structure, np.zeros((0, 3)))
        return points @ np.linalg.inv(self.placement.matrix).T

    def sample(self, grid: Grid, structures: Sequence[str]) -> Sample:
        labelled = tuple(name in RENDERED for name in structures)
        channels = [RENDERED.index(name) for name in structures if name in RENDERED]
        image, labels = torch.empty(grid.shape), torch.zeros(len(structures), *grid.shape)
        rows = max(1, _SLAB_VOXELS // (grid.shape[1] * grid.shape[2]))
        for start in range(0, grid.shape[0], rows):
            box = Box((start, 0, 0), (min(start + rows, grid.shape[0]), *grid.shape[1:]))
            canvas = Canvas(grid.crop(box), self.placement.anatomical)
            painting = Painting(canvas, self.anatomy, self.ranges, self.seed)
            painted, shares = paint(painting, self.wear)
            image[box.slices] = shade(painting, painted)
            labels[box.slices][torch.tensor(labelled, dtype=torch.bool)] = shares[channels]
        image = acquire(image, grid, Drawn(self.ranges.acquisition, self.seed))
        if (filled := self._zero_filled(grid)) is not None:
            image, labels = image * ~filled, labels * ~filled
        view = grid.covering(self.grid)
        if view.intersect(grid.box) != grid.box:
            back = grid.box.relative_to(view)
            seen = crop(torch.ones(1).expand(view.shape), back) > 0
            image, labels = image.where(seen, torch.nan), labels * seen
        return Sample(image, labels, self.anatomy.person, labelled)

    def _zero_filled(self, grid: Grid) -> Tensor | None:
        view = Drawn(self.ranges.field_of_view, self.seed)
        if not view.zero_filled:
            return None
        normal = view.rng.normal(size=3)
        position = torch.meshgrid(*(torch.from_numpy(a).float() for a in world_axes(grid)), indexing="ij")
        return sum_of(position, normal / np.linalg.norm(normal)) > view.rng.uniform(*_ZERO_FILLED_BEYOND_MM)


class RenderedKnees(Dataset):
    """Each knee is loaded when it is drawn, so that memory does not grow with their number."""

    structures = RENDERED

    def __init__(
        self, knees: Sequence[AnatomyLoader], held_out: Sequence[AnatomyLoader], ranges: Rendering
    ) -> None:
        self.knees, self.ranges = knees, ranges
        self.validation = RenderedKnees(held_out, (), ranges) if held_out else None
        shapes = hashlib.sha256(self.validation.fingerprint.encode() if self.validation else b"")
        for knee in (load() for load in knees):
            shapes.update(b"".join(knee.points[name].round(1).tobytes() for name in CARTILAGES))
        self.fingerprint = shapes.hexdigest()[:16]

    def extent_mm(self, structure: str) -> np.ndarray:
        found = (load().points[structure] for load in self.knees)
        return np.max([np.ptp(points, axis=0) for points in found if len(points)], axis=0) + _POINT_STEP_MM

    def __len__(self) -> int:
        return len(self.knees)

    def draw(self, rng: np.random.Generator) -> KneeScene:
        knee, ranges, seed = self.knees[int(rng.integers(len(self)))](), self.ranges, int(rng.integers(2**31))
        bend = Drawn(ranges.bend, seed)
        view = field_of_view(Drawn(ranges.field_of_view, seed))
        placement = place(Drawn(ranges.pose, seed), bend.flexion_degrees)
        return KneeScene(bent(knee, bend), view, placement, ranges, random_wear, seed)
