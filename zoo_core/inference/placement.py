"""From the localizer's output to one ROI for each agent."""

import math
from dataclasses import dataclass

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.masks import area_on_border_mm2, dilate, largest_piece
from zoo_core.interfaces.values import Probabilities
from zoo_core.registry.config import MAX_NETWORK_VOXELS, Agent, PipelineConfig


@dataclass(frozen=True)
class Roi:
    box: Box
    """On the model grid. It has the agent's fixed size, unless the structure needs more."""
    enlarged: bool
    support: np.ndarray
    """On the coarse grid: where the agent may label. The box holds all of it."""
    support_box: Box
    """The support's bounds on the model grid."""
    partly_outside: bool
    seen: Box
    """The part of `box` that the agent is run on."""


def check_showable(shape: tuple[int, ...], what: str) -> None:
    if math.prod(shape) > MAX_NETWORK_VOXELS:
        size = "×".join(map(str, shape))
        raise InputError(f"{what} has {size} voxels, over a network's limit of {MAX_NETWORK_VOXELS:,}")


def find_context(coarse: Probabilities, config: PipelineConfig) -> dict[str, np.ndarray]:
    """The mask of each context structure that is in view: one piece, of a believable size."""
    classes = coarse.values.numpy().argmax(axis=0)
    masks = {name: largest_piece(classes == 1 + coarse.names.index(name)) for name in config.context}
    least = config.placement.min_context_mm3 / coarse.grid.voxel_mm3
    return {name: mask for name, mask in masks.items() if mask.sum() > least}


def place_rois(
    coarse: Probabilities, context: dict[str, np.ndarray], config: PipelineConfig, grid: Grid
) -> dict[str, Roi | None]:
    """Each agent's ROI on the model grid `grid`; None if the place of its structure is not in view."""
    rules = config.placement
    reach = {name: dilate(mask, rules.reach_mm, coarse.grid) for name, mask in context.items()}

    def place(name: str, agent: Agent) -> Roi | None:
        found = coarse.of(name).numpy() > rules.threshold
        if agent.lies_on:
            found &= reach.get(agent.lies_on, False)
        site_is_cut = False
        if not found.any() and agent.lies_on in reach and agent.faces in reach:
            # It may be worn away: the agent looks where the two structures that it parts meet.
            found = reach[agent.lies_on] & reach[agent.faces]
            site_is_cut = area_on_border_mm2(found, coarse.grid) > rules.max_cut_mm2
        support = dilate(found, rules.margin_mm, coarse.grid)
        bounds = Box.around(support)
        needed = bounds and grid.covering(coarse.grid.crop(bounds)).intersect(grid.box)
        if needed is None:
            return None
        fixed = Box.centred(needed.centre, agent.roi).aligned(rules.align)
        box = Box.hull([fixed, needed]).grown_to_align(rules.align)
        check_showable(box.shape, f"at grid.spacing_mm, the {name} ROI")
        outside = np.maximum(np.negative(fixed.start), np.subtract(fixed.stop, grid.shape)) / agent.roi
        partly_outside = site_is_cut or outside.max() > rules.max_roi_outside
        if rules.trim_mm is None:
            return Roi(box, box != fixed, support, needed, partly_outside, box)
        near = needed.grow(np.ceil(rules.trim_mm / grid.spacing)).grown_to_align(rules.align)
        return Roi(box, box != fixed, support, needed, partly_outside, near.intersect(box) or box)

    return {name: place(name, agent) for name, agent in config.agents.items()}
