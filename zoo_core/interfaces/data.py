"""The contract of a data set."""

from __future__ import annotations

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
    """One subject, posed and imaged once, that can be read on any grid along the axes of `grid`."""

    @property
    def grid(self) -> Grid:
        """The field of view."""

    @property
    def structures(self) -> Collection[str]:
        """Those that it labels."""

    def points(self, structure: str) -> np.ndarray:
        """World coordinates (N, 3) spread over a structure; none if the subject lacks it."""

    def sample(self, grid: Grid, structures: Sequence[str]) -> Sample:
        """The image on `grid`, with one label channel for each of `structures`."""


class Dataset(ABC):
    fingerprint: str
    """Changes when the data does, so that a run is never resumed on other data."""
    structures: Collection[str]
    """Those that at least one subject labels."""
    validation: Dataset | None = None
    """Other people, by whom the best weights are chosen."""

    @abstractmethod
    def __len__(self) -> int:
        """How many subjects it holds: the length of an epoch."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Scene:
        """A scene for training, decided by `rng` alone."""

    def extent_mm(self, structure: str) -> np.ndarray:
        """The greatest length of a structure along each axis, from which an ROI can be derived."""
        raise UsageError("this data set cannot derive ROIs; state them in the registry")


class DatasetPlugin(Plugin):
    @abstractmethod
    def open(self, path: Path | None, cache: Path) -> Dataset:
        """The training data at `path`. It may keep derived files in the folder `cache`."""

    def items(self, path: Path, scheme: str | None) -> Sequence[Item]:
        """The label maps that it finds at `path`, which `zoo evaluate` can score against.

        `scheme` is the one that the user has named, if any.
        """
        return ()

    def references(self, path: Path | None, split: str) -> Sequence[Reference]:
        """The cases of the `val` or `test` split, on which `zoo compare` scores pipelines."""
        return ()

    def card(self, path: Path | None) -> str:
        """Markdown for the card of weights trained on it: the data, its credit, terms and limits.

        Cards get passed on, so it must name no path and no case.
        """
        return "The data set describes neither its source nor its terms."

    def public_options(self) -> dict[str, Any] | None:
        """Its options without paths or names of cases, for `zoo push`. With None, it is not named."""
        return None

    def example(self) -> tuple[Scan, dict[str, Tensor]]:
        """A synthetic scan and each structure's true mask, which `zoo run` shows without an input."""
        raise UsageError("this data set has no example; name a scan")
