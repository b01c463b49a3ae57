"""One labelled case of a data set, and reading it with every check."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.reading import read_scan, read_volume
from zoo_core.imaging.schemes import Scheme
from zoo_core.imaging.slicer import is_segmentation
from zoo_core.imaging.volume import Volume, on_grid_of, pasted_into

T = TypeVar("T")


@dataclass(frozen=True)
class Item:
    """One labelled case of a data set, as it is listed before any voxel is read.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import find_scheme
        >>> from zoo_core.interfaces import Item
        >>> item = Item("case1", Path("labels.nii.gz"), Path("scan.nii.gz"), scheme=find_scheme("blob=1"))
        >>> image, labels = item.read()
        >>> image.voxels.shape, int(item.masks(labels)["blob"].sum())
        ((16, 16, 16), 64)
    """

    name: str
    """The case's name, as messages and tables show it."""
    labels: Path
    """The path of its label map."""
    image: Path | None = None
    """The path of its image, or None if it has only labels."""
    person: str | None = None
    """Whom it shows. All cases of one person stay in one split."""
    split: str | None = None
    """`train`, `val` or `test`, if that is known."""
    scheme: Scheme | None = None
    """What the values of its label map mean, if that is known."""
    reader: Callable[["Item"], tuple[Volume, Volume]] | None = None
    """A function that reads the image and the labels, for files that are no ordinary volumes."""
    problem: str | None = None
    """What was found to be wrong while the case was listed. `read` raises it."""

    def read(self, image: bool = True) -> tuple[Volume | None, Volume]:
        """Read the case, and check that its image and labels lie on one grid.

        Args:
            image: Whether the image is wanted. An item with a `reader` reads it in any case.

        Returns:
            The image, or None if it was not read, and the labels in the image's axis order.

        Raises:
            InputError: If the item has a `problem`, a file cannot be read, or the grids differ.
        """
        if self.problem:
            raise InputError(self.problem)
        if self.reader:
            picture, labels = self.reader(self)
            return picture, on_grid_of(picture, labels, "the image and its labels")
        labels = _naming(self.labels, read_volume)
        if not image or self.image is None:
            return None, labels
        picture = _naming(self.image, read_scan).volume
        placed = pasted_into if is_segmentation(self.labels) else on_grid_of
        return picture, placed(picture, labels, "the image and its labels")

    def masks(self, labels: Volume) -> dict[str, np.ndarray]:
        """Split the `labels` from `read` into a boolean mask for each structure. The item needs a scheme."""
        assert self.scheme
        return self.scheme.masks(labels.voxels)


def _naming(path: Path, read: Callable[[Path], T]) -> T:
    try:
        return read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
