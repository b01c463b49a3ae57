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
from zoo_core.base.files import atomic, short_hash
from zoo_core.imaging.formats import companions
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import as_image, levels
from zoo_core.imaging.resample import resample_to
from zoo_core.interfaces.items import Item

_COARSE_MM = 1.2  # a second copy at this spacing spares the localizer's patches most of their reading
_POINTS = 2000
_BRIGHTEST = 100.0


@dataclass(frozen=True)
class StoredPair:
    """A checked image and its labels in a run's cache, from which patches are read without loading all.

    `open_pairs` makes them, and hands each to its `check`. The pair's grid runs along the world's axes and is
    centred on the origin.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import Variation, open_pairs, read_manifest
        >>> def check(pair):
        ...     print(pair.person, pair.grid.shape, round(pair.volumes_mm3["blob"]))
        ...     return pair
        >>> items = read_manifest(Path("data/manifest.csv"))[:1]
        >>> data = open_pairs(items, [], Path("cache"), Variation(10, 0.1, None, None), check)
        person1 (16, 16, 16) 512
    """

    folder: Path
    """The folder of its files. That of a test case holds no voxels."""
    person: str
    """Whom it shows."""
    shape: tuple[int, ...]
    """The number of voxels along each axis, in canonical order."""
    spacing_mm: tuple[float, ...]
    """The distance between voxels along each axis."""
    numbers: dict[str, int]
    """The stored label value of each structure that it shows.

    A structure that is missing from a case counts as not labelled there.
    """
    volumes_mm3: dict[str, float]
    """Each structure's volume."""
    extents_mm: dict[str, list[float]]
    """The size of each structure's bounding box along each axis."""
    image_digest: str
    """The sha256 of the stored image."""
    labels_digest: str
    """The sha256 of the stored labels."""

    @property
    def grid(self) -> Grid:
        """The grid of the stored image and labels."""
        return Grid.centred(self.shape, self.spacing_mm)

    def points(self, structure: str) -> np.ndarray:
        """Return world coordinates (N, 3) spread over a structure. N is 0 if the pair lacks it."""
        with np.load(self.folder / "points.npz") as points:
            return points[structure] if structure in self.numbers else np.zeros((0, 3))

    def read(self, target: Grid, pose: np.ndarray, structures: list[str]) -> Tensor:
        """Read the image and some structures on a grid.

        Args:
            target: The grid to read on.
            pose: A 4×4 affine by which the pair is moved first.
            structures: Names out of `numbers`.

        Returns:
            A tensor (1 + len(structures), X, Y, Z) with the image and then each structure's share of every
                voxel. It is NaN outside the field of view.
        """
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
    """Check a pair and keep it in `cache`, unless it is there already. A test case's voxels are not kept."""
    folder = cache / _key(item)
    if item.problem or not folder.exists():
        with atomic(folder) as new:
            new.mkdir()
            _write(item, new)
    return StoredPair(folder, item.person or item.name, **json.loads((folder / "pair.json").read_bytes()))


def _key(item: Item) -> str:
    paths = [path.resolve() for path in (item.image, item.labels) if path and path.exists()]
    files = [
        file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else companions(path))
    ]
    states = [(os.fsencode(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    facts = (states, item.name, item.scheme, item.split == "test")
    return short_hash(facts, 24)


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
