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
    needs_all_echoes: ClassVar[bool] = False
    """If true, the scan that `analyse` gets has every echo of its series in `all_echoes`."""

    def examine(
        self, image: Tensor, coarse: Probabilities, localize: Callable[[Tensor], Tensor]
    ) -> dict[str, float]:
        """Put further questions to the localizer. The figures reach `analyse` as `Segmentation.checks`."""
        return {}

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
