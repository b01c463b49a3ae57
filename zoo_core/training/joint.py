"""Collaborative learning: the agents and the discriminator in turn, by Eq. 1 and Eq. 2."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import torch
from torch import Tensor, nn

from zoo_core.imaging.resample import crop
from zoo_core.inference.networks import Networks, build_discriminator
from zoo_core.interfaces.values import AgentOutput
from zoo_core.training.loader import Loader
from zoo_core.training.losses import agent_loss, collaborative_loss, discriminator_loss
from zoo_core.training.optimizers import Progress
from zoo_core.training.patches import seeded
from zoo_core.training.stages import Setup, Stage, batch_norms, pooled_dice, set_training, within_memory
from zoo_core.training.windows import JointSample, Placer, Windows


@contextmanager
def fixed(network: nn.Module, batch_statistics: bool = False) -> Iterator[None]:
    """Neither the parameters nor the running statistics of `network` can change inside the block."""
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    norms = [layer for layer in batch_norms(network) if batch_statistics and layer.track_running_stats]
    network.eval().requires_grad_(False)
    for layer in norms:
        layer.train().track_running_stats = False
    try:
        yield
    finally:
        for parameter in learning:
            parameter.requires_grad_(True)
        for layer in norms:
            layer.track_running_stats = True


def hardened(mask: Tensor) -> Tensor:
    """The likeliest label as a one-hot mask, through which gradients pass unchanged."""
    hard = torch.zeros_like(mask).scatter_(1, mask.max(dim=1, keepdim=True).indices, 1.0)
    return hard + (mask - mask.detach())


class Collaboration(nn.Module):
    """The agents and their fuser as one network."""

    def __init__(self, networks: Networks, predict: Callable[[nn.Module, Tensor], Tensor]) -> None:
        super().__init__()
        self.agents, self.fuser, self._predict = networks.agents, networks.fuser, predict

    def forward(self, sample: JointSample) -> tuple[list[AgentOutput | None], Tensor]:
        """Every output of each agent, and the fusion of their own structures."""
        pairs = zip(self.agents.values(), sample.rois, strict=True)
        outputs = [AgentOutput(self._predict(agent, roi[1]), roi[0]) if roi else None for agent, roi in pairs]
        own = [output and AgentOutput(output.logits[:, :1], output.box) for output in outputs]
        return outputs, self.fuser(own, sample.image.shape[2:])


class JointStage(Stage):
    """The paper's P2. The localizer is frozen, and places the ROIs.

    Without a discriminator each agent learns from its own loss alone: P1, with as much training as P2.
    """

    name = "joint"
    needs = ("localizer", "shared", "agents")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.joint = self.config.training.joint
        self.add_network("agents", Collaboration(self.networks, self.predict), self.joint.optimizer)
        if self.config.discriminator:
            self.add_network(
                "discriminator", build_discriminator(self.config), self.joint.discriminator_optimizer
            )
        self.loaders.append(Loader(Windows(self.config, setup.data, self.own(self.name)), setup.workers))
        self._place = Placer(self.networks.localizer, self.config, self.group.device)

    @cached_property
    def _wrapped(self) -> dict[str, nn.Module]:
        return {
            name: self.group.wrap(net, partly_used=name == "agents") for name, net in self.trained.items()
        }

    def draw(self, step: int) -> list[JointSample]:
        rng, first = seeded(self.config.training.seed, self.own("joint batch"), step), step * self.joint.batch
        return [self._place(self.loaders[0][index], rng) for index in range(first, first + self.joint.batch)]

    def step(self, now: Progress) -> dict[str, float]:
        samples = self.draw(now.step)
        judged = (
            {"discriminator": self.discriminator_phase(samples, now)} if self.config.discriminator else {}
        )
        return judged | {"agents": self.agent_phase(samples, now)}

    def discriminator_phase(self, samples: Sequence[JointSample], now: Progress) -> float:
        discriminator, agents, total = self._wrapped["discriminator"].train(), self.trained["agents"], 0.0
        with fixed(agents):
            for sample in samples:
                real, fake = self._judge(discriminator, sample, agents(sample)[1])
                loss = discriminator_loss(real, fake) / len(samples)
                loss.backward()
                total += loss.item()
        self.solvers["discriminator"].step(now)
        return total

    def agent_phase(self, samples: Sequence[JointSample], now: Progress) -> float:
        agents, total = self._wrapped["agents"], 0.0
        set_training(agents, self.joint, now)
        for sample in samples:
            loss = self._agents_loss(sample, *agents(sample)) / len(samples)
            loss.backward()
            total += loss.item()
        self.solvers["agents"].step(now)
        return total

    def _agents_loss(self, sample: JointSample, outputs: list[AgentOutput | None], fused: Tensor) -> Tensor:
        def loss_of(name: str, output: AgentOutput) -> Tensor:
            channels = [self.config.fine_structures.index(each) for each in self.config.outputs_of(name)]
            labels, labelled = crop(sample.labels[:, channels], output.box), sample.labelled[:, channels]
            return agent_loss(output.logits, labels, self.joint.dice_weight, labelled, own=1)

        own = [
            loss_of(name, output) for name, output in zip(self.config.agents, outputs, strict=True) if output
        ]
        if not self.config.discriminator:
            # DistributedDataParallel waits for a gradient of every output, so the fused one is included.
            return torch.stack(own).sum() + 0 * fused.sum()
        with fixed(self.trained["discriminator"], batch_statistics=True):
            _, fake = self._judge(self.trained["discriminator"], sample, fused)
        return collaborative_loss(own, fused, sample.target, fake, self.joint.adversarial_weight)

    def _judge(self, discriminator: nn.Module, sample: JointSample, fused: Tensor) -> Tensor:
        """Return the discriminator's logits for the true mask and for the fused one.

        The two masks form one batch in both phases. In separate batches, the batch norms' statistics would
        reveal which is which. With running statistics, the logits would be far from those of training.
        """
        masks = torch.cat([sample.target, fused])
        images = sample.image.expand(2, -1, -1, -1, -1)
        return self.predict(discriminator, images, hardened(masks) if self.joint.hard_masks else masks)

    @cached_property
    def _held_out(self) -> list[JointSample]:
        data = self.setup.data.validation
        if not data or not any(name in data.structures for name in self.config.agents):
            return []
        windows = map(Windows(self.config, data, "joint validation", 1), range(self.joint.validation_samples))
        return within_memory(map(Placer(self.networks.localizer, self.config, self.group.device), windows))

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        agents = self.trained["agents"].eval()
        pairs = ((agents(sample)[1][:, 1:], sample.target[:, 1:]) for sample in self._held_out)
        return {"agents": pooled_dice(pairs)} if self._held_out else {}
