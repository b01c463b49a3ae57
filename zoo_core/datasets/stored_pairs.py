"""A checked image and its labels in a run's cache, from which a patch is read without loading the rest."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from zoo_core.base.errors import InputError
from zoo_core.base.files import atomic
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import as_image, levels
from zoo_core.imaging.resample import resample_to
from zoo_core.interfaces.items import Item

_COARSE_MM = 1.2  # a second copy at this spacing spares the localizer's patches most of their reading
_POINTS = 2000
_BRIGHTEST = 100.0


@dataclass(frozen=True)
class StoredPair:
    """Its grid runs along the world's axes, about the origin."""

    folder: Path
    person: str
    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    numbers: dict[str, int]
    """Of the structures that it shows. One that is missing from a case is taken as not labelled there."""
    volumes_mm3: dict[str, float]
    extents_mm: dict[str, list[float]]
    image_digest: str
    labels_digest: str

    @property
    def grid(self) -> Grid:
        return Grid.centred(self.shape, self.spacing_mm)

    def points(self, structure: str) -> np.ndarray:
        with np.load(self.folder / "points.npz") as points:
            return points[structure] if structure in self.numbers else np.zeros((0, 3))

    def read(self, target: Grid, pose: np.ndarray, structures: list[str]) -> Tensor:
        """The image, then each structure's share, on `target`, with the pair moved by the affine `pose`."""
        coarse = target.spacing.min() >= _COARSE_MM
        grid = _coarse(self.grid) if coarse else self.grid
        source = Grid(grid.shape, pose @ grid.affine)
        box = source.covering(target).grow(2).intersect(source.box)
        if box is None:
            return torch.full((1 + len(structures), *target.shape), torch.nan)
        numbers = [self.numbers[name] for name in structures]
        # Mapped for a moment only, so that the memory of a run does not grow with its data.
        if coarse:
            channels = [0, *(1 + list(self.numbers).index(name) for name in structures)]
            values = np.load(self.folder / "coarse.npy", mmap_mode="r")[box.slices][channels]
        else:
            image, labels = (
                np.load(self.folder / f"{n}.npy", mmap_mode="r")[box.slices] for n in ("image", "labels")
            )
            values = np.stack([image, *(labels == number for number in numbers)], dtype=np.float32)
        return resample_to(torch.from_numpy(np.asarray(values)).float(), source.crop(box), target, torch.nan)


def _coarse(grid: Grid) -> Grid:
    return grid.respaced(np.maximum(grid.spacing, _COARSE_MM))


def store(item: Item, cache: Path) -> StoredPair:
    """Check a pair and keep it in `cache`, unless its files are there already. Of a test case, no voxels."""
    folder = cache / _key(item)
    if item.problem or not folder.exists():
        with atomic(folder) as new:
            new.mkdir()
            _write(item, new)
    return StoredPair(folder, item.person or item.name, **json.loads((folder / "pair.json").read_bytes()))


def _key(item: Item) -> str:
    paths = [path.resolve() for path in (item.image, item.labels) if path and path.exists()]
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    states = [(os.fsencode(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    facts = (states, item.name, item.scheme, item.split == "test")
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def _write(item: Item, folder: Path) -> None:
    volume, labels = item.read()
    assert volume and item.scheme
    volume, labels = volume.canonical(), labels.canonical()
    numbered, grid = np.ascontiguousarray(item.scheme.numbered(labels.voxels)), labels.grid
    grid = Grid.centred(grid.shape, grid.spacing)
    boxes = {name: Box.around(numbered == n) for n, name in enumerate(item.scheme.structures, start=1)}
    numbers = {name: n for n, (name, box) in enumerate(boxes.items(), start=1) if box}
    if not numbers:
        raise InputError("its label map is empty")
    image = as_image(volume.voxels)
    dark, bright = levels(image)
    image = image.sub_(dark).div_(bright - dark).clamp_(0, _BRIGHTEST)
    pixels = image.half().contiguous().numpy()
    points, volumes, extents, coarse = {}, {}, {}, [resample_to(image, grid, _coarse(grid))]
    for name, box in ((name, box) for name, box in boxes.items() if box):
        mask = numbered[box.slices] == numbers[name]
        inside = np.flatnonzero(mask)
        chosen = np.random.default_rng(0).choice(inside, _POINTS)
        points[name] = grid.crop(box).to_world(np.stack(np.unravel_index(chosen, mask.shape), axis=1))
        volumes[name], extents[name] = len(inside) * grid.voxel_mm3, (grid.spacing * box.shape).tolist()
        coarse.append(resample_to(torch.from_numpy(numbered == numbers[name]).float(), grid, _coarse(grid)))
    if item.split != "test":
        np.save(folder / "image.npy", pixels)
        np.save(folder / "labels.npy", numbered)
        np.save(folder / "coarse.npy", torch.stack(coarse).half().numpy())
        np.savez(folder / "points.npz", allow_pickle=False, **points)
    record = {
        "shape": grid.shape,
        "spacing_mm": grid.spacing.round(6).tolist(),
        "numbers": numbers,
        "volumes_mm3": volumes,
        "extents_mm": extents,
        "image_digest": hashlib.sha256(pixels.data).hexdigest(),
        "labels_digest": hashlib.sha256(numbered.data).hexdigest(),
    }
    (folder / "pair.json").write_text(json.dumps(record), "utf-8")
