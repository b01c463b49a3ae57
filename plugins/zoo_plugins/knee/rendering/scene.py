"""One knee, posed and imaged at random, and the data set of such scenes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from zoo_core.errors import UsageError
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.resample import crop
from zoo_core.imaging.volume import Scan, Volume
from zoo_core.interfaces import Dataset
from zoo_core.values import Sample
from zoo_plugins.knee.rendering.acquisition import Acquisition, acquire, draw_acquisition, shade
from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import Canvas, world_axes
from zoo_plugins.knee.rendering.contrast import Contrast, draw_contrast
from zoo_plugins.knee.rendering.joint import paint
from zoo_plugins.knee.rendering.wear import Wear, random_wear
from zoo_plugins.knee.tissues import CARTILAGES, TISSUES

Knee = Callable[[], Anatomy]
_POINT_STEP_MM = 2.0
_SLAB_VOXELS = 600_000  # painted at a time, which bounds the memory that a whole scan takes


@dataclass(frozen=True)
class Pose:
    """From the scanner's millimetres to the anatomy's: a matrix, and a sine wave for each of its entries."""

    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    waves: np.ndarray = field(default_factory=lambda: np.zeros((3, 3, 3)))
    """For each entry: amplitude, radians a millimetre, and phase."""

    def anatomical(self, grid: Grid) -> list[Tensor]:
        axes, position = world_axes(grid), []
        for row, waves in zip(self.matrix, self.waves, strict=True):
            x, y, z = (
                torch.from_numpy(entry * axis + height * np.sin(rate * axis + phase)).float()
                for entry, axis, (height, rate, phase) in zip(row, axes, waves, strict=True)
            )
            position.append(x[:, None, None] + y[:, None] + z)
        return position


def draw_pose(rng: np.random.Generator) -> Pose:
    turn = Rotation.from_rotvec(rng.normal(0, (11, 6, 9)), degrees=True).as_matrix()
    scale = np.exp(rng.uniform(-0.12, 0.17) + rng.uniform(-0.06, 0.06, 3))
    scale[0] *= rng.choice([-1, 1])
    waves = rng.uniform((0, 0.03, 0), (1.3, 0.1, 2 * np.pi), (3, 3, 3))
    return Pose(scale[:, None] * turn, waves)


def draw_field_of_view(rng: np.random.Generator) -> Grid:
    """Mostly a whole knee; at times one with a side cut off."""
    extent, centre = rng.uniform((80, 130, 120), (140, 190, 190)), rng.normal((0, 0, 10), (4, 8, 10))
    if rng.random() < 0.15:
        axis = rng.integers(3)
        centre[axis] += rng.choice([-1, 1]) * rng.uniform(0.15, 0.45) * extent[axis]
    return Grid.centred(extent.astype(int).tolist(), (1, 1, 1), centre)


@dataclass(frozen=True)
class KneeScene:
    anatomy: Anatomy
    grid: Grid
    pose: Pose
    contrast: Contrast
    acquisition: Acquisition
    wear: Wear | None
    seed: int
    structures = TISSUES

    def points(self, structure: str) -> np.ndarray:
        return self.anatomy.points[TISSUES[_channel(structure)]] @ np.linalg.inv(self.pose.matrix).T

    def sample(self, grid: Grid, structures: Sequence[str]) -> Sample:
        channels = [_channel(structure) for structure in structures]
        image, labels = torch.empty(grid.shape), torch.empty(len(channels), *grid.shape)
        rows = max(1, _SLAB_VOXELS // (grid.shape[1] * grid.shape[2]))
        for start in range(0, grid.shape[0], rows):
            box = Box((start, 0, 0), (min(start + rows, grid.shape[0]), *grid.shape[1:]))
            canvas = Canvas(grid.crop(box), self.pose.anatomical(grid.crop(box)), self.seed)
            painted, shares = paint(canvas, self.anatomy, self.contrast, self.wear)
            image[box.slices] = shade(canvas, painted, self.acquisition)
            labels[box.slices] = shares[channels]
        image = acquire(image, grid, self.acquisition, self.seed)
        view = grid.covering(self.grid)
        if view.intersect(grid.box) != grid.box:
            back = grid.box.relative_to(view)
            seen = crop(torch.ones(1).expand(view.shape), back) > 0
            image, labels = image.where(seen, torch.nan), labels * seen
        return Sample(image, labels, self.anatomy.person, (True,) * len(channels))


def _channel(structure: str) -> int:
    if structure not in TISSUES:
        raise UsageError(f"a rendered knee has no {structure!r}; choose from: {', '.join(TISSUES)}")
    return TISSUES.index(structure)


class RenderedKnees(Dataset):
    """Each knee is loaded when it is drawn, so that memory does not grow with their number."""

    structures = TISSUES

    def __init__(self, knees: Sequence[Knee], held_out: Sequence[Knee] = ()) -> None:
        self.knees = knees
        self.validation = RenderedKnees(held_out) if held_out else None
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
        return KneeScene(
            self.knees[int(rng.integers(len(self)))](),
            draw_field_of_view(rng),
            draw_pose(rng),
            draw_contrast(rng),
            draw_acquisition(rng),
            wear=random_wear,
            seed=int(rng.integers(2**31)),
        )


def dess_like_scene(
    anatomy: Anatomy, seed: int, spacing: Sequence[float], wear: Wear | None = None
) -> KneeScene:
    """The knee as it lies, over its whole map, with a DESS contrast."""
    grid = anatomy.grid.respaced(spacing)
    acquisition = Acquisition(tuple(spacing), blur_mm=0.25, noise=0.07, shading=0.15, gamma=1.0)
    contrast = draw_contrast(np.random.default_rng(seed), "dess")
    return KneeScene(anatomy, grid, Pose(), contrast, acquisition, wear, seed)


def dess_like_scan(
    anatomy: Anatomy,
    seed: int,
    spacing: Sequence[float],
    wear: Wear | None = None,
    tissues: Sequence[str] = CARTILAGES,
) -> tuple[Scan, dict[str, Tensor]]:
    """The image of that scene, and each tissue's true mask."""
    scene = dess_like_scene(anatomy, seed, spacing, wear)
    sample = scene.sample(scene.grid, tissues)
    masks = dict(zip(tissues, sample.labels > 0.5, strict=True))
    return Scan(Volume(sample.image.numpy(), scene.grid.affine)), masks
