"""A segmented knee: its measurements, and the verdict on whether to trust them."""

from dataclasses import replace

from zoo_core.imaging import Scan
from zoo_core.interfaces import Findings, Segmentation
from zoo_plugins.knee import plausibility
from zoo_plugins.knee.contrast import fluid_signal
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import model_knee


def analyse(scan: Scan, segmentation: Segmentation) -> Findings:
    structures = replace(segmentation.as_structures(), image_quality=fluid_signal(segmentation.signals))
    knee = model_knee(structures, scan.stated_side)
    quality = plausibility.quality(segmentation)
    rejection = plausibility.objection(scan, segmentation, quality, knee)
    found = findings_of(knee, own_divisions(knee), scan.stated_side, rejection)
    return replace(
        found,
        label_maps={"bones": segmentation.context} if segmentation.context_names else {},
        quality=quality | found.quality,
        doubts=found.doubts + (() if found.rejection else plausibility.doubts(quality)),
    )
