"""Everything that knows a knee. The plugins' options are here and in `data`, their work beside them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from zoo_core.interfaces import AnalysisPlugin

if TYPE_CHECKING:
    from zoo_core.imaging.volume import Scan
    from zoo_core.values import Findings, Segmentation


class KneeAnalysis(AnalysisPlugin):
    """The volume of each cartilage."""

    interface_version = 1

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        from zoo_plugins.knee.analysis import analyse

        return analyse(scan, segmentation)
