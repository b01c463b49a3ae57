"""Optimizers and their learning-rate schedules."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo_core.registry import config

_WARM_UP = 0.02
_COOL_DOWN = 0.65


class Progress(NamedTuple):
    step: int
    done: float
    """The share of the stage that is behind it: of its steps or of its time, whichever is greater."""


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al., 2024), scaled to share Adam's learning rate.

    torch's own takes only matrices, and computes in bfloat16, which many CPUs emulate slowly.
    """

    def __init__(self, kernels: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in (kernel for kernel in group["params"] if kernel.grad is not None):
                gradient = kernel.grad.flatten(1)
                average = self.state[kernel].setdefault("average", torch.zeros_like(gradient))
                average.lerp_(gradient, 1 - group["momentum"])
                update = _orthogonalise(gradient.lerp(average, group["momentum"]))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Solver:
    """The optimizers of one network. The learning rate is a function of the moment, so it needs no state."""

    def __init__(
        self, network: nn.Module, settings: config.Optimizer, stage: config.StageSettings, epoch: int
    ) -> None:
        self._lr, self._stage, self._epoch = settings.lr, stage, epoch
        parameters = list(network.parameters())
        self.optimizers: list[torch.optim.Optimizer]
        if settings.method == "sgd":
            self.optimizers = [torch.optim.SGD(parameters, settings.lr, weight_decay=settings.weight_decay)]
        elif settings.method == "adam":
            self.optimizers = [torch.optim.AdamW(parameters, settings.lr, weight_decay=settings.weight_decay)]
        else:
            kernels = [p for p in parameters if p.dim() > 2 and p[0, 0].numel() > 1]
            others = [p for p in parameters if not any(p is kernel for kernel in kernels)]
            self.optimizers = [Muon(kernels, settings.lr, settings.weight_decay)] if kernels else []
            if others:
                self.optimizers.append(torch.optim.AdamW(others, settings.lr, (0.9, 0.99), weight_decay=0))

    def learning_rate(self, now: Progress) -> float:
        """The paper's stepwise decay if set; otherwise a short warm-up, a plateau, and a line to zero."""
        if decay := self._stage.epoch_decay:
            return self._lr * decay.factor ** (
                now.step * self._stage.batch // (decay.every_epochs * self._epoch)
            )
        return self._lr * min(1, (now.done + 1 / self._stage.steps) / _WARM_UP, (1 - now.done) / _COOL_DOWN)

    def step(self, now: Progress) -> None:
        """Apply the gathered gradients, and clear them."""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.learning_rate(now)
            optimizer.step()
            optimizer.zero_grad()
