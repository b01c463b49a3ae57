"""Whether a scan tells joint fluid from cartilage. If not, fluid on bare bone passes for cartilage."""

from collections.abc import Mapping

import numpy as np

from zoo_plugins.knee.tissues import CARTILAGES, FLUID

FLUID_SIGNAL = "fluid_signal"
"""The key of a result's quality that holds fluid's signal as a multiple of cartilage's."""
_INDISTINCT = (0.7, 1.25)
_LEAST_SAMPLES = 100
_PURE_PERCENTILE = 25  # from the end away from cartilage: thin films are mixed with their neighbours


def fluid_signal(signals: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Nothing, if the weights do not label fluid. Where they find none, none stands out: its signal is 1."""
    cartilage = [signals[name] for name in CARTILAGES if len(signals.get(name, ()))]
    if FLUID not in signals or not cartilage:
        return {}
    if len(signals[FLUID]) < _LEAST_SAMPLES:
        return {FLUID_SIGNAL: 1.0}
    ratios = signals[FLUID] / np.median(np.concatenate(cartilage))
    percentile = 100 - _PURE_PERCENTILE if np.median(ratios) > 1 else _PURE_PERCENTILE
    return {FLUID_SIGNAL: round(float(np.percentile(ratios, percentile)), 2)}


def hides_loss(quality: Mapping[str, float]) -> str | None:
    """Why the scan cannot show where bone is bare; None if it can, or if nothing is known of its contrast."""
    if FLUID_SIGNAL in quality and _INDISTINCT[0] < quality[FLUID_SIGNAL] < _INDISTINCT[1]:
        return "this scan's contrast does not tell fluid from cartilage, so bare bone cannot be measured"
    return None
