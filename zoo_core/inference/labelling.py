"""From probabilities to label maps on the scan's grid."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.masks import area_on_border_mm2, dilate, specks
from zoo_core.imaging.resample import resample_to
from zoo_core.imaging.structures import FULL_SHARE, View
from zoo_core.inference.agents import Refinement
from zoo_core.inference.placement import Roi
from zoo_core.interfaces.values import Probabilities, Structure
from zoo_core.registry.config import PipelineConfig

# At an edge, a probability is the share of the voxel that is filled. Elsewhere it falls short of 0 or 1 by
# the network's doubt, which must not make a structure thinner or thicker than its labels.
_STEEPNESS = 1.6


def _bounds(values: Tensor, source: Grid, target: Grid, threshold: float) -> Box | None:
    """The box on `target` outside which `values` stay at or below `threshold`."""
    box = Box.around(values.numpy() > threshold)
    return box and target.covering(source.crop(box.grow(1))).intersect(target.box)


def _read(values: Tensor, source: Grid, target: Grid) -> np.ndarray:
    """Resample, with the edge voxels repeated over what rounding the extent took from `source`."""
    padded = torch.nn.functional.pad(values[None], (1,) * 6, "replicate")[0]
    return resample_to(padded, source.crop(source.box.grow(1)), target).numpy()


def structure_labels(
    probabilities: Probabilities, grid: Grid, config: PipelineConfig
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest structure wherever one is likelier than none, and how much of each voxel they fill.

    Specks are removed, and all larger pieces stay.
    """
    labels, shares = np.zeros((2, *grid.shape), np.uint8)
    values, source = probabilities.values, probabilities.grid
    joint = _bounds(1 - values[0], source, grid, 0.5)
    if joint is None:
        return labels, shares
    part, inner = labels[joint.slices], grid.crop(joint)
    filled = _read(1 - values[0], source, inner)
    taken = filled > 0.5
    best = np.zeros(joint.shape, np.float32)
    boxes = {}
    for channel, agent in zip(values[1:], config.agents.values(), strict=True):
        # The winner among N structures that share more than half has more than 1 / 2N.
        if box := _bounds(channel, source, inner, 0.5 / len(config.agents)):
            own, boxes[agent.label] = _read(channel, source, inner.crop(box)), box
            part[box.slices][taken[box.slices] & (own > best[box.slices])] = agent.label
            np.maximum(best[box.slices], own, out=best[box.slices])
    for label, box in boxes.items():
        within = part[box.slices]
        within[specks(within == label, config.placement.min_piece_mm3 / grid.voxel_mm3)] = 0
    steepened = torch.from_numpy(filled).sub(0.5).mul_(_STEEPNESS).add_(0.5).clamp_(0, 1)
    shares[joint.slices] = steepened.mul_(FULL_SHARE).round_().byte().numpy()
    return labels, shares


def context_labels(
    coarse: Probabilities,
    context: Mapping[str, np.ndarray],
    refinements: Sequence[Refinement],
    grid: Grid,
    config: PipelineConfig,
) -> np.ndarray:
    """The localizer's, with the edges that the agents have found beside their own structures."""
    labels = np.zeros(grid.shape, np.uint8)
    for name, mask in context.items():
        near = torch.from_numpy(dilate(mask, coarse.grid.spacing.max(), coarse.grid))
        values = coarse.of(name) * near
        if box := _bounds(values, coarse.grid, grid, 0.5):
            part = grid.crop(box)
            probability = _read(values, coarse.grid, part)
            for fine in (refinement for refinement in refinements if refinement.structure == name):
                if overlap := part.covering(fine.grid).intersect(part.box):
                    probability[overlap.slices] += resample_to(
                        fine.change, fine.grid, part.crop(overlap)
                    ).numpy()
            labels[box.slices][probability > 0.5] = 1 + config.context.index(name)
    return labels


def structure_status(
    labels: np.ndarray, grid: Grid, rois: Mapping[str, Roi | None], config: PipelineConfig
) -> dict[str, Structure]:
    def status(label: int, roi: Roi | None) -> Structure:
        if roi is None:
            return Structure(label, "outside")
        touches = area_on_border_mm2(labels, grid, label) > config.placement.max_cut_mm2
        view: View = "cut" if touches or roi.partly_outside else "whole"
        return Structure(label, view, roi.box, roi.enlarged)

    return {name: status(agent.label, rois[name]) for name, agent in config.agents.items()}
