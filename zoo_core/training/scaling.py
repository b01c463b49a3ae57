"""Scaling a training sample as inference would, with the errors that inference makes."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from zoo_core.imaging.anchoring import compressed, plain_anchor
from zoo_core.imaging.intensity import between_levels
from zoo_core.registry.config import PipelineConfig

# The mean and the standard deviation of the logarithm of a gain.
_PERCENTILE_GAIN = (0.05, 0.2)  # the levels of a patch are not those of the ROI around it
_ANCHOR_GAIN = (0.0, 0.1)  # the localizer finds the structures only roughly, and their signal varies
_OFFSET = 0.03


@dataclass(frozen=True)
class Scaling:
    anchors: tuple[str, ...] = ()
    """The structures by whose signal an image is scaled. Without any, it is scaled by its percentiles."""

    @classmethod
    def of_agents(cls, config: PipelineConfig) -> "Scaling":
        return cls(tuple(config.agents) if config.scaling == "anchored" else ())

    def relative(self, image: Tensor, anchor_labels: Tensor) -> Tensor:
        """The first half of scaling, which is done once for a sample. It is linear, and keeps NaN."""
        if not self.anchors:
            return between_levels(image)
        values = image[anchor_labels.sum(dim=0) > 0.5].cpu().numpy()
        return plain_anchor(image, values[np.isfinite(values)]).relative(image)

    def network_input(self, relative: Tensor, rng: np.random.Generator | None = None) -> Tensor:
        """The second half. With `rng`, the levels get a random error."""
        if rng:
            gain = np.exp(rng.normal(*_ANCHOR_GAIN if self.anchors else _PERCENTILE_GAIN))
            relative = relative * float(gain) + rng.normal(0, _OFFSET)
        return compressed(relative) if self.anchors else relative.nan_to_num(0.0)
