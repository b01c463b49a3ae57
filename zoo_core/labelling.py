"""From probabilities to label maps on the scan's grid."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from zoo_core.config import PipelineConfig
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.masks import area_on_border_mm2, dilate, specks
from zoo_core.imaging.resample import resample
from zoo_core.placement import Roi
from zoo_core.values import Probabilities, Structure, View


def _bounds(values: Tensor, source: Grid, target: Grid, threshold: float) -> Box | None:
    """The box on `target` outside which `values` stay at or below `threshold`."""
    box = Box.around(values.numpy() > threshold)
    return box and target.covering(source.crop(box.grow(1))).intersect(target.box)


def _read(values: Tensor, source: Grid, target: Grid) -> np.ndarray:
    """Resample, with the edge voxels repeated over what rounding the extent took from `source`."""
    padded = torch.nn.functional.pad(values[None], (1,) * 6, "replicate")[0]
    return resample(padded, source.crop(source.box.grow(1)), target).numpy()


def structure_labels(probabilities: Probabilities, grid: Grid, config: PipelineConfig) -> np.ndarray:
    """The likeliest structure wherever one is likelier than none, without specks. Larger pieces all stay."""
    labels = np.zeros(grid.shape, np.uint8)
    values, source = probabilities.values, probabilities.grid
    joint = _bounds(1 - values[0], source, grid, 0.5)
    if joint is None:
        return labels
    part, inner = labels[joint.slices], grid.crop(joint)
    taken = _read(1 - values[0], source, inner) > 0.5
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
    return labels


def context_labels(
    coarse: Probabilities, context: Mapping[str, np.ndarray], grid: Grid, config: PipelineConfig
) -> np.ndarray:
    labels = np.zeros(grid.shape, np.uint8)
    for name, mask in context.items():
        near = torch.from_numpy(dilate(mask, coarse.grid.spacing.max(), coarse.grid))
        values = coarse.of(name) * near
        if box := _bounds(values, coarse.grid, grid, 0.5):
            inside = _read(values, coarse.grid, grid.crop(box)) > 0.5
            labels[box.slices][inside] = 1 + config.context.index(name)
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
