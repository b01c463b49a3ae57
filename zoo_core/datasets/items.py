"""One labelled case of a data set, and reading it with every check."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from zoo_core.datasets.schemes import Scheme, find_scheme, how_to_name
from zoo_core.errors import InputError, UsageError
from zoo_core.imaging.formats import stated_scheme, stem
from zoo_core.imaging.reading import read_scan, read_volume
from zoo_core.imaging.volume import Volume, on_grid_of

T = TypeVar("T")


@dataclass(frozen=True)
class Item:
    name: str
    labels: Path
    image: Path | None = None
    person: str | None = None
    split: str | None = None
    scheme: Scheme | None = None
    reader: Callable[["Item"], tuple[Volume, Volume]] | None = None
    """Gives the image and the labels, for files that are no ordinary volumes."""
    problem: str | None = None
    """What listing it has shown to be wrong."""

    def read(self, image: bool = True) -> tuple[Volume | None, Volume]:
        """The image, if wanted, and the labels on the image's grid."""
        if self.problem:
            raise InputError(self.problem)
        if self.reader:
            picture, labels = self.reader(self)
            return picture, on_grid_of(picture, labels, "the image and its labels")
        labels = _naming(self.labels, read_volume)
        if not image or self.image is None:
            return None, labels
        picture = _naming(self.image, read_scan).volume
        return picture, on_grid_of(picture, labels, "the image and its labels")

    def masks(self, labels: Volume) -> dict[str, np.ndarray]:
        assert self.scheme
        return self.scheme.masks(labels.voxels)


def _naming(path: Path, read: Callable[[Path], T]) -> T:
    try:
        return read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def label_map(path: Path) -> Item:
    return Item(stem(path) or path.name, path)


def with_schemes(
    items: Sequence[Item], given: str | None, option: str, fallback: str | None = None
) -> list[Item]:
    """Give each item its scheme: the user's, its data set's, the one that its file states, or `fallback`."""
    found: dict[str, Scheme] = {}

    def scheme_of(item: Item) -> Scheme | None:
        if item.scheme and (item.reader or not given):
            return item.scheme
        if text := given or stated_scheme(item.labels) or fallback:
            return found.get(text) or found.setdefault(text, find_scheme(text))
        if item.problem or not item.labels.exists():
            return None
        raise UsageError(f"{item.labels} does not say what its values mean; with {option}, {how_to_name()}")

    return [replace(item, scheme=scheme_of(item)) for item in items]


def attempt_all(items: Sequence[Item], work: Callable[[Item], T]) -> tuple[list[tuple[Item, T]], list[str]]:
    """Each item for which `work` succeeds, with its result; and a line for each of the others."""
    failures: dict[int, str] = {}

    def attempt(index: int) -> list[tuple[Item, T]]:
        try:
            return [(items[index], work(items[index]))]
        except InputError as error:
            failures[index] = f"{items[index].name}: {error}"
            return []

    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(attempt, range(len(items)))
        shown = tqdm(outcomes, "reading", len(items), unit="case", delay=2, mininterval=1)
        done = [pair for outcome in shown for pair in outcome]
    return done, [failures[index] for index in sorted(failures)]
