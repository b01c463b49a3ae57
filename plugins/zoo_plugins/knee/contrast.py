"""Whether a scan tells joint fluid from cartilage. If not, fluid on bare bone passes for cartilage."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import cKDTree

from zoo_plugins.knee.tissues import BONES, CARTILAGES, FLUID

FLUID_SIGNAL, MARROW_SIGNAL = SIGNALS = ("fluid_signal", "marrow_signal")
"""The keys of a result's quality that hold these signals, as multiples of cartilage's."""
_DARKEST_INDISTINCT, _BRIGHTEST_INDISTINCT = 0.7, 1.25
_BRIGHTEST_SUPPRESSED_MARROW = 1.0
_BRIGHTEST_FLUID = 3.5  # with suppressed fat, the weights have seen none brighter
_LEAST_SAMPLES, _MOST_SAMPLES = 30, 500
_DARKEST_CARTILAGE = 0.1
_NO_BARE_BONE = "so bare bone cannot be measured"


def relative_signals(signals: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Nothing, if the weights do not label fluid. Where they find none, none stands out: its signal is 1."""
    if FLUID not in signals:
        return {}
    cartilage, bone = (_joined(signals, names) for names in (CARTILAGES, BONES))
    found = {
        FLUID_SIGNAL: _against(signals[FLUID], cartilage) or 1.0,
        MARROW_SIGNAL: _against(bone, cartilage),
    }
    return {key: round(ratio, 2) for key, ratio in found.items() if ratio is not None}


def _joined(signals: Mapping[str, np.ndarray], names: Sequence[str]) -> np.ndarray:
    return np.concatenate([signals.get(name, np.zeros((0, 4))) for name in names])


def _against(samples: np.ndarray, cartilage: np.ndarray) -> float | None:
    """The ratio of a tissue to the cartilage nearest to it, which has the same shading."""
    if min(len(samples), len(cartilage)) < _LEAST_SAMPLES:
        return None
    samples = samples[:: 1 + len(samples) // _MOST_SAMPLES]
    _, nearest = cKDTree(cartilage[:, :3], balanced_tree=False).query(samples[:, :3], _LEAST_SAMPLES)
    beside = np.median(cartilage[nearest, 3], axis=1)
    lower, middle, upper = np.percentile(samples[:, 3] / np.maximum(beside, _DARKEST_CARTILAGE), (25, 50, 75))
    # Thin films share their voxels with cartilage, so the pure tissue is at the end that lies away from 1.
    return float(upper if middle > 1 else lower)


def hides_loss(quality: Mapping[str, float]) -> str | None:
    """Why the scan cannot show where bone is bare; None if it can, or if nothing is known of its contrast."""
    if quality.get(MARROW_SIGNAL, 0) > _BRIGHTEST_SUPPRESSED_MARROW:
        # Fat at the joint's edge then passes for bright fluid, whatever the true fluid looks like.
        return f"without fat suppression, zoo cannot be sure to tell fluid from cartilage, {_NO_BARE_BONE}"
    if FLUID_SIGNAL in quality and _DARKEST_INDISTINCT < quality[FLUID_SIGNAL] < _BRIGHTEST_INDISTINCT:
        return f"this scan's contrast does not tell fluid from cartilage, {_NO_BARE_BONE}"
    if quality.get(FLUID_SIGNAL, 0) > _BRIGHTEST_FLUID:
        return f"cartilage is too dark to be told from bone, as at a long echo time, {_NO_BARE_BONE}"
    return None
