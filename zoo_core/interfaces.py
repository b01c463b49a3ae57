"""The contracts of the seven kinds of plugin.

A plugin is a pydantic model whose fields are its options, registered under the entry-point group
`zoo.<kind>`. Import torch inside its methods, so that listings stay quick. Tensors are laid out as
(batch, channel, X, Y, Z), with X, Y and Z running nearest to right, anterior and superior.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict

from zoo_core.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn

    from zoo_core.datasets.items import Item
    from zoo_core.imaging.geometry import Grid
    from zoo_core.imaging.structures import Structures
    from zoo_core.imaging.volume import Scan
    from zoo_core.values import Findings, Reference, Sample, Segmentation

INTERFACE_VERSION = 1


class Plugin(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    interface_version: ClassVar[int]
    """The `INTERFACE_VERSION` that the plugin was written for, as a literal number."""


@dataclass(frozen=True)
class Task:
    """What a network is built for."""

    in_channels: int
    out_channels: int
    spacing_mm: tuple[float, float, float]
    slice_axis: int
    untrained: bool = False
    """True when training begins without weights of its own. Only then may it fetch pretrained ones."""


class LocalizerPlugin(Plugin):
    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """forward(whole scan at low resolution) -> logits of the same size, background first."""


class SkipPlugin(Plugin):
    @abstractmethod
    def out_channels(self, encoder_channels: int, decoder_channels: int) -> int:
        """How many channels the merged features have."""

    @abstractmethod
    def build(self, encoder_channels: int, decoder_channels: int) -> nn.Module:
        """forward(encoder features, up-sampled decoder features) -> merged features."""


class BackbonePlugin(Plugin):
    @abstractmethod
    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        """forward(ROI of any size) -> logits of the same size. It may leave `skip` unused.

        If it cannot work with that skip connector, it raises a `UsageError` that says why.
        """


class FuserPlugin(Plugin):
    @abstractmethod
    def build(self, agents: int) -> nn.Module:
        """forward(an `AgentOutput` or None for each agent, shape) -> probabilities of that shape.

        They have 1 + `agents` channels, background first, sum to one, and are differentiable.
        """


class DiscriminatorPlugin(Plugin):
    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """forward(image, multi-label mask) -> one logit a sample, high for a true mask."""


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


class AnalysisPlugin(Plugin):
    @abstractmethod
    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        """The verdict and the measurements."""

    def measure(self, structures: Structures, stated_side: str | None = None) -> Findings:
        """The same measurements from labels alone, for `zoo measure`."""
        raise UsageError("this pipeline's analysis cannot measure a label map")

    def over_time(self, visits: Sequence[Structures]) -> list[Findings]:
        """For `zoo change`: one person's visits, each side's measured over the regions of its first."""
        return [self.measure(visit) for visit in visits]

    def dicom_codes(self, structure: str) -> Sequence[tuple[str, str]]:
        """For DICOM SEG: the SNOMED CT code and meaning of its type of tissue, then of where that lies."""
        return [("85756007", "Tissue")]


KINDS: dict[str, type[Plugin]] = {
    "localizer": LocalizerPlugin,
    "backbone": BackbonePlugin,
    "skip": SkipPlugin,
    "fuser": FuserPlugin,
    "discriminator": DiscriminatorPlugin,
    "dataset": DatasetPlugin,
    "analysis": AnalysisPlugin,
}
