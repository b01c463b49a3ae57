"""Overlap of two masks."""

import numpy as np


def dice(predicted: np.ndarray, reference: np.ndarray) -> float | None:
    """The Dice similarity coefficient; None if both masks are empty."""
    total = np.count_nonzero(predicted) + np.count_nonzero(reference)
    return float(2 * np.count_nonzero(predicted & reference) / total) if total else None
