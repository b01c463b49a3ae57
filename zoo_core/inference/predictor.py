"""What a pipeline asks of its networks. Anything that answers these questions can stand in for them."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from zoo_core.inference.networks import Networks
from zoo_core.inference.runtime import autocast, channels_last, fold_norms, has_bfloat16, pick_device
from zoo_core.interfaces.values import AgentOutput


class Predictor(Protocol):
    """What a pipeline asks of its networks: turning prepared images into logits.

    Placing, cropping and scaling are the pipeline's work. Any object with these three methods, such as an
    ensemble, can stand in for the networks through `Pipeline.with_predictor`.

    Examples:
        >>> import torch
        >>> from zoo_core import Predictor, load_pipeline
        >>> class Threshold(Predictor):
        ...     def localize(self, images):
        ...         return torch.cat([torch.zeros_like(images), self.segment("blob", images)], dim=1)
        ...
        ...     def segment(self, agent, images):
        ...         return 20 * (images - 0.5)
        ...
        ...     def fuse(self, outputs, shape):
        ...         return pipeline.predictor.fuse(outputs, shape)
        >>> pipeline = load_pipeline("my-run")
        >>> labels = pipeline.with_predictor(Threshold(), "threshold").segment("scan.nii.gz").labels
        >>> int(labels.voxels[8, 8, 8])  # the middle of the bright blob
        1
    """

    def localize(self, images: Tensor) -> Tensor:
        """Label whole scans coarsely.

        Args:
            images: Normalised scans (batch, 1, X, Y, Z) on the coarse grid.

        Returns:
            Logits (batch, 1 + structures, X, Y, Z) for the background, the agents' structures and the context
                structures, in that order.
        """

    def segment(self, agent: str, images: Tensor) -> Tensor:
        """Segment one agent's ROI.

        Args:
            agent: The agent's name.
            images: Scaled ROIs (batch, 1, X, Y, Z) on the model grid.

        Returns:
            Logits (batch, outputs, X, Y, Z) for the agent's own structure, and then for its further ones.
        """

    def fuse(self, outputs: Sequence[AgentOutput | None], shape: Sequence[int]) -> Tensor:
        """Join the agents' outputs into one distribution.

        Args:
            outputs: Each agent's logits and box, or None for an agent without an ROI.
            shape: The size of the fused volume.

        Returns:
            Probabilities (batch, 1 + agents, *shape), background first.
        """


class NetworkPredictor:
    """The `Predictor` that runs one set of networks. Every loaded pipeline has one.

    Args:
        networks: The networks, such as `Pipeline.networks`. They are put in eval mode and moved to the
            device, in place.
        device: `cpu`, `cuda`, or `auto` for CUDA if it is present.
        fast: Whether to fold the batch norms into the convolutions, use channels-last memory, and compute in
            bfloat16 where the hardware has it.

    Examples:
        >>> import torch
        >>> from zoo_core import NetworkPredictor, load_pipeline
        >>> predictor = NetworkPredictor(load_pipeline("my-run").networks, device="cpu")
        >>> predictor.localize(torch.zeros(1, 1, 8, 8, 8)).shape
        torch.Size([1, 2, 8, 8, 8])
    """

    def __init__(self, networks: Networks, device: str = "auto", fast: bool = True) -> None:
        self.device = pick_device(device)
        self.dtype = torch.bfloat16 if fast and has_bfloat16(self.device) else torch.float32
        self.networks = networks.eval().to(self.device)
        if fast:
            channels_last(fold_norms(self.networks))

    def localize(self, images: Tensor) -> Tensor:
        """Run the localizer; see `Predictor.localize`."""
        return self._predict(self.networks.localizer, images)

    def segment(self, agent: str, images: Tensor) -> Tensor:
        """Run one agent; see `Predictor.segment`."""
        return self._predict(self.networks.agents[agent], images)

    def fuse(self, outputs: Sequence[AgentOutput | None], shape: Sequence[int]) -> Tensor:
        """Run the fuser; see `Predictor.fuse`."""
        return self.networks.fuser(outputs, shape)

    def _predict(self, network: nn.Module, images: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            return network(images.to(self.device)).float()
