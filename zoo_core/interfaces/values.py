"""The values that pass between the core and its plugins."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from zoo_core.base.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from zoo_core.imaging.geometry import Box, Grid
    from zoo_core.imaging.meshes import Mesh
    from zoo_core.imaging.scan import Scan
    from zoo_core.imaging.structures import Structures, View
    from zoo_core.imaging.volume import Volume

Figures = dict[str, float | str | None]
"""One region's measurements by name, and the `reason` if any is None."""


@dataclass(frozen=True)
class Sample:
    """An image (X, Y, Z), NaN outside the field of view, and each structure's share of every voxel."""

    image: Tensor
    labels: Tensor
    person: str
    labelled: tuple[bool, ...]
    """For each channel of `labels`. One that is not labelled is all zero, and teaches nothing."""


@dataclass(frozen=True)
class Reference:
    """A case to score a pipeline on. `load` gives the scan, and a mask for each structure that it labels."""

    name: str
    person: str
    load: Callable[[], tuple[Scan, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class AgentOutput:
    """One agent's logits (batch, 1, *box.shape), and where they lie in the fused volume."""

    logits: Tensor
    box: Box


@dataclass(frozen=True)
class Probabilities:
    """A distribution (channel, X, Y, Z) over the background and `names`, in that order."""

    values: Tensor
    grid: Grid
    names: tuple[str, ...]

    def of(self, name: str) -> Tensor:
        return self.values[1 + self.names.index(name)]


def confidence(distribution: Tensor) -> float:
    """The mean probability of the likeliest structure, weighted by that probability; 0 if there is none."""
    best = distribution[1:].amax(dim=0)
    return float(best.square().sum() / best.sum().clamp(min=1))


@dataclass(frozen=True)
class Structure:
    """What became of one agent's structure. `roi` is on the model grid, and None if none was placed."""

    label: int
    view: View
    roi: Box | None = None
    roi_enlarged: bool = False


@dataclass(frozen=True)
class Segmentation:
    """Label maps on exactly the scan's grid, and what later steps need to judge them."""

    labels: Volume
    context: Volume
    """The structures that only the localizer labels, numbered from 1 in the registry's order."""
    context_names: tuple[str, ...]
    structures: dict[str, Structure]
    coarse: Probabilities
    scheme: str
    fine: Probabilities | None
    model_grid: Grid
    checks: dict[str, float] = field(default_factory=dict)
    """What the analyses have learned from the localizer; see `AnalysisPlugin.examine`."""
    shares: Volume | None = None
    """How much of each voxel the agents' structures fill, from 0 to 255: their edges, finer than a voxel."""
    signals: dict[str, np.ndarray] = field(default_factory=dict)
    """With anchored scaling: samples of the image in what the agents label, as multiples of the anchor."""

    def probability(self, name: str) -> Volume:
        """The probability of one structure in each voxel of the scan's own grid."""
        from zoo_core.imaging.resample import resample_to

        if name not in self.coarse.names:
            raise UsageError(f"no structure is named {name!r}; choose from: {', '.join(self.coarse.names)}")
        found = self.fine if self.fine and name in self.fine.names else self.coarse
        upright = self.labels.canonical()
        values = resample_to(found.of(name), found.grid, upright.grid).numpy()
        return replace(upright, voxels=values).oriented_like(self.labels)

    def as_structures(self) -> Structures:
        """The label maps taken apart, which is what measuring starts from."""
        from zoo_core.imaging.structures import structures_of

        values = {name: structure.label for name, structure in self.structures.items()}
        views = {name: structure.view for name, structure in self.structures.items()}
        return structures_of(self.labels, values, self.context, self.context_names, views, self.shares)


@dataclass(frozen=True)
class Surface:
    """A structure as a layer of some thickness on a mesh, in world coordinates."""

    mesh: Mesh
    normals: np.ndarray
    thickness_mm: np.ndarray
    flat: np.ndarray | None = None
    """Each vertex on a map (N, 2), in about millimetres, rightward and upward."""
    caption: str = ""
    """Of that map."""


@dataclass(frozen=True)
class Quantity:
    """How one key of the measurements is shown in tables."""

    name: str
    unit: str
    decimals: int


@dataclass(frozen=True)
class Findings:
    """What an analysis makes of a segmentation. A `rejection` is the reason not to trust it."""

    measurements: dict[str, Figures]
    rejection: str | None = None
    side: str | None = None
    label_maps: dict[str, Volume] = field(default_factory=dict)
    side_source: str | None = None
    doubts: tuple[str, ...] = ()
    """Reasons to look at a case that is not rejected."""
    quality: dict[str, float] = field(default_factory=dict)
    """The figures that the verdict rests on."""
    surfaces: dict[str, Surface] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)
    """For the keys of the measurements, in the report."""
    quantities: dict[str, Quantity] = field(default_factory=dict)
    """For the keys of the measurements. One that is not declared is shown as it is."""
    main_regions: tuple[str, ...] = ()
    """The regions that are shown first. If none is declared, all are."""
