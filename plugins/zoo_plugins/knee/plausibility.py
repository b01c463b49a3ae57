"""Reasons to believe that a segmentation is not that of one upright knee."""

from zoo_core.values import Segmentation


def objection(segmentation: Segmentation) -> str | None:
    if all(structure.view == "outside" for structure in segmentation.structures.values()):
        return "no knee joint was found"
    return None
