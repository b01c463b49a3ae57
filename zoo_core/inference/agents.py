"""Running each agent on its ROI, and gathering what they find."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from zoo_core.imaging.anchoring import Anchor, compressed, find_anchor
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import normalise
from zoo_core.imaging.resample import crop, resample_to
from zoo_core.inference.placement import Roi
from zoo_core.inference.predictor import Predictor
from zoo_core.interfaces.values import AgentOutput, Probabilities
from zoo_core.registry.config import PipelineConfig

_RULED_OUT = -30.0  # a logit
_SURE = 1.0  # a logit
_STEPS = (2, 3, 3)  # between the voxels whose signal is sampled
_SAMPLED = tuple(slice(None, None, step) for step in _STEPS)


@dataclass(frozen=True)
class Refinement:
    """What an agent adds, on `grid`, to the localizer's probability of a context structure."""

    structure: str
    change: Tensor
    grid: Grid


@dataclass
class FineResult:
    fused: Probabilities | None = None
    refinements: list[Refinement] = field(default_factory=list)
    signals: dict[str, np.ndarray] = field(default_factory=dict)

    def add_signal(self, structure: str, image: Tensor, logits: Tensor, allowed: Tensor, grid: Grid) -> None:
        """Keep a sample of the voxels of `image` that an agent is sure belong to `structure`."""
        inside = (logits[_SAMPLED] > _SURE) & (allowed[_SAMPLED] > 0.5)
        indices = np.argwhere(inside.numpy()) * _STEPS
        samples = np.column_stack([grid.to_world(indices), image.numpy()[tuple(indices.T)]])
        earlier = self.signals.get(structure, samples[:0])
        self.signals[structure] = np.concatenate([earlier, samples[np.isfinite(samples[:, -1])]])


@dataclass(frozen=True)
class AgentRunner:
    """For one scan: `image` lies on `source`, and the agents work on `grid`."""

    config: PipelineConfig
    predictor: Predictor
    image: Tensor
    source: Grid
    grid: Grid
    coarse: Probabilities

    def run(self, rois: Mapping[str, Roi | None]) -> FineResult:
        placed = {name: roi for name, roi in rois.items() if roi}
        result = FineResult()
        if not placed or not self.config.backbone:
            return result
        anchor = self._anchor(placed) if self.config.scaling == "anchored" else None
        joint = Box.hull(roi.support_box for roi in placed.values())
        outputs = {}
        for name, roi in placed.items():
            patch = self._patch(roi, anchor)
            logits = self.predictor.segment(name, (compressed(patch) if anchor else patch)[None, None])
            inner, grid = roi.support_box.relative_to(roi.seen), self.grid.crop(roi.support_box)
            logits = crop(logits, inner)
            allowed = resample_to(torch.from_numpy(roi.support).float(), self.coarse.grid, grid)
            own = self._with_prior(name, logits[:, :1], allowed, grid)
            outputs[name] = AgentOutput(own, roi.support_box.relative_to(joint))
            for structure, found in zip(self.config.outputs_of(name), logits[0].cpu(), strict=True):
                if structure in self.config.context:
                    result.refinements.append(self._refinement(structure, found, allowed, grid))
                if anchor:
                    result.add_signal(structure, crop(patch, inner), found, allowed, grid)
        fused = self.predictor.fuse([outputs.get(name) for name in rois], joint.shape)
        result.fused = Probabilities(fused[0].cpu(), self.grid.crop(joint), tuple(rois))
        return result

    def _refinement(self, structure: str, logits: Tensor, allowed: Tensor, grid: Grid) -> Refinement:
        """Near its own structure, an agent's opinion replaces the localizer's."""
        coarse = resample_to(self.coarse.of(structure), self.coarse.grid, grid)
        return Refinement(structure, logits.sigmoid().sub_(coarse).mul_(allowed), grid)

    def _anchor(self, rois: Mapping[str, Roi]) -> Anchor:
        found = [(self.coarse.of(name).numpy() > 0.5) & roi.support for name, roi in rois.items()]
        points = self.coarse.grid.to_world(np.argwhere(np.any(found, axis=0)))
        return find_anchor(self.image, self.source, points, self.grid)

    def _patch(self, roi: Roi, anchor: Anchor | None) -> Tensor:
        """The part of the ROI that the agent sees, as a multiple of the anchor or between two percentiles."""
        if anchor:
            patch = resample_to(self.image, self.source, self.grid.crop(roi.seen), torch.nan)
            return anchor.relative(patch.contiguous(), roi.seen)
        patch = normalise(resample_to(self.image, self.source, self.grid.crop(roi.box), torch.nan))
        return crop(patch, roi.seen.relative_to(roi.box)).contiguous()

    def _with_prior(self, name: str, logits: Tensor, allowed: Tensor, grid: Grid) -> Tensor:
        """An agent labels only where the localizer allows it, and may give weight to its opinion there."""
        prior = torch.zeros_like(allowed)
        if weight := self.config.placement.localizer_weight:
            prior = weight * resample_to(self.coarse.of(name), self.coarse.grid, grid).logit(1e-4)
        prior.masked_fill_(allowed < 0.5, -torch.inf)
        return (logits + prior.to(logits.device)).clamp_(min=_RULED_OUT)
