"""A segmented knee: its measurements, and the verdict on whether to trust them."""

from dataclasses import replace

from zoo_core.imaging.structures import structures_of
from zoo_core.imaging.volume import Scan
from zoo_core.values import Findings, Segmentation
from zoo_plugins.knee import plausibility
from zoo_plugins.knee.contrast import fluid_signal
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import model_knee


def analyse(scan: Scan, segmentation: Segmentation) -> Findings:
    values = {name: structure.label for name, structure in segmentation.structures.items()}
    views = {name: structure.view for name, structure in segmentation.structures.items()}
    structures = structures_of(
        segmentation.labels,
        values,
        segmentation.context,
        segmentation.context_names,
        views,
        segmentation.shares,
    )
    structures = replace(structures, image_quality=fluid_signal(segmentation.signals))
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
