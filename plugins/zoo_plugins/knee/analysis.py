"""A segmented knee: its measurements, and the verdict on whether to trust them."""

from dataclasses import replace
from typing import Literal

from zoo_core.imaging import Scan
from zoo_core.interfaces import Findings, Segmentation
from zoo_plugins.knee.artefacts import artefacts
from zoo_plugins.knee.contrast import relative_signals
from zoo_plugins.knee.limits import Limits
from zoo_plugins.knee.measuring.findings import findings_of, own_divisions
from zoo_plugins.knee.measuring.knee import model_knee
from zoo_plugins.knee.plausibility import Verdict, quality
from zoo_plugins.knee.unimaged import unimaged_plates


def analyse(scan: Scan, segmentation: Segmentation, limits: Limits) -> Findings:
    image, structures = scan.volume.canonical(), segmentation.as_structures()
    unimaged = unimaged_plates(image, segmentation, structures)
    cut: dict[str, Literal["whole", "cut", "outside"]] = dict.fromkeys(unimaged, "cut")
    in_view = {
        name: replace(own, view=cut.get(name, own.view)) for name, own in segmentation.structures.items()
    }
    signals = relative_signals(segmentation.signals)
    knee = model_knee(
        replace(structures, views={**structures.views, **cut}, image_quality=signals), scan.stated_side
    )
    verdict = Verdict(scan, replace(segmentation, structures=in_view), knee, quality(segmentation), limits)
    divisions = own_divisions(knee)
    found = findings_of(knee, divisions, scan.stated_side, verdict.objection())
    scan_doubts = (
        *(f"{name}: part of its place was not imaged: {how}" for name, how in unimaged.items()),
        *artefacts(image, knee, divisions),
        *(() if found.rejection else verdict.doubts()),
    )
    return replace(
        found,
        label_maps={"bones": segmentation.context} if segmentation.context_names else {},
        quality={**verdict.figures, **found.quality},
        doubts=found.doubts if found.rejection else found.doubts + scan_doubts,
        scan_doubts=scan_doubts,
        views=cut,
    )
