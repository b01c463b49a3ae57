"""Everything that knows a knee. The plugins' options are here and in `data`, their work beside them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from zoo_core.interfaces import AnalysisPlugin

if TYPE_CHECKING:
    from zoo_core.imaging.structures import Structures
    from zoo_core.imaging.volume import Scan
    from zoo_core.values import Findings, Segmentation

_BONE_CODES = {
    "femoral": ("71341001", "Femur"),
    "tibial": ("12611008", "Tibia"),
    "patellar": ("64234005", "Patella"),
}


class KneeAnalysis(AnalysisPlugin):
    """Thickness, areas and volumes of each cartilage and its regions, the side, and a verdict."""

    interface_version = 1

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        from zoo_plugins.knee.analysis import analyse

        return analyse(scan, segmentation)

    def measure(self, structures: Structures, stated_side: str | None = None) -> Findings:
        from zoo_plugins.knee.measuring.findings import measure

        return measure(structures, stated_side)

    def over_time(self, visits: Sequence[Structures]) -> list[Findings]:
        from zoo_plugins.knee.measuring.visits import over_time

        return over_time(visits)

    def dicom_codes(self, structure: str) -> Sequence[tuple[str, str]]:
        return [("309312004", "Cartilage"), _BONE_CODES[structure]]
