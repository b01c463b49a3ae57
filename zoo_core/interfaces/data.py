"""The contract of a data set."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from zoo_core.base.errors import UsageError
from zoo_core.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from zoo_core.imaging.geometry import Grid
    from zoo_core.imaging.scan import Scan
    from zoo_core.interfaces.items import Item
    from zoo_core.interfaces.values import Reference, Sample


class Scene(Protocol):
    """One subject, posed and imaged once, that can be read on any grid along the axes of `grid`.

    Training reads the same scene on several grids, such as the localizer's and an agent's, so all its samples
    must agree with one another.

    Examples:
        >>> import numpy as np
        >>> import torch
        >>> from zoo_core.imaging import Grid
        >>> from zoo_core.interfaces import Sample, Scene
        >>> class Empty(Scene):
        ...     grid = Grid.centred((8, 8, 8), spacing=(1, 1, 1))
        ...     structures = ("blob",)
        ...
        ...     def points(self, structure):
        ...         return np.zeros((0, 3))
        ...
        ...     def sample(self, grid, structures):
        ...         labelled = tuple(name in self.structures for name in structures)
        ...         labels = torch.zeros(len(structures), *grid.shape)
        ...         return Sample(torch.ones(grid.shape), labels, "nobody", labelled)
        >>> scene = Empty()
        >>> scene.sample(scene.grid.respaced((2, 2, 2)), ["blob", "rim"]).labels.shape
        torch.Size([2, 4, 4, 4])
    """

    @property
    def grid(self) -> Grid:
        """The field of view."""

    @property
    def structures(self) -> Collection[str]:
        """The names of the structures that the scene labels."""

    def points(self, structure: str) -> np.ndarray:
        """Give points that are spread over a structure, around which training places its patches.

        Args:
            structure: The structure's name.

        Returns:
            World coordinates (N, 3). N is 0 if the subject lacks the structure.
        """

    def sample(self, grid: Grid, structures: Sequence[str]) -> Sample:
        """Read the image and its labels on a grid.

        Args:
            grid: Where to read. It has the axes of the scene's own grid, and may reach outside it.
            structures: The structures whose labels are wanted. There may be none.

        Returns:
            The image on `grid`, with one label channel for each of `structures`.
        """


class Dataset(ABC):
    """Opened training data, from which training draws random scenes.

    `DatasetPlugin.open` returns one. A subclass sets `fingerprint` and `structures`, and implements `__len__`
    and `draw`.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.interfaces import Dataset
        >>> class InMemory(Dataset):
        ...     fingerprint, structures = "version 1", ("blob",)
        ...
        ...     def __init__(self, scenes):
        ...         self.scenes = scenes
        ...
        ...     def __len__(self):
        ...         return len(self.scenes)
        ...
        ...     def draw(self, rng):
        ...         return self.scenes[rng.integers(len(self))]
        >>> InMemory(["stands for a scene"]).draw(np.random.default_rng(0))
        'stands for a scene'
    """

    fingerprint: str
    """A text that changes when the data does, so that a run is never resumed on other data."""
    structures: Collection[str]
    """The names of the structures that at least one subject labels."""
    validation: Dataset | None = None
    """A data set of other people, on which the best weights are chosen."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of subjects, which is the length of an epoch."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Scene:
        """Draw a random scene for training.

        Args:
            rng: The only source of randomness. The same state must give the same scene, so that a run can be
                repeated and resumed.

        Returns:
            One subject, posed and imaged.
        """

    def extent_mm(self, structure: str) -> np.ndarray:
        """Give the greatest size of a structure in the data, from which its ROI can be derived.

        Args:
            structure: The structure's name.

        Returns:
            Its greatest length along each of the three axes, in millimetres.

        Raises:
            UsageError: If the data set cannot tell, which is the default.
        """
        raise UsageError("this data set cannot derive ROIs; state them in the registry")


class DatasetPlugin(Plugin):
    """The contract of a data set plugin, which turns a path into data to train or score on.

    Its entry-point group is `zoo.dataset`. Only `open` is required.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import Variation, open_pairs, read_manifest, with_splits
        >>> from zoo_core.interfaces import DatasetPlugin
        >>> class Manifest(DatasetPlugin):
        ...     interface_version = 1
        ...
        ...     def open(self, path, cache):
        ...         items, problems = with_splits(read_manifest(path), val_share=0.2)
        ...         variation = Variation(10, 0.1, mirror_axis=None, augmentation=None)
        ...         return open_pairs(items, problems, cache, variation, check=lambda pair: pair)
        >>> data = Manifest().open(Path("data/manifest.csv"), Path("cache"))
        >>> len(data), data.structures
        (2, {'blob'})
    """

    @abstractmethod
    def open(self, path: Path | None, cache: Path) -> Dataset:
        """Open the data for training.

        Args:
            path: What the user gave as `--data`, or None if they gave nothing.
            cache: A folder in which derived files may be kept. It may not exist yet.

        Returns:
            The training data, with its validation data if there is any.
        """

    def items(self, path: Path, scheme: str | None) -> Sequence[Item]:
        """List the label maps at a path, so that `zoo evaluate` can score against them.

        Args:
            path: The reference that the user has named.
            scheme: The label scheme that the user has named, if any.

        Returns:
            One item for each label map that the plugin finds. By default there are none.
        """
        return ()

    def structure_named(self, label: str) -> str | None:
        """Say what a label's name means, as it stands in a `dataset.json` or in a file of 3D Slicer.

        Args:
            label: The name, as somebody has typed it.

        Returns:
            A structure's name, `background`, or None if the name is unclear. By default it is the name in
                small letters, with underscores between its words.
        """
        return re.sub("[^a-z0-9]+", "_", label.lower()).strip("_")

    def references(self, path: Path | None, split: str) -> Sequence[Reference]:
        """List the held-out cases on which `zoo compare` scores pipelines.

        Args:
            path: What the user gave as `--data`, or None.
            split: `val` or `test`.

        Returns:
            The cases of that split. By default there are none.
        """
        return ()

    def card(self, path: Path | None) -> str:
        """Describe the data for the model card of weights that were trained on it.

        Cards get passed on, so the text must name no path and no case.

        Args:
            path: What the user gave as `--data`, or None.

        Returns:
            Markdown that gives the data's source, credit, terms and limits.
        """
        return "The data set describes neither its source nor its terms."

    def public_options(self) -> dict[str, Any] | None:
        """Give the options that `zoo push` may publish.

        Returns:
            The plugin's options without paths or names of cases. With None, the default, the published config
                does not name the data set at all.
        """
        return None

    def example(self) -> tuple[Scan, dict[str, Tensor]]:
        """Make the synthetic case that `zoo run` segments when it is given no input.

        Returns:
            A scan, and each structure's true boolean mask on the scan's grid.

        Raises:
            UsageError: If the data set has no example, which is the default.
        """
        raise UsageError("this data set has no example; name a scan")
