"""Reasons to believe that a segmentation is not that of one knee, lying as its header says."""

import numpy as np

from zoo_core.imaging.geometry import Box
from zoo_core.imaging.masks import largest_piece
from zoo_core.imaging.volume import Scan
from zoo_core.values import Segmentation, confidence

_LEAST_GREY_VALUES = 50
_LEAST_CONFIDENCE = 0.86
_LEAST_ORIENTATION_MARGIN = -0.01
_LEAST_SHARE_IN_ONE_PIECE = 0.75
_TIBIA_WIDTH_MM = (55, 105)


def objection(scan: Scan, segmentation: Segmentation) -> str | None:
    coarse = segmentation.coarse
    if len(np.unique(scan.volume.voxels[::4, ::4, ::4])) < _LEAST_GREY_VALUES:
        return f"it has fewer than {_LEAST_GREY_VALUES} grey values: it looks like a label map, not an image"
    if all(structure.view == "outside" for structure in segmentation.structures.values()):
        return "no knee joint was found"
    if not {"femur", "tibia"} <= set(coarse.names):
        return None  # the other checks need the bones, which a pipeline trained on cartilage alone lacks
    if confidence(coarse.values) < _LEAST_CONFIDENCE:
        return "the bones are unclear: it may be no knee, or its header may have the wrong axes"
    if segmentation.orientation_margin < _LEAST_ORIENTATION_MARGIN:
        return "it looks more like a knee when turned: its header probably has the wrong axes"

    pieces = {}
    for bone in ("femur", "tibia"):
        mask = coarse.of(bone).numpy() > 0.5
        pieces[bone] = largest_piece(mask)
        if np.count_nonzero(pieces[bone]) < _LEAST_SHARE_IN_ONE_PIECE * np.count_nonzero(mask):
            return f"more than one {bone} was found; if it shows both knees, crop it to one"
    if all(piece.any() for piece in pieces.values()):
        femur, tibia = (np.argwhere(piece).mean(axis=0) * coarse.grid.spacing for piece in pieces.values())
        if (femur - tibia)[2] < 0.5 * np.linalg.norm(femur - tibia):
            return "its femur is not above its tibia: its header probably has the wrong axes"
    if (box := Box.around(pieces["tibia"])) and segmentation.structures["tibial"].view == "whole":
        width = box.shape[0] * coarse.grid.spacing[0]
        if not _TIBIA_WIDTH_MM[0] <= width <= _TIBIA_WIDTH_MM[1]:
            return f"its tibia is {width:.0f} mm wide, which no adult's is: check the header's spacing"
    return None
