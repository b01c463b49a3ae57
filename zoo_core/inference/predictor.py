"""What a pipeline asks of its networks. Anything that answers these questions can stand in for them."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from zoo_core.inference.networks import Networks
from zoo_core.inference.runtime import autocast, channels_last, fold_norms, has_bfloat16, pick_device
from zoo_core.interfaces.values import AgentOutput


class Predictor(Protocol):
    """Turns prepared images into logits. Placing, cropping and scaling are the pipeline's work."""

    def localize(self, images: Tensor) -> Tensor:
        """From whole scans at low resolution to logits for the background and every structure."""

    def segment(self, agent: str, images: Tensor) -> Tensor:
        """From an agent's ROI to logits for its own structure, and then for its further ones."""

    def fuse(self, outputs: Sequence[AgentOutput | None], shape: Sequence[int]) -> Tensor:
        """From each agent's logits and box to one distribution over the background and their structures."""


class NetworkPredictor:
    """One set of networks. `fast` folds their norms, and uses channels-last and bfloat16 hardware."""

    def __init__(self, networks: Networks, device: str = "auto", fast: bool = True) -> None:
        self.device = pick_device(device)
        self.dtype = torch.bfloat16 if fast and has_bfloat16(self.device) else torch.float32
        self.networks = networks.eval().to(self.device)
        if fast:
            channels_last(fold_norms(self.networks))

    def localize(self, images: Tensor) -> Tensor:
        """See `Predictor.localize`."""
        return self._predict(self.networks.localizer, images)

    def segment(self, agent: str, images: Tensor) -> Tensor:
        """See `Predictor.segment`."""
        return self._predict(self.networks.agents[agent], images)

    def fuse(self, outputs: Sequence[AgentOutput | None], shape: Sequence[int]) -> Tensor:
        """See `Predictor.fuse`."""
        return self.networks.fuser(outputs, shape)

    def _predict(self, network: nn.Module, images: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            return network(images.to(self.device)).float()
