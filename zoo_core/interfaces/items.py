"""One labelled case of a data set, and reading it with every check."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.reading import read_scan, read_volume
from zoo_core.imaging.schemes import Scheme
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
