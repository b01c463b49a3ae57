"""Collaborative learning: the agents and the discriminator in turn, by Eq. 1 and Eq. 2."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zoo_core.config import PipelineConfig
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.resample import crop
from zoo_core.interfaces import Dataset, Scene
from zoo_core.networks import Networks, build_discriminator
from zoo_core.placement import find_context, place_rois
from zoo_core.preprocessing import normalise
from zoo_core.training.losses import agent_loss, collaborative_loss, discriminator_loss, with_background
from zoo_core.training.patches import augmented, roi_window, seeded, window
from zoo_core.training.stages import Stage, set_training
from zoo_core.values import AgentOutput, Probabilities


@dataclass(frozen=True)
class JointSample:
    image: Tensor
    """(1, 1, X, Y, Z), for the discriminator."""
    target: Tensor
    """(1, 1 + agents, X, Y, Z), background first."""
    rois: Sequence[tuple[Box, Tensor] | None]
    """Each agent's box and its input, or None if its ROI lies elsewhere."""


@contextmanager
def fixed(network: nn.Module) -> Iterator[None]:
    """Neither the parameters nor the running statistics of `network` can change inside the block."""
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    network.eval().requires_grad_(False)
    try:
        yield
    finally:
        for parameter in learning:
            parameter.requires_grad_(True)


def hardened(mask: Tensor) -> Tensor:
    """The likeliest label as a one-hot mask, through which gradients pass unchanged."""
    hard = torch.zeros_like(mask).scatter_(1, mask.max(dim=1, keepdim=True).indices, 1.0)
    return hard + (mask - mask.detach())


class JointStage(Stage):
    """The paper's P2. The localizer is frozen, and places the ROIs."""

    name = "joint"
    needs = ("localizer", "shared", "agents")

    def __init__(self, config: PipelineConfig, networks: Networks, data: Dataset) -> None:
        super().__init__(config, networks, data)
        self.joint = config.training.joint
        self.agents = nn.ModuleList([networks.agents, networks.fuser])
        self.discriminator = build_discriminator(config)
        self.adopt("agents", self.agents, self.joint.optimizer)
        self.adopt("discriminator", self.discriminator, self.joint.discriminator_optimizer)

    def step(self, step: int) -> dict[str, float]:
        samples = self.draw(step)
        return {
            "discriminator": self.discriminator_phase(samples, step),
            "agents": self.agent_phase(samples, step),
        }

    def discriminator_phase(self, samples: Sequence[JointSample], step: int) -> float:
        self.discriminator.train()
        total = 0.0
        with fixed(self.agents):
            for sample in samples:
                masks = torch.cat([sample.target, self._fuse(sample)[1]])
                # One batch for both, or the norms' batch statistics would give the answer away.
                real, fake = self._judge(sample.image.expand(2, -1, -1, -1, -1), masks)
                loss = discriminator_loss(real, fake) / len(samples)
                loss.backward()
                total += loss.item()
        self.solvers["discriminator"].step(step)
        return total

    def agent_phase(self, samples: Sequence[JointSample], step: int) -> float:
        set_training(self.agents, self.joint, step)
        total = 0.0
        with fixed(self.discriminator):
            for sample in (sample for sample in samples if any(sample.rois)):
                outputs, fused = self._fuse(sample)
                own = [
                    agent_loss(
                        output.logits, crop(sample.target[:, [label]], output.box), self.joint.dice_weight
                    )
                    for label, output in enumerate(outputs, start=1)
                    if output
                ]
                fake = self._judge(sample.image, fused)
                loss = collaborative_loss(own, fused, sample.target, fake, self.joint.adversarial_weight)
                (loss / len(samples)).backward()
                total += loss.item() / len(samples)
        self.solvers["agents"].step(step)
        return total

    def _fuse(self, sample: JointSample) -> tuple[list[AgentOutput | None], Tensor]:
        pairs = zip(self.networks.agents.values(), sample.rois, strict=True)
        outputs = [AgentOutput(agent(roi[1]), roi[0]) if roi else None for agent, roi in pairs]
        return outputs, self.networks.fuser(outputs, sample.image.shape[2:]).to(sample.image.device)

    def _judge(self, images: Tensor, masks: Tensor) -> Tensor:
        return self.discriminator(images, hardened(masks) if self.joint.hard_masks else masks)

    def draw(self, step: int) -> list[JointSample]:
        """A batch of whole scans or, given a patch size, of windows on one scan."""
        rng = seeded(self.config.training.seed, self.name, step)
        names, patch, device = tuple(self.config.agents), self.joint.patch, self.networks.device
        samples: list[JointSample] = []
        while len(samples) < self.joint.batch:
            if not (patch and samples):
                scene = self.data.draw(rng)
                grid = scene.grid.respaced(self.config.grid.spacing_mm)
                # A localizer that misses a structure must not keep its agent from learning.
                placed = [
                    box or roi_window(scene, grid, self.config.agents[name].roi, name, rng)
                    for name, box in self._localize(scene, grid).items()
                ]
            view = window(scene, grid, patch, names, rng) if patch else grid.box
            boxes = [box.intersect(view) if patch else box for box in placed]
            sample = scene.sample(grid.crop(view), names)
            image = sample.image.to(device)
            rois = [
                (local, augmented(crop(image, local, torch.nan), rng)[None, None]) if local else None
                for local in (box and box.relative_to(view) for box in boxes)
            ]
            target = with_background(sample.labels[None].to(device))
            samples.append(JointSample(normalise(image)[None, None], target, rois))
        return samples

    @torch.no_grad()
    def _localize(self, scene: Scene, grid: Grid) -> dict[str, Box | None]:
        coarse_grid = scene.grid.respaced(self.config.grid.coarse_spacing_mm)
        image = normalise(scene.sample(coarse_grid, ()).image)[None, None].to(self.networks.device)
        values = self.networks.localizer.eval()(image)[0].softmax(dim=0).cpu()
        coarse = Probabilities(values, coarse_grid, self.config.structures)
        rois = place_rois(coarse, find_context(coarse, self.config), self.config, grid)
        return {name: roi.box if roi else None for name, roi in rois.items()}
