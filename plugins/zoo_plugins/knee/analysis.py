"""The volume of each cartilage, and whether the scan shows a knee at all."""

import numpy as np

from zoo_core.imaging.volume import Scan
from zoo_core.values import Findings, Segmentation
from zoo_plugins.knee.plausibility import objection

_NO_VOLUME = {
    "whole": None,
    "cut": "the field of view cuts it",
    "outside": "its place was not found in the field of view",
}


def analyse(scan: Scan, segmentation: Segmentation) -> Findings:
    rejection, labels = objection(scan, segmentation), segmentation.labels
    measurements: dict[str, dict[str, float | str | None]] = {}
    for name, structure in segmentation.structures.items():
        reason = "the case was rejected" if rejection else _NO_VOLUME[structure.view]
        volume = round(int(np.count_nonzero(labels.voxels == structure.label)) * labels.grid.voxel_mm3, 1)
        measurements[name] = {"volume_mm3": None if reason else volume, "reason": reason}
    return Findings(measurements, rejection, scan.stated_side, {"bones": segmentation.context})
