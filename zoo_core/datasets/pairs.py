"""Real images with their labels, as a data set to train on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from zoo_core.base.errors import BadCases
from zoo_core.base.files import short_hash
from zoo_core.datasets.augmentation import Augmentation
from zoo_core.datasets.items import attempt_all
from zoo_core.datasets.stored_pairs import StoredPair, store
from zoo_core.imaging.geometry import Grid
from zoo_core.interfaces.data import Dataset
from zoo_core.interfaces.items import Item
from zoo_core.interfaces.values import Sample

_UNTURNED = 0.3  # the share of scenes that are read without interpolation, as most scans are in inference


@dataclass(frozen=True)
class Variation:
    """How real pairs of image and labels are varied at random in training.

    zoo draws the pose itself, so that every grid on which a scene is read agrees on it. TorchIO does the
    rest.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.datasets import Variation
        >>> variation = Variation(rotation_degrees=10, scale=0, mirror_axis=None, augmentation=None)
        >>> pose = variation.pose(np.random.default_rng(0))
        >>> pose.shape, round(float(np.linalg.det(pose)), 6)
        ((4, 4), 1.0)
    """

    rotation_degrees: float
    """The largest rotation about each axis."""
    scale: float
    """The largest change of size, as a fraction: 0.1 allows 90% to 110%."""
    mirror_axis: int | None
    """The world axis along which half of the scenes are mirrored, or None for no mirroring."""
    augmentation: Augmentation | None
    """The transforms that are applied to each sample after the pose, if any."""

    def pose(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a random 4×4 affine that rotates, scales and mirrors about the origin.

        Three poses in ten are neither rotated nor scaled, like most scans in inference.
        """
        pose = np.eye(4)
        if rng.random() > _UNTURNED:
            turn = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * self.rotation_degrees, degrees=True)
            pose[:3, :3] = turn.as_matrix() * (1 + rng.uniform(-1, 1) * self.scale)
        if self.mirror_axis is not None and rng.random() < 0.5:
            pose[self.mirror_axis] *= -1
        return pose


@dataclass(frozen=True)
class PairScene:
    pair: StoredPair
    pose: np.ndarray
    augmentation: Augmentation | None
    seed: int

    @property
    def grid(self) -> Grid:
        return self.pair.grid

    @property
    def structures(self) -> Collection[str]:
        return self.pair.numbers

    def points(self, structure: str) -> np.ndarray:
        return self.pair.points(structure) @ self.pose[:3, :3].T

    def sample(self, grid: Grid, structures: Sequence[str]) -> Sample:
        labelled = tuple(name in self.structures for name in structures)
        values = self.pair.read(grid, self.pose, [name for name in structures if name in self.structures])
        image, shares = values[0], values[1:].nan_to_num(0.0)
        if self.augmentation and structures:
            image, shares = self.augmentation(image, shares, grid, self.seed)
        labels = torch.zeros(len(structures), *grid.shape)
        labels[torch.tensor(labelled, dtype=torch.bool)] = shares
        return Sample(image.clone(), labels, self.pair.person, labelled)


class Pairs(Dataset):
    def __init__(
        self, pairs: Sequence[StoredPair], variation: Variation | None, held_out: Sequence[StoredPair] = ()
    ) -> None:
        self.pairs, self._variation = pairs, variation
        self.structures = {name for pair in pairs for name in pair.numbers}
        self.validation = Pairs(held_out, None) if held_out else None
        content = [
            [(p.image_digest, p.labels_digest, p.numbers, p.spacing_mm) for p in s] for s in (pairs, held_out)
        ]
        self.fingerprint = short_hash(content)

    def __len__(self) -> int:
        return len(self.pairs)

    def draw(self, rng: np.random.Generator) -> PairScene:
        pair, variation = self.pairs[int(rng.integers(len(self)))], self._variation
        if variation is None:
            return PairScene(pair, np.eye(4), None, 0)
        return PairScene(pair, variation.pose(rng), variation.augmentation, int(rng.integers(2**31)))

    def extent_mm(self, structure: str) -> np.ndarray:
        return np.max(
            [pair.extents_mm[structure] for pair in self.pairs if structure in pair.numbers], axis=0
        )


def open_pairs(
    items: Sequence[Item],
    problems: Sequence[str],
    cache: Path,
    variation: Variation,
    check: Callable[[StoredPair], StoredPair],
) -> Pairs:
    """Check pairs of image and labels, store them in a cache, and open them as training data.

    Every pair is checked, the test cases too, and all problems are reported at once.

    Args:
        items: The cases, each with its image, scheme and split.
        problems: Problems that are already known, such as those from `with_splits`.
        cache: The folder in which the prepared pairs are kept.
        variation: How the training pairs are varied. The validation pairs are not.
        check: A further check of each pair. It returns the pair, or raises an `InputError`.

    Returns:
        The `train` split as a `Dataset`, whose `validation` is the `val` split.

    Raises:
        BadCases: If there is any problem, such as an unreadable pair or the same image in two splits.

    Examples:
        >>> from pathlib import Path
        >>> import numpy as np
        >>> from zoo_core.datasets import Variation, open_pairs, read_manifest
        >>> items = read_manifest(Path("data/manifest.csv"))
        >>> data = open_pairs(items, [], Path("cache"), Variation(10, 0.1, None, None), lambda pair: pair)
        >>> len(data), len(data.validation)
        (2, 1)
        >>> scene = data.draw(np.random.default_rng(0))
        >>> scene.sample(scene.grid, ["blob"]).labels.shape
        torch.Size([1, 16, 16, 16])
    """
    stored, failures = attempt_all(items, lambda item: check(store(item, cache)))
    first: dict[str, Item] = {}
    for item, pair in stored:
        twin = first.setdefault(pair.image_digest, item)
        if twin.split != item.split and twin.image != item.image:
            failures.append(
                f"{item.name}: it is in {item.split}, but has the same image as {twin.name} in {twin.split}"
            )
    if problems or failures:
        raise BadCases([*problems, *failures])
    train, val = ([pair for item, pair in stored if item.split == split] for split in ("train", "val"))
    return Pairs(train, variation, val)
