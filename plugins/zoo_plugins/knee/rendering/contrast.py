"""How bright each tissue is beside cartilage, in the families of sequences that knees are scanned with."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Contrast:
    """Signal as a multiple of cartilage's. `deep_loss` is the share that cartilage loses at the bone."""

    fat: float
    marrow: float
    muscle: float
    fluid: float
    meniscus: float
    tendon: float
    strands: float
    deep_loss: float


# family: its share of the training images, then a range for each field of Contrast in turn
FAMILIES: dict[str, tuple[float, list[tuple[float, float]]]] = {
    # water-excited gradient echo with bright fluid
    "dess": (
        0.40,
        [(0.08, 0.4), (0.02, 0.25), (0.5, 1.0), (1.15, 2.0), (0.2, 0.8), (0.1, 0.55), (0.3, 0.8), (0, 0.5)],
    ),
    # fat-suppressed proton-density and T2-weighted spin echo
    "fat-suppressed": (
        0.32,
        [
            (0.2, 1.0),
            (0.12, 0.85),
            (0.4, 1.1),
            (1.4, 3.2),
            (0.03, 0.35),
            (0.03, 0.3),
            (0.3, 1.2),
            (0.1, 0.85),
        ],
    ),
    # fat-suppressed spoiled gradient echo, with dark fluid
    "spoiled": (
        0.10,
        [
            (0.08, 0.4),
            (0.03, 0.25),
            (0.45, 0.9),
            (0.25, 0.7),
            (0.3, 0.75),
            (0.15, 0.6),
            (0.3, 0.7),
            (0, 0.35),
        ],
    ),
    # T1, proton density and T2 mapping without fat suppression
    "bright-fat": (
        0.18,
        [(1.4, 3.6), (1.3, 3.2), (0.5, 1.2), (0.5, 2.4), (0.05, 0.55), (0.03, 0.35), (0.4, 1.3), (0, 0.75)],
    ),
}


def draw_contrast(rng: np.random.Generator, family: str | None = None) -> Contrast:
    family = family or str(rng.choice(list(FAMILIES), p=[share for share, _ in FAMILIES.values()]))
    return Contrast(*(rng.uniform(low, high) for low, high in FAMILIES[family][1]))
