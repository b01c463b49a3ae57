"""The paper's losses. Targets are shares of a voxel, from 0 to 1, and every term is a mean over voxels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_SMALLEST_PROBABILITY = 1e-7
_DICE_SMOOTHING_VOXELS = 50.0
_FURTHER_WEIGHT = 0.4


def with_background(labels: Tensor) -> Tensor:
    """Put the share that no structure takes in front of the channels (batch, channel, ...)."""
    return torch.cat([(1 - labels.sum(dim=1, keepdim=True)).clamp(min=0), labels], dim=1)


class _SoftDice(torch.autograd.Function):
    """With its gradient written out: autograd's takes as long as a small network's whole step."""

    @staticmethod
    def forward(ctx: Any, found: Tensor, true: Tensor) -> Tensor:
        def product(one: Tensor, other: Tensor) -> Tensor:
            if one.is_cuda:  # there, one pass over the whole batch is quicker than many small ones
                return (one * other).sum(dim=(0, 2, 3, 4))
            rows = zip(one.flatten(2).unbind(1), other.flatten(2).unbind(1), strict=True)
            return torch.stack([sum(map(torch.dot, *pair), one.new_zeros(())) for pair in rows])

        squares = product(found, found) + product(true, true)
        total = squares + _DICE_SMOOTHING_VOXELS
        losses = (squares - 2 * product(found, true)) / total
        ctx.save_for_backward(found, true, losses, total)
        return losses.mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        found, true, losses, total = ctx.saved_tensors
        scale = (2 * gradient / total / len(total)).view(-1, 1, 1, 1)
        return (found * (scale * (1 - losses).view_as(scale))).addcmul_(true, -scale), None


class _BinaryCrossEntropy(torch.autograd.Function):
    """Its mean over voxels, in fewer passes than autograd's, and without log1p, which is slow on a CPU."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, weight: Tensor | None) -> Tensor:
        ctx.save_for_backward(logits, target, weight)
        softplus = logits.relu().sub_(logits.abs().sigmoid_().log_())
        terms = softplus.addcmul_(logits, target, value=-1)
        return (terms if weight is None else terms.mul_(weight)).mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        logits, target, weight = ctx.saved_tensors
        scale = gradient / logits.numel() * (1 if weight is None else weight)
        return logits.sigmoid().sub_(target).mul_(scale), None, None


def soft_dice(probabilities: Tensor, target: Tensor) -> Tensor:
    """One minus the Dice of each channel over the whole batch, averaged."""
    return _SoftDice.apply(probabilities, target)


def cross_entropy(log_probabilities: Tensor, target: Tensor) -> Tensor:
    """The paper's l_mce."""
    return log_probabilities.flatten().dot(target.flatten()) * (-target.shape[1] / target.numel())


def binary_cross_entropy(logits: Tensor, target: Tensor | float, weight: Tensor | None = None) -> Tensor:
    return _BinaryCrossEntropy.apply(logits, torch.as_tensor(target).to(logits), weight)


def localizer_loss(
    logits: Tensor,
    labels: Tensor,
    dice_weight: float = 0.0,
    labelled: Tensor | None = None,
    earlier: Tensor | None = None,
) -> Tensor:
    """`labelled` (batch, structure, 1, 1, 1) is false for a structure that a sample does not label.

    What no label takes may then be background or that structure. Given the logits of an `earlier`
    localizer, it is divided as that one would; otherwise any division is right.
    """
    log_probabilities, target = logits.log_softmax(dim=1), with_background(labels)
    probabilities = log_probabilities[:, 1:].exp()
    if labelled is None:
        loss = cross_entropy(log_probabilities, target)
    else:
        known = torch.cat([torch.zeros_like(labelled[:, :1]), labelled], dim=1)
        probabilities = probabilities * labelled
        if earlier is None:
            rest = log_probabilities.masked_fill(known, -torch.inf).logsumexp(dim=1, keepdim=True)
            loss = cross_entropy(torch.cat([rest, log_probabilities[:, 1:]], dim=1), target)
        else:
            division = earlier.masked_fill(known, -torch.inf).softmax(dim=1)
            loss = cross_entropy(log_probabilities, target * known + target[:, :1] * division)
    return loss + dice_weight * soft_dice(probabilities, labels) if dice_weight else loss


def agent_loss(
    logits: Tensor,
    labels: Tensor,
    dice_weight: float = 0.0,
    labelled: Tensor | None = None,
    own: int | None = None,
) -> Tensor:
    """The paper's L_s. Channels that are not `labelled` are left out.

    Channels after the first `own` are an agent's further outputs, which together count less.
    """
    if own is not None and own < logits.shape[1]:
        sizes = [own, logits.shape[1] - own]
        masks = (None, None) if labelled is None else labelled.split(sizes, dim=1)
        # The gradient of `split` is one copy, where that of two slices would be four passes.
        parts = zip(logits.split(sizes, dim=1), labels.split(sizes, dim=1), masks, strict=True)
        main, further = (
            agent_loss(part.contiguous(), true.contiguous(), dice_weight, mask) for part, true, mask in parts
        )
        return main + _FURTHER_WEIGHT * further
    weight = None if labelled is None else labelled.to(logits.dtype)
    loss = binary_cross_entropy(logits, labels, weight)
    probabilities = logits.sigmoid() if weight is None else logits.sigmoid() * weight
    return loss + dice_weight * soft_dice(probabilities, labels) if dice_weight else loss


def discriminator_loss(real: Tensor, fake: Tensor) -> Tensor:
    """Eq. 1, from the discriminator's logits for the true masks and for the fused ones."""
    return binary_cross_entropy(real, 1) + binary_cross_entropy(fake, 0)


def collaborative_loss(
    agent_losses: Sequence[Tensor],
    fused: Tensor,
    target: Tensor,
    fake: Tensor,
    adversarial_weight: float = 1.0,
) -> Tensor:
    """Eq. 2: every agent's L_s, L_m on the fused distribution, and the discriminator's opinion of it."""
    joint_label = cross_entropy(fused.clamp(min=_SMALLEST_PROBABILITY).log(), target)
    return sum(agent_losses) + joint_label + adversarial_weight * binary_cross_entropy(fake, 1)
