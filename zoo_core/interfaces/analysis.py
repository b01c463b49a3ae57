"""The contract of an analysis."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from zoo_core.base.errors import UsageError
from zoo_core.interfaces.plugin import Plugin

if TYPE_CHECKING:
    from torch import Tensor

    from zoo_core.imaging.scan import Scan
    from zoo_core.imaging.structures import Structures
    from zoo_core.interfaces.values import Findings, Probabilities, Segmentation


class AnalysisPlugin(Plugin):
    """The contract of an analysis, which judges a segmentation and measures it.

    Its entry-point group is `zoo.analysis`. Only `analyse` is required.

    Examples:
        >>> from zoo_core.imaging import Structures, masks_of, read_volume
        >>> from zoo_core.interfaces import AnalysisPlugin, Findings
        >>> class Volumes(AnalysisPlugin):
        ...     interface_version = 1
        ...
        ...     def analyse(self, scan, segmentation):
        ...         return self.measure(segmentation.as_structures())
        ...
        ...     def measure(self, structures, stated_side=None):
        ...         masks = structures.masks.items()
        ...         return Findings({name: {"volume_mm3": round(m.volume_mm3)} for name, m in masks if m})
        >>> labels = read_volume("labels.nii.gz")
        >>> Volumes().measure(Structures(labels.grid, masks_of(labels, {"blob": 1}))).measurements
        {'blob': {'volume_mm3': 512}}
    """

    needs_all_echoes: ClassVar[bool] = False
    """If true, the scan that `analyse` gets has every echo of its series in `all_echoes`."""

    def examine(
        self, image: Tensor, coarse: Probabilities, localize: Callable[[Tensor], Tensor]
    ) -> dict[str, float]:
        """Run further checks with the localizer, while the scan is being segmented.

        Args:
            image: The normalised scan (X, Y, Z) as the localizer saw it, on `coarse.grid`.
            coarse: The localizer's answer for that image.
            localize: Runs the localizer. It takes images (batch, 1, X, Y, Z) and returns logits.

        Returns:
            Figures by name, which reach `analyse` as `Segmentation.checks`. By default there are none.
        """
        return {}

    @abstractmethod
    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        """Judge a segmentation and measure it.

        Args:
            scan: The scan that was segmented.
            segmentation: What the pipeline has made of it.

        Returns:
            The verdict and the measurements. To reject a case, set `Findings.rejection`; an exception marks
                the case as failed.
        """

    def measure(self, structures: Structures, stated_side: str | None = None) -> Findings:
        """Take the same measurements as `analyse` from labels alone.

        `zoo measure` calls it, and so does a run that finds a case's labels corrected.

        Args:
            structures: The label map, taken apart.
            stated_side: `left` or `right`, if the scan's header states the side.

        Returns:
            The verdict and the measurements.

        Raises:
            UsageError: If the analysis cannot measure without the scan, which is the default.
        """
        raise UsageError("this pipeline's analysis cannot measure a label map")

    def over_time(self, visits: Sequence[Structures]) -> list[Findings]:
        """Measure one person's visits so that they can be compared, for `zoo change`.

        The visits of each side should be measured over the regions of that side's first visit. By default
        each visit is measured by itself, with `measure`.

        Args:
            visits: The label maps in the order of time. They may show both sides.

        Returns:
            The findings of each visit, in the same order. `zoo change` leaves out a visit whose findings have
                no `side`.
        """
        return [self.measure(visit) for visit in visits]

    def dicom_codes(self, structure: str) -> Sequence[tuple[str, str]]:
        """Give the SNOMED CT codes that describe a structure in a DICOM SEG.

        Args:
            structure: The name of an agent's structure.

        Returns:
            Pairs of a code and its meaning. The first is the type of tissue; any others say where it lies.
        """
        return [("85756007", "Tissue")]
