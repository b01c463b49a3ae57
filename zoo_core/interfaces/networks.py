"""The contracts of the paper's five networks."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zoo_core.interfaces.plugin import Plugin

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Task:
    """What a network is built for: its channels, and the grid that its inputs lie on.

    Examples:
        >>> from zoo_core.interfaces import Task
        >>> task = Task(in_channels=1, out_channels=2, spacing_mm=(3.0, 0.5, 0.5), slice_axis=0)
        >>> task.spacing_mm[task.slice_axis]
        3.0
    """

    in_channels: int
    """The number of input channels."""
    out_channels: int
    """The number of output channels."""
    spacing_mm: tuple[float, float, float]
    """The distance between voxels along X, Y and Z."""
    slice_axis: int
    """The spatial axis (0, 1 or 2) along which the slices are stacked."""
    untrained: bool = False
    """True if no stored weights will fill the network. Only then may it fetch pretrained ones."""


class LocalizerPlugin(Plugin):
    """The contract of a localizer, which labels the whole scan coarsely so that ROIs can be placed.

    Its entry-point group is `zoo.localizer`.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import LocalizerPlugin, Task
        >>> class OneLayer(LocalizerPlugin):
        ...     interface_version = 1
        ...
        ...     def build(self, task):
        ...         return torch.nn.Conv3d(task.in_channels, task.out_channels, 3, padding=1)
        >>> network = OneLayer().build(Task(1, 3, (2.0, 2.0, 2.0), 0))
        >>> network(torch.zeros(1, 1, 8, 9, 10)).shape
        torch.Size([1, 3, 8, 9, 10])
    """

    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """Build the localizer's network.

        Args:
            task: The channels and the coarse grid. There is one output channel for the background and one for
                each structure.

        Returns:
            A module whose `forward` takes whole scans at low resolution (batch, in_channels, X, Y, Z), of any
                size. It returns logits (batch, out_channels, X, Y, Z) of the same size, background first.
        """


class SkipPlugin(Plugin):
    """The contract of a skip connector, which merges an encoder's features into a decoder.

    Its entry-point group is `zoo.skip`.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import SkipPlugin
        >>> class Join(torch.nn.Module):
        ...     def forward(self, encoded, decoded):
        ...         return torch.cat([encoded, decoded], dim=1)
        >>> class JoinSkip(SkipPlugin):
        ...     interface_version = 1
        ...
        ...     def out_channels(self, encoder_channels, decoder_channels):
        ...         return encoder_channels + decoder_channels
        ...
        ...     def build(self, encoder_channels, decoder_channels):
        ...         return Join()
        >>> JoinSkip().build(2, 3)(torch.zeros(1, 2, 4, 4, 4), torch.zeros(1, 3, 4, 4, 4)).shape
        torch.Size([1, 5, 4, 4, 4])
    """

    @abstractmethod
    def out_channels(self, encoder_channels: int, decoder_channels: int) -> int:
        """State how many channels the merged features have.

        Args:
            encoder_channels: The channels of the encoder's features.
            decoder_channels: The channels of the up-sampled decoder features.

        Returns:
            The channels of the output of the module that `build` makes from the same arguments.
        """

    @abstractmethod
    def build(self, encoder_channels: int, decoder_channels: int) -> nn.Module:
        """Build the connector for one level of a backbone.

        Args:
            encoder_channels: The channels of the encoder's features.
            decoder_channels: The channels of the up-sampled decoder features.

        Returns:
            A module whose `forward` takes the encoder's features and then the up-sampled decoder features,
                both of one size. It returns merged features of that size, with `out_channels` channels.
        """


class BackbonePlugin(Plugin):
    """The contract of a backbone: the network of an agent, which segments one ROI.

    Its entry-point group is `zoo.backbone`.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import BackbonePlugin, Task
        >>> class Shallow(BackbonePlugin):
        ...     interface_version = 1
        ...     kernel: int = 3
        ...
        ...     def build(self, task, skip):
        ...         return torch.nn.Conv3d(task.in_channels, task.out_channels, self.kernel, padding="same")
        >>> network = Shallow(kernel=5).build(Task(1, 1, (1.0, 1.0, 1.0), 0), skip=None)
        >>> network(torch.zeros(2, 1, 8, 9, 10)).shape
        torch.Size([2, 1, 8, 9, 10])
    """

    @abstractmethod
    def build(self, task: Task, skip: SkipPlugin) -> nn.Module:
        """Build the network of one agent.

        Args:
            task: The channels and the model grid. Each output channel is one structure; there is none for the
                background.
            skip: The pipeline's skip connector, to be built at each level that needs one. The backbone may
                leave it unused.

        Returns:
            A module whose `forward` takes ROIs (batch, in_channels, X, Y, Z) of any size. It returns logits
                (batch, out_channels, X, Y, Z) of the same size.

        Raises:
            UsageError: If the backbone cannot work with this skip connector. The message says why.
        """


class FuserPlugin(Plugin):
    """The contract of a fuser, which joins the agents' outputs into one distribution over the labels.

    Its entry-point group is `zoo.fuser`.

    Examples:
        >>> import torch
        >>> from zoo_core.imaging import Box, crop
        >>> from zoo_core.interfaces import AgentOutput, FuserPlugin
        >>> class Compete(torch.nn.Module):
        ...     def forward(self, outputs, shape):
        ...         whole = Box.of(shape)
        ...         batch = next((len(output.logits) for output in outputs if output), 1)
        ...         background = torch.zeros(batch, 1, *shape)
        ...         logits = [
        ...             crop(o.logits, whole.relative_to(o.box), -torch.inf) if o else background - torch.inf
        ...             for o in outputs
        ...         ]
        ...         return torch.cat([background, *logits], dim=1).softmax(dim=1)
        >>> class CompeteFuser(FuserPlugin):
        ...     interface_version = 1
        ...
        ...     def build(self, agents):
        ...         return Compete()
        >>> output = AgentOutput(torch.zeros(1, 1, 2, 2, 2), Box.of((2, 2, 2)))
        >>> CompeteFuser().build(2)([output, None], (4, 4, 4))[0, :, 0, 0, 0].tolist()
        [0.5, 0.5, 0.0]
    """

    @abstractmethod
    def build(self, agents: int) -> nn.Module:
        """Build the fusion layer.

        Args:
            agents: The number of agents.

        Returns:
            A module whose `forward` takes a sequence with an `AgentOutput` or None for each agent, and the
                shape of the fused volume. A box may reach outside that volume. It returns probabilities
                (batch, 1 + agents, *shape), background first, which sum to one and are differentiable.
        """


class DiscriminatorPlugin(Plugin):
    """The contract of a discriminator, which learns to tell true masks from fused ones.

    It is used only in joint training. Its entry-point group is `zoo.discriminator`.

    Examples:
        >>> import torch
        >>> from zoo_core.interfaces import DiscriminatorPlugin, Task
        >>> class Judge(torch.nn.Conv3d):
        ...     def forward(self, image, mask):
        ...         return super().forward(torch.cat([image, mask], dim=1)).mean(dim=(1, 2, 3, 4))
        >>> class JudgeDiscriminator(DiscriminatorPlugin):
        ...     interface_version = 1
        ...
        ...     def build(self, task):
        ...         return Judge(task.in_channels, 1, kernel_size=3)
        >>> network = JudgeDiscriminator().build(Task(3, 1, (1.0, 1.0, 1.0), 0))
        >>> network(torch.zeros(5, 1, 8, 8, 8), torch.zeros(5, 2, 8, 8, 8)).shape
        torch.Size([5])
    """

    @abstractmethod
    def build(self, task: Task) -> nn.Module:
        """Build the discriminator's network.

        Args:
            task: The channels and the model grid. `in_channels` counts the image and the mask together.

        Returns:
            A module whose `forward` takes an image (batch, 1, X, Y, Z) and a multi-label mask (batch, 1 +
                agents, X, Y, Z), background first. It returns one logit for each sample, of shape (batch,),
                which is high for a true mask.
        """
