"""Reasons to believe that a segmentation is not a good one of one knee, lying as its header says."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from zoo_core.imaging import Box, Scan, largest_piece, resample_to
from zoo_core.interfaces import Segmentation, confidence
from zoo_plugins.knee.limits import Limits
from zoo_plugins.knee.measuring.figures import too_coarse
from zoo_plugins.knee.measuring.knee import Knee

_LEAST_GREY_VALUES = 50
_LEAST_ORIENTATION_MARGIN = -0.01
_LEAST_SHARE_IN_ONE_PIECE = 0.75
_LEAST_UPRIGHTNESS = 0.5  # the cosine between the line from tibia to femur and the body's long axis
_NARROWEST_TIBIA_MM, _WIDEST_TIBIA_MM = 55, 105

_MEANING_WHEN_LOW = {
    "localizer_confidence": "the bones are unclear: it may be no knee, or have the wrong axes",
    "agent_confidence": "the cartilage is unclear: the image may be too noisy or blurred",
    "agreement": "the localizer and the agents disagree on where the cartilage is",
}


def quality(segmentation: Segmentation) -> dict[str, float]:
    """Pooled over the plates, so that a knee with little cartilage left is judged by what it has."""
    coarse, fine = segmentation.coarse, segmentation.fine
    figures = dict(segmentation.checks)
    if segmentation.context_names:
        figures["localizer_confidence"] = confidence(coarse.values)
    if fine:
        of_localizer = coarse.values[1 : len(fine.values)]
        of_agents = resample_to(fine.values[1:], fine.grid, coarse.grid)
        sizes = of_agents.square().sum() + of_localizer.square().sum()
        figures["agent_confidence"] = confidence(fine.values[:, ::2, ::2, ::2])
        figures["agreement"] = float(2 * (of_agents * of_localizer).sum() / sizes.clamp(min=1))
    return figures


@dataclass(frozen=True)
class Verdict:
    """Judges one case by its `figures` of quality."""

    scan: Scan
    segmentation: Segmentation
    knee: Knee
    figures: Mapping[str, float]
    limits: Limits

    def doubts(self) -> tuple[str, ...]:
        low = self._below(self.limits.doubtful_below)
        return tuple(f"nearly rejected, because {_MEANING_WHEN_LOW[key]}" for key in low)

    def objection(self) -> str | None:
        """The first reason to reject it. The more basic checks come first, since they name the cause best."""
        return self._of_the_image() or self._of_the_bones() or self._of_the_cartilage()

    def _below(self, limits: Mapping[str, float]) -> list[str]:
        return [key for key, limit in limits.items() if self.figures.get(key, limit) < limit]

    def _of_the_image(self) -> str | None:
        if len(np.unique(self.scan.volume.voxels[::4, ::4, ::4])) < _LEAST_GREY_VALUES:
            return (
                f"it has fewer than {_LEAST_GREY_VALUES} grey values: it looks like a label map, not an image"
            )
        if all(structure.view == "outside" for structure in self.segmentation.structures.values()):
            return "no knee joint was found"
        if "localizer_confidence" in self._below(self.limits.rejected_below):
            return _MEANING_WHEN_LOW["localizer_confidence"]
        if self.figures["orientation_margin"] < _LEAST_ORIENTATION_MARGIN:
            return "it looks more like a knee when turned: its header probably has the wrong axes"
        return None

    def _of_the_bones(self) -> str | None:
        coarse, pieces = self.segmentation.coarse, {}
        if not {"femur", "tibia"} <= set(self.segmentation.context_names):
            return None
        for bone in ("femur", "tibia"):
            mask = coarse.of(bone).numpy() > 0.5
            pieces[bone] = largest_piece(mask)
            if np.count_nonzero(pieces[bone]) < _LEAST_SHARE_IN_ONE_PIECE * np.count_nonzero(mask):
                return f"more than one {bone} was found; if it shows both knees, crop it to one"
        if all(piece.any() for piece in pieces.values()):
            femur, tibia = (
                np.argwhere(piece).mean(axis=0) * coarse.grid.spacing for piece in pieces.values()
            )
            if (femur - tibia)[2] < _LEAST_UPRIGHTNESS * np.linalg.norm(femur - tibia):
                return "its femur is not above its tibia: its header probably has the wrong axes"
        if (box := Box.around(pieces["tibia"])) and "tibial" in self._whole_plates():
            width = box.shape[0] * coarse.grid.spacing[0]
            if not _NARROWEST_TIBIA_MM <= width <= _WIDEST_TIBIA_MM:
                return f"its tibia is {width:.0f} mm wide, which no adult's is: check the header's spacing"
        return None

    def _of_the_cartilage(self) -> str | None:
        if low := self._below(self.limits.rejected_below):
            return _MEANING_WHEN_LOW[low[0]]
        together = self.limits.thin_slices_rejected_if_all_below
        all_are_low = bool(together) and len(self._below(together)) == len(together)
        if all_are_low and not too_coarse(self.knee.structures.grid):
            return _MEANING_WHEN_LOW["agent_confidence"]
        if not self.knee.fits and {"femoral", "tibial"} & self._whole_plates():
            return (
                "what was labelled has not the shape of a knee: "
                "it may be none, or have the wrong axes or spacing"
            )
        return None

    def _whole_plates(self) -> set[str]:
        return {name for name, structure in self.segmentation.structures.items() if structure.view == "whole"}
