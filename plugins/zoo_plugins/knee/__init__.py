"""Everything that knows a knee. The plugins' options are here, their work in the modules beside this."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import PositiveFloat, PositiveInt

from zoo_core.errors import UsageError
from zoo_core.interfaces import AnalysisPlugin, Dataset, DatasetPlugin

if TYPE_CHECKING:
    from torch import Tensor

    from zoo_core.imaging.volume import Scan
    from zoo_core.values import Findings, Segmentation


class RenderedLabelMaps(DatasetPlugin):
    """A folder of knee label maps, from which an image is rendered for every sample."""

    interface_version = 1
    scheme: Literal["oai-uq"]

    def open(self, path: Path | None, cache: Path) -> Dataset:
        from zoo_plugins.knee.label_maps import find_label_maps, load_anatomies
        from zoo_plugins.knee.rendering.scene import RenderedKnees

        if path is None:
            raise UsageError("name the folder of label maps with --data")
        return RenderedKnees(load_anatomies(find_label_maps(path, "train"), self.scheme, cache))

    def card(self) -> str:
        return Path(__file__).with_name(f"card-{self.scheme}.md").read_text(encoding="utf-8")


class Phantoms(DatasetPlugin):
    """Procedural knees that need no files: for trying things out, not for real scans."""

    interface_version = 1
    count: PositiveInt = 2
    spacing_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.7, 0.365, 0.365)

    def open(self, path: Path | None, cache: Path) -> Dataset:
        from zoo_plugins.knee.phantom import phantom_anatomy
        from zoo_plugins.knee.rendering.scene import RenderedKnees

        if path is not None:
            raise UsageError("the knee-phantom data set reads no files; leave out --data")
        return RenderedKnees([phantom_anatomy(seed + 1) for seed in range(self.count)])

    def card(self) -> str:
        return "Procedural phantoms only. These weights are of no use on real scans."

    def example(self) -> tuple[Scan, dict[str, Tensor]]:
        from zoo_plugins.knee.phantom import phantom_anatomy
        from zoo_plugins.knee.rendering.scene import dess_like_scan

        return dess_like_scan(phantom_anatomy(0), seed=0, spacing=self.spacing_mm)


class KneeAnalysis(AnalysisPlugin):
    """The volume of each cartilage."""

    interface_version = 1

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        from zoo_plugins.knee.analysis import analyse

        return analyse(scan, segmentation)
