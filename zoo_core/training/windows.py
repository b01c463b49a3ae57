"""The samples of joint training: a view of one scan, and each agent's part of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import normalise
from zoo_core.imaging.resample import crop
from zoo_core.inference.placement import find_context, place_rois
from zoo_core.interfaces.data import Dataset, Scene
from zoo_core.interfaces.values import Probabilities, Sample
from zoo_core.registry.config import PipelineConfig
from zoo_core.training.losses import with_background
from zoo_core.training.patches import draw_scene, roi_window, seeded, window
from zoo_core.training.scaling import Scaling


@dataclass(frozen=True)
class JointSample:
    image: Tensor
    """The normalised image (1, 1, X, Y, Z), for the discriminator."""
    target: Tensor
    """The true multi-label mask (1, 1 + agents, X, Y, Z), background first."""
    rois: Sequence[tuple[Box, Tensor] | None]
    """Each agent's box and its input; None if its ROI lies elsewhere, or its structure is not labelled."""
    labels: Tensor
    """The shares (1, structure, X, Y, Z) of every structure that the agents label."""
    labelled: Tensor
    """Whether each of those structures is labelled, with the shape (1, structure, 1, 1, 1)."""


@dataclass(frozen=True)
class Overview:
    """A whole scan as the localizer sees it, and the true ROIs of the structures that it labels."""

    number: int
    grid: Grid
    coarse_grid: Grid
    coarse_image: Tensor
    true_rois: dict[str, Box]


@dataclass(frozen=True)
class Window:
    """The part of a joint sample that needs no network, so that a loader process can draw it."""

    overview: Overview
    view: Box
    sample: Sample


class Windows:
    """Draws whole scans or, given a patch size, windows of them.

    Several windows in a row come from one scan, so that the localizer runs once for them all.
    """

    def __init__(self, config: PipelineConfig, data: Dataset, purpose: str, per_scan: int = 4) -> None:
        self._config, self._data, self._purpose = config, data, purpose
        self._per_scan = per_scan if config.training.joint.patch else 1
        self._last: tuple[Scene, Overview] | None = None

    def __call__(self, index: int) -> Window:
        if not self._last or self._last[1].number != index // self._per_scan:
            self._last = self._scan(index // self._per_scan)
        (scene, overview), training, names = self._last, self._config.training, tuple(self._config.agents)
        rng, grid = seeded(training.seed, f"{self._purpose} window", index), overview.grid
        view = window(scene, grid, training.joint.patch, names, rng) if training.joint.patch else grid.box
        return Window(overview, view, scene.sample(grid.crop(view), self._config.fine_structures))

    def _scan(self, number: int) -> tuple[Scene, Overview]:
        config, rng = self._config, seeded(self._config.training.seed, self._purpose, number)
        scene = draw_scene(self._data, tuple(config.agents), rng)
        grid = scene.grid.respaced(config.grid.spacing_mm)
        coarse_grid = scene.grid.respaced(config.grid.coarse_spacing_mm)
        labelled = {name: agent for name, agent in config.agents.items() if name in scene.structures}
        rois = {name: roi_window(scene, grid, agent.roi, name, rng) for name, agent in labelled.items()}
        image = normalise(scene.sample(coarse_grid, ()).image)
        return scene, Overview(number, grid, coarse_grid, image, rois)


class Placer:
    """Lets the localizer place the ROIs in the windows of one source."""

    def __init__(self, localizer: nn.Module, config: PipelineConfig, device: torch.device) -> None:
        self._localizer, self._config, self._device = localizer, config, device
        self._last: tuple[int, dict[str, Box]] = (-1, {})

    def __call__(self, drawn: Window, rng: np.random.Generator | None = None) -> JointSample:
        """Place the ROIs in a window. With `rng`, the scaling of the agents' inputs is perturbed."""
        if self._last[0] != drawn.overview.number:
            self._last = drawn.overview.number, self._rois(drawn.overview)
        boxes, image = self._last[1], drawn.sample.image.to(self._device)
        if self._config.training.joint.patch:
            parts = {name: part for name, box in boxes.items() if (part := box.intersect(drawn.view))}
            boxes = parts or dict.fromkeys(boxes, drawn.view)

        labels, scaling = drawn.sample.labels.to(self._device), Scaling.of_agents(self._config)
        own = labels[: len(self._config.agents)]

        def roi_of(box: Box) -> tuple[Box, Tensor]:
            part = scaling.relative(crop(image, box, torch.nan), crop(own, box))
            return box, scaling.network_input(part, rng)[None, None]

        return JointSample(
            normalise(image)[None, None],
            with_background(own[None]),
            [roi_of(boxes[n].relative_to(drawn.view)) if n in boxes else None for n in self._config.agents],
            labels[None],
            torch.tensor(drawn.sample.labelled, device=self._device).view(1, -1, 1, 1, 1),
        )

    @torch.no_grad()
    def _rois(self, scan: Overview) -> dict[str, Box]:
        logits = self._localizer.eval()(scan.coarse_image[None, None].to(self._device))
        coarse = Probabilities(logits[0].softmax(dim=0).cpu(), scan.coarse_grid, self._config.structures)
        found = place_rois(coarse, find_context(coarse, self._config), self._config, scan.grid)
        # A localizer that misses a structure must not keep its agent from learning.
        return {name: roi.box if (roi := found[name]) else true for name, true in scan.true_rois.items()}
