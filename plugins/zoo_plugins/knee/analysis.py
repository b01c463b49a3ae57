"""A segmented knee: its measurements, and the verdict on whether to trust them."""

from dataclasses import replace

from zoo_core.imaging import Scan
from zoo_core.interfaces import Findings, Segmentation
from zoo_plugins.knee.contrast import relative_signals
from zoo_plugins.knee.limits import Limits
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import model_knee
from zoo_plugins.knee.plausibility import Verdict, quality


def analyse(scan: Scan, segmentation: Segmentation, limits: Limits) -> Findings:
    structures = replace(segmentation.as_structures(), image_quality=relative_signals(segmentation.signals))
    knee = model_knee(structures, scan.stated_side)
    verdict = Verdict(scan, segmentation, knee, quality(segmentation), limits)
    found = findings_of(knee, own_divisions(knee), scan.stated_side, verdict.objection())
    return replace(
        found,
        label_maps={"bones": segmentation.context} if segmentation.context_names else {},
        quality={**verdict.figures, **found.quality},
        doubts=found.doubts if found.rejection else found.doubts + verdict.doubts(),
    )
