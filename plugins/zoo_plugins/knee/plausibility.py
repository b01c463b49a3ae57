"""Reasons to believe that a segmentation is not a good one of one knee, lying as its header says."""

from collections.abc import Mapping

import numpy as np

from zoo_core.imaging import Box, Scan, largest_piece, resample_to
from zoo_core.interfaces import Segmentation, confidence
from zoo_plugins.knee.measuring.figures import too_coarse
from zoo_plugins.knee.measuring.knee import Knee

_LEAST_GREY_VALUES = 50
_LEAST_ORIENTATION_MARGIN = -0.01
_LEAST_SHARE_IN_ONE_PIECE = 0.75
_TIBIA_WIDTH_MM = (55, 105)
# Severe disease lowers the first of these, and thick slices lower both. In thin ones, a bad image does.
_NOT_BOTH_BELOW = {"agreement": 0.91, "agent_confidence": 0.80}

# figure: the value below which a case is doubtful, that below which it is rejected, and what a low one means
_LIMITS = {
    "localizer_confidence": (0.88, 0.86, "the bones are unclear: it may be no knee, or have the wrong axes"),
    "agent_confidence": (0.78, 0.72, "the cartilage is unclear: the image may be too noisy or blurred"),
    "agreement": (0.91, 0.88, "the localizer and the agents disagree on where the cartilage is"),
}


def quality(segmentation: Segmentation) -> dict[str, float]:
    """Pooled over the plates, so that a knee with little cartilage left is judged by what it has."""
    coarse, fine = segmentation.coarse, segmentation.fine
    figures = dict(segmentation.checks)
    if segmentation.context_names:
        figures["localizer_confidence"] = confidence(coarse.values)
    if fine:
        theirs, ours = (
            coarse.values[1 : len(fine.values)],
            resample_to(fine.values[1:], fine.grid, coarse.grid),
        )
        both = 2 * (ours * theirs).sum() / (ours.square().sum() + theirs.square().sum()).clamp(min=1)
        figures |= {"agent_confidence": confidence(fine.values[:, ::2, ::2, ::2]), "agreement": float(both)}
    return figures


def _below(figures: Mapping[str, float], column: int) -> list[str]:
    return [limits[2] for key, limits in _LIMITS.items() if figures.get(key, 1) < limits[:2][column]]


def doubts(figures: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(f"nearly rejected, because {reason}" for reason in _below(figures, 0))


def objection(scan: Scan, segmentation: Segmentation, figures: Mapping[str, float], knee: Knee) -> str | None:
    if len(np.unique(scan.volume.voxels[::4, ::4, ::4])) < _LEAST_GREY_VALUES:
        return f"it has fewer than {_LEAST_GREY_VALUES} grey values: it looks like a label map, not an image"
    if all(structure.view == "outside" for structure in segmentation.structures.values()):
        return "no knee joint was found"
    low = _below(figures, 1)
    if low and figures.get("localizer_confidence", 1) < _LIMITS["localizer_confidence"][1]:
        return low[0]
    if figures["orientation_margin"] < _LEAST_ORIENTATION_MARGIN:
        return "it looks more like a knee when turned: its header probably has the wrong axes"
    if {"femur", "tibia"} <= set(segmentation.context_names) and (reason := _of_the_bones(segmentation)):
        return reason
    if low:
        return low[0]
    both_low = all(figures.get(key, 1) < limit for key, limit in _NOT_BOTH_BELOW.items())
    if both_low and not too_coarse(knee.structures.grid):
        return _LIMITS["agent_confidence"][2]
    whole = [name for name, structure in segmentation.structures.items() if structure.view == "whole"]
    if not knee.fits and {"femoral", "tibial"} & set(whole):
        return (
            "what was labelled has not the shape of a knee: it may be none, or have the wrong axes or spacing"
        )
    return None


def _of_the_bones(segmentation: Segmentation) -> str | None:
    coarse, pieces = segmentation.coarse, {}
    for bone in ("femur", "tibia"):
        mask = coarse.of(bone).numpy() > 0.5
        pieces[bone] = largest_piece(mask)
        if np.count_nonzero(pieces[bone]) < _LEAST_SHARE_IN_ONE_PIECE * np.count_nonzero(mask):
            return f"more than one {bone} was found; if it shows both knees, crop it to one"
    if all(piece.any() for piece in pieces.values()):
        femur, tibia = (np.argwhere(piece).mean(axis=0) * coarse.grid.spacing for piece in pieces.values())
        if (femur - tibia)[2] < 0.5 * np.linalg.norm(femur - tibia):
            return "its femur is not above its tibia: its header probably has the wrong axes"
    tibial = segmentation.structures.get("tibial")
    if (box := Box.around(pieces["tibia"])) and tibial and tibial.view == "whole":
        width = box.shape[0] * coarse.grid.spacing[0]
        if not _TIBIA_WIDTH_MM[0] <= width <= _TIBIA_WIDTH_MM[1]:
            return f"its tibia is {width:.0f} mm wide, which no adult's is: check the header's spacing"
    return None
