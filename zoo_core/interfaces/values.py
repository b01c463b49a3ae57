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
"""One region's measurements by name. If any is None, the key `reason` says why."""


@dataclass(frozen=True)
class Sample:
    """An image and its labels on one grid, as training reads them from a `Scene`.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import Sample
        >>> sample = Sample(torch.rand(8, 8, 8), torch.zeros(2, 8, 8, 8), "person1", labelled=(True, False))
        >>> sample.labels[list(sample.labelled)].shape
        torch.Size([1, 8, 8, 8])
    """

    image: Tensor
    """The intensities (X, Y, Z), with NaN outside the field of view."""
    labels: Tensor
    """Each structure's share of every voxel (structure, X, Y, Z), from 0 to 1."""
    person: str
    """Whom the sample shows."""
    labelled: tuple[bool, ...]
    """Whether each channel of `labels` is labelled. An unlabelled one is all zero, and no loss uses it."""


@dataclass(frozen=True)
class Reference:
    """A held-out case to score a pipeline on. Its files are read only when `load` is called.

    Examples:
        >>> from zoo_core import read_scan
        >>> from zoo_core.imaging import read_volume
        >>> from zoo_core.interfaces import Reference
        >>> def load():
        ...     return read_scan("scan.nii.gz"), {"blob": read_volume("labels.nii.gz").voxels == 1}
        >>> scan, masks = Reference("case1", "person1", load).load()
        >>> int(masks["blob"].sum())
        64
    """

    name: str
    """The case's name."""
    person: str
    """Whom it shows. A person's cases count as one in paired statistics."""
    load: Callable[[], tuple[Scan, dict[str, np.ndarray]]]
    """A function that gives the scan, and a boolean mask on its grid for each labelled structure."""


@dataclass(frozen=True)
class AgentOutput:
    """One agent's logits, and where they lie in the fused volume.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import Box
        >>> from zoo_core.interfaces import AgentOutput
        >>> output = AgentOutput(torch.zeros(1, 1, 4, 4, 2), Box((10, 10, 5), (14, 14, 7)))
        >>> output.box.shape
        (4, 4, 2)
    """

    logits: Tensor
    """A tensor (batch, 1, *box.shape)."""
    box: Box
    """The agent's ROI in the fused volume. It may reach outside that volume."""


@dataclass(frozen=True)
class Probabilities:
    """A probability distribution over the background and some structures, in each voxel of a grid.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import Grid
        >>> from zoo_core.interfaces import Probabilities
        >>> values = torch.tensor([0.25, 0.75]).view(2, 1, 1, 1)
        >>> Probabilities(values, Grid.centred((1, 1, 1), (1, 1, 1)), names=("blob",)).of("blob").item()
        0.75
    """

    values: Tensor
    """A tensor (1 + len(names), X, Y, Z), background first."""
    grid: Grid
    """The grid that the values lie on."""
    names: tuple[str, ...]
    """The structures of the channels after the background."""

    def of(self, name: str) -> Tensor:
        """Return the probability (X, Y, Z) of the structure with this name."""
        return self.values[1 + self.names.index(name)]


def confidence(distribution: Tensor) -> float:
    """Rate how sure a network is of the structures that it has found.

    Args:
        distribution: Probabilities (channel, X, Y, Z), background first.

    Returns:
        The mean probability of each voxel's likeliest structure, weighted by that probability. It is 0 if no
            structure is found anywhere.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import confidence
        >>> blob = torch.full((4, 4, 4), 0.75)
        >>> confidence(torch.stack([1 - blob, blob]))
        0.75
    """
    best = distribution[1:].amax(dim=0)
    return float(best.square().sum() / best.sum().clamp(min=1))


@dataclass(frozen=True)
class Structure:
    """What became of one agent's structure in a segmentation.

    Examples:
        >>> from zoo_core import load_pipeline
        >>> segmentation = load_pipeline("my-run").segment("scan.nii.gz")
        >>> segmentation.structures["blob"].label
        1
    """

    label: int
    """The structure's value in `Segmentation.labels`."""
    view: View
    """How much of its place lay in the field of view: `whole`, `cut` or `outside`."""
    roi: Box | None = None
    """The agent's ROI on the model grid, or None if none was placed."""
    roi_enlarged: bool = False
    """Whether the ROI had to be made larger than its set size to hold the structure."""


@dataclass(frozen=True)
class Segmentation:
    """Label maps on exactly the scan's grid, and what later steps need to judge them.

    `Pipeline.segment` returns one.

    Examples:
        >>> from zoo_core import load_pipeline
        >>> segmentation = load_pipeline("my-run").segment("scan.nii.gz")
        >>> list(segmentation.structures), segmentation.labels.voxels.shape
        (['blob'], (16, 16, 16))
        >>> segmentation.labels.save("predicted.nii.gz")
    """

    labels: Volume
    """The agents' structures as a uint8 label map, with the values that the registry gives them."""
    context: Volume
    """The structures that only the localizer labels, numbered from 1 in the registry's order."""
    context_names: tuple[str, ...]
    """The names of the structures in `context`, in the order of their values."""
    structures: dict[str, Structure]
    """What became of each agent's structure, by its name."""
    coarse: Probabilities
    """The localizer's probabilities, on its coarse grid."""
    scheme: str
    """The name of the label scheme of `labels`."""
    fine: Probabilities | None
    """The agents' fused probabilities, or None if no agent has run."""
    model_grid: Grid
    """The grid on which the agents work, and on which their ROIs are given."""
    checks: dict[str, float] = field(default_factory=dict)
    """What the analyses have learned from the localizer; see `AnalysisPlugin.examine`."""
    shares: Volume | None = None
    """How much of each voxel the agents' structures fill, from 0 to 255.

    This places their edges more finely than a voxel.
    """
    signals: dict[str, np.ndarray] = field(default_factory=dict)
    """For each structure that the agents label, samples (N, 4) of the image inside it.

    A row has a world position, and then the image's value as a multiple of the anchor.

    It is empty unless the pipeline uses anchored scaling.
    """

    def probability(self, name: str) -> Volume:
        """Give the probability of one structure in each voxel of the scan's own grid.

        It comes from the agents where they have labelled that structure, and otherwise from the localizer.

        Args:
            name: The name of an agent's structure or of a context structure.

        Returns:
            A float32 volume with the shape and affine of `labels`.

        Raises:
            UsageError: If the pipeline has no structure of that name.

        Examples:
            >>> from zoo_core import load_pipeline
            >>> blob = load_pipeline("my-run").segment("scan.nii.gz").probability("blob")
            >>> blob.voxels.shape, blob.voxels.dtype.name
            ((16, 16, 16), 'float32')
        """
        from zoo_core.imaging.resample import resample_to

        if name not in self.coarse.names:
            raise UsageError(f"no structure is named {name!r}; choose from: {', '.join(self.coarse.names)}")
        found = self.fine if self.fine and name in self.fine.names else self.coarse
        upright = self.labels.canonical()
        values = resample_to(found.of(name), found.grid, upright.grid).numpy()
        return replace(upright, voxels=values).oriented_like(self.labels)

    def as_structures(self) -> Structures:
        """Take both label maps apart into one mask for each structure, ready to be measured."""
        from zoo_core.imaging.structures import structures_of

        values = {name: structure.label for name, structure in self.structures.items()}
        views = {name: structure.view for name, structure in self.structures.items()}
        return structures_of(self.labels, values, self.context, self.context_names, views, self.shares)


@dataclass(frozen=True)
class Surface:
    """A structure as a layer of some thickness on a mesh, for the report and the mesh export.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import Mesh
        >>> from zoo_core.interfaces import Surface
        >>> mesh = Mesh(np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0]]), faces=np.array([[0, 1, 2]]))
        >>> layer = Surface(mesh, mesh.normals(rounds=0), thickness_mm=np.full(3, 2.0))
        >>> float(layer.mesh.areas @ layer.thickness_mm)  # its volume in mm³
        6.0
    """

    mesh: Mesh
    """The inner side of the layer, in world coordinates."""
    normals: np.ndarray
    """At each vertex, the unit vector (N, 3) that points through the layer."""
    thickness_mm: np.ndarray
    """The layer's thickness at each vertex."""
    flat: np.ndarray | None = None
    """Each vertex's place (N, 2) on a flat map, rightward and upward, roughly in millimetres."""
    caption: str = ""
    """The caption of the flat map."""


@dataclass(frozen=True)
class Quantity:
    """How one key of the measurements is shown in tables.

    Examples:
        >>> from zoo_core.interfaces import Quantity
        >>> volume = Quantity("volume", "mm3", decimals=1)
        >>> f"{volume.name}: {512.04:.{volume.decimals}f} {volume.unit}"
        'volume: 512.0 mm3'
    """

    name: str
    """The heading of the column."""
    unit: str
    """The unit, shown under the heading."""
    decimals: int
    """How many decimals are shown."""


@dataclass(frozen=True)
class Findings:
    """What an analysis makes of a segmentation: its verdict and its measurements.

    Examples:
        >>> from zoo_core.interfaces import Findings
        >>> findings = Findings({"blob": {"volume_mm3": 512.0}}, doubts=("the slices are thick",))
        >>> findings.measurements["blob"]["volume_mm3"], findings.rejection
        (512.0, None)
    """

    measurements: dict[str, Figures]
    """Each region's figures."""
    rejection: str | None = None
    """The reason not to trust the segmentation, or None if it is accepted."""
    side: str | None = None
    """`left` or `right`, if the side of the body can be told."""
    label_maps: dict[str, Volume] = field(default_factory=dict)
    """Further label maps to write into the case's folder, each as `<name>.nii.gz`."""
    side_source: str | None = None
    """What the side was told from, such as the anatomy or the DICOM header."""
    doubts: tuple[str, ...] = ()
    """Reasons to look at a case that is not rejected."""
    quality: dict[str, float] = field(default_factory=dict)
    """The figures that the verdict rests on."""
    surfaces: dict[str, Surface] = field(default_factory=dict)
    """The layers that the report draws and the mesh export writes, by the structures' names."""
    headings: dict[str, str] = field(default_factory=dict)
    """The report's column heading for each key of the measurements."""
    quantities: dict[str, Quantity] = field(default_factory=dict)
    """How each key of the measurements is shown. A key without an entry is shown as it is."""
    main_regions: tuple[str, ...] = ()
    """The regions that are shown first. If none is declared, all are."""
    scan_doubts: tuple[str, ...] = ()
    """Those of `doubts` that come from the image, and so stay when the user edits the labels."""
    views: dict[str, View] = field(default_factory=dict)
    """For a structure of which less was imaged than its `Structure.view` says: how much was."""
