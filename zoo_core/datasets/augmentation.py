"""TorchIO's transforms, applied to one sample."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from zoo_core.base.errors import UsageError, one_line
from zoo_core.imaging.geometry import Grid


class Augmentation:
    """A chain of TorchIO's transforms, which is applied to one image and its labels.

    Args:
        transforms: The name of each TorchIO class with its arguments, in the order of application.

    Raises:
        UsageError: If TorchIO rejects the arguments.

    Examples:
        >>> import torch
        >>> from zoo_core.datasets import Augmentation
        >>> from zoo_core.imaging import Grid
        >>> flip = Augmentation({"RandomFlip": {"axes": 0, "flip_probability": 1}})
        >>> image = torch.arange(8.0).view(2, 2, 2)
        >>> flipped, _ = flip(image, torch.zeros(1, 2, 2, 2), Grid.centred((2, 2, 2), (1, 1, 1)), seed=0)
        >>> flipped[:, 0, 0].tolist()
        [4.0, 0.0]
    """

    def __init__(self, transforms: Mapping[str, Mapping[str, Any]]) -> None:
        import torchio

        self._steps = []
        for name, options in transforms.items():
            arguments = {key: tuple(v) if isinstance(v, list) else v for key, v in options.items()}
            try:
                self._steps.append(getattr(torchio, name)(**arguments))
            except (TypeError, ValueError) as error:
                raise UsageError(f"augmentation.{name}: {one_line(error)}") from None

    def __call__(self, image: Tensor, labels: Tensor, grid: Grid, seed: int) -> tuple[Tensor, Tensor]:
        """Apply the transforms.

        Args:
            image: The intensities (X, Y, Z). NaN marks what lies outside the field of view; it stays NaN, and
                moves with the anatomy.
            labels: Each structure's share of every voxel (structure, X, Y, Z).
            grid: The grid of both, whose spacing the transforms use.
            seed: Decides every random draw. torch's global random state is left as it was.

        Returns:
            The new image and labels.
        """
        import torchio

        # TorchIO is given tensors, never files: its reader has other rules for geometry than ours.
        affine = Grid.centred(grid.shape, grid.spacing).affine
        subject = torchio.Subject(
            image=torchio.ScalarImage(tensor=image.nan_to_num()[None], affine=affine),
            labels=torchio.LabelMap(tensor=torch.cat([image.isnan()[None], labels]), affine=affine),
        )
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # on small patches, of folds that cannot happen
            torch.default_generator.manual_seed(seed)
            for step in self._steps:
                subject = step(subject)
        image, labels = (part.data.float() for part in subject.get_images(intensity_only=False))
        return image[0].masked_fill(labels[0] > 0.5, torch.nan), labels[1:].clamp(0, 1)
