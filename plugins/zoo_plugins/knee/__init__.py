"""Everything that knows a knee. The plugins' options are here and in `data`, their work beside them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from zoo_core.interfaces import AnalysisPlugin
from zoo_plugins.knee.limits import Limits
from zoo_plugins.knee.tissues import dicom_codes

if TYPE_CHECKING:
    from torch import Tensor

    from zoo_core.imaging import Scan, Structures
    from zoo_core.interfaces import Findings, Probabilities, Segmentation


class KneeAnalysis(AnalysisPlugin):
    """Thickness, areas and volumes of each cartilage and its regions, the side, and a verdict."""

    interface_version = 1
    limits: Limits = Field(default_factory=Limits)

    def examine(
        self, image: Tensor, coarse: Probabilities, localize: Callable[[Tensor], Tensor]
    ) -> dict[str, float]:
        from zoo_plugins.knee.orientation import orientation_margin

        return {"orientation_margin": orientation_margin(image, coarse, localize)}

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        from zoo_plugins.knee.analysis import analyse

        return analyse(scan, segmentation, self.limits)

    def measure(self, structures: Structures, stated_side: str | None = None) -> Findings:
        from zoo_plugins.knee.measuring.findings import measure

        return measure(structures, stated_side)

    def over_time(self, visits: Sequence[Structures]) -> list[Findings]:
        from zoo_plugins.knee.measuring.visits import over_time

        return over_time(visits)

    def dicom_codes(self, structure: str) -> Sequence[tuple[str, str]]:
        return dicom_codes(structure) or super().dicom_codes(structure)
