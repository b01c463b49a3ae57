"""Optimizers and their learning-rate schedules."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from zoo_core.registry import config

_WARM_UP = 0.02  # the share of a stage over which the learning rate rises
_COOL_DOWN = 0.65  # the last share, over which it falls to zero
_MUON_MOMENTUM = 0.9
_ADAM_UPDATE_RMS = 0.2  # Muon's update is scaled to this typical size of Adam's
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_BETAS_BESIDE_MUON = (0.9, 0.99)


class Progress(NamedTuple):
    step: int
    done: float
    """The finished share of the stage: of its steps or of its time, whichever is greater."""


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised (Jordan et al., 2024), scaled to share Adam's learning rate.

    torch's own takes only matrices, and computes in bfloat16, which many CPUs emulate slowly.
    """

    def __init__(self, kernels: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay, "momentum": _MUON_MOMENTUM})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in (kernel for kernel in group["params"] if kernel.grad is not None):
                gradient = kernel.grad.flatten(1)
                average = self.state[kernel].setdefault("average", torch.zeros_like(gradient))
                average.lerp_(gradient, 1 - group["momentum"])
                update = _orthogonalise(gradient.lerp(average, group["momentum"]))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                step_size = group["lr"] * _ADAM_UPDATE_RMS * max(update.shape) ** 0.5
                kernel.sub_(update.reshape(kernel.shape), alpha=step_size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value of a matrix near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (quintic * gram @ gram + cubic * gram) @ matrix
    return matrix


class Solver:
    """The optimizers of one network. The learning rate follows from the progress, so it needs no state."""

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
                self.optimizers.append(
                    torch.optim.AdamW(others, settings.lr, _BETAS_BESIDE_MUON, weight_decay=0)
                )

    def learning_rate(self, now: Progress) -> float:
        """Use the paper's stepwise decay if it is set; otherwise warm up, hold, and fall linearly to 0."""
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
