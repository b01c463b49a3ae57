"""Several analyses of one case, as one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from zoo_core.base.errors import UsageError
from zoo_core.base.settings import validate
from zoo_core.interfaces.analysis import AnalysisPlugin
from zoo_core.interfaces.values import Findings
from zoo_core.registry.config import Analysis, PipelineConfig

if TYPE_CHECKING:
    from torch import Tensor

    from zoo_core.imaging.scan import Scan
    from zoo_core.imaging.structures import Structures
    from zoo_core.interfaces.values import Probabilities, Segmentation


@dataclass(frozen=True)
class Analyses:
    """A pipeline's analyses, whose findings are merged.

    Where only one value can hold, such as the side, the first that is given counts.
    """

    components: tuple[Analysis, ...]

    @classmethod
    def of(cls, config: PipelineConfig) -> Analyses:
        return cls(tuple(filter(None, (config.analysis, *config.further_analyses))))

    @classmethod
    def recorded(cls, settings: Mapping[str, Any]) -> Analyses:
        """Rebuild the analyses from the settings in a result's provenance."""
        named = filter(None, (settings.get("analysis"), *settings.get("further_analyses", ())))
        return cls(tuple(validate(Analysis, each, "the case's analysis") for each in named))

    @property
    def plugins(self) -> list[AnalysisPlugin]:
        return [component.plugin for component in self.components]

    @property
    def need_all_echoes(self) -> bool:
        return any(plugin.needs_all_echoes for plugin in self.plugins)

    @property
    def needing_the_scan(self) -> list[str]:
        """The names of the analyses that cannot measure from labels alone."""
        return [each.name for each in self.components if type(each.plugin).measure is AnalysisPlugin.measure]

    def examine(
        self, image: Tensor, coarse: Probabilities, localize: Callable[[Tensor], Tensor]
    ) -> dict[str, float]:
        found = (plugin.examine(image, coarse, localize) for plugin in self.plugins)
        return {key: value for figures in found for key, value in figures.items()}

    def analyse(self, scan: Scan, segmentation: Segmentation) -> Findings:
        return _merged([plugin.analyse(scan, segmentation) for plugin in self.plugins])

    def measure(self, structures: Structures, stated_side: str | None = None) -> Findings:
        return _merged([plugin.measure(structures, stated_side) for plugin in self._measuring()])

    def over_time(self, visits: Sequence[Structures]) -> list[Findings]:
        by_plugin = [plugin.over_time(visits) for plugin in self._measuring()]
        return [_merged(visit) for visit in zip(*by_plugin, strict=True)]

    def _measuring(self) -> list[AnalysisPlugin]:
        able = [each.plugin for each in self.components if each.name not in self.needing_the_scan]
        if not able:
            raise UsageError("its pipeline has no analysis that can measure a label map")
        return able


def _merged(findings: Sequence[Findings]) -> Findings:
    if len(findings) == 1:
        return findings[0]
    measurements: dict[str, Any] = {}
    for region, figures in (pair for found in findings for pair in found.measurements.items()):
        earlier = measurements.get(region, {})
        if twice := sorted(earlier.keys() & figures.keys() - {"reason"}):
            raise UsageError(f"two analyses both give the figure {twice[0]!r} of the region {region!r}")
        reasons = filter(None, (earlier.get("reason"), figures.get("reason")))
        measurements[region] = earlier | figures | {"reason": "; ".join(map(str, reasons)) or None}
    others = (field.name for field in fields(Findings) if field.name != "measurements")
    merged = {name: _joined([getattr(found, name) for found in findings]) for name in others if findings}
    found = Findings(measurements, **merged)
    return rejected(found, found.rejection) if found.rejection else found


def rejected(findings: Findings, reason: str) -> Findings:
    """The same findings without any figure."""
    unmeasured = {"reason": "the case was rejected"}
    measurements = {region: dict.fromkeys(own) | unmeasured for region, own in findings.measurements.items()}
    return replace(
        findings, measurements=measurements, rejection=reason, side=None, side_source=None, surfaces={}
    )


def _joined(values: Sequence[Any]) -> Any:
    if isinstance(values[0], dict):
        return {key: value for mapping in values for key, value in mapping.items()}
    if isinstance(values[0], tuple):
        return tuple(dict.fromkeys(item for group in values for item in group))
    return next(filter(None, values), None)
