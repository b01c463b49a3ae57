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


# Each family's share of the training images, and the range of each field of Contrast in turn.
# fmt: off
FAMILIES: dict[str, tuple[float, list[tuple[float, float]]]] = {
    # water-excited gradient echo with bright fluid
    "dess": (0.36, [(.08, .4), (.02, .25), (.5, 1), (1.15, 2), (.2, .8), (.1, .55), (.3, .8), (0, .5)]),
    # fat-suppressed proton-density and T2-weighted spin echo
    "fat-suppressed": (
        0.32, [(.2, .9), (.15, .75), (.35, 1), (1.6, 3.2), (.03, .35), (.03, .3), (.3, 1.2), (.15, .75)]
    ),
    # fat-suppressed spoiled gradient echo, with dark fluid
    "spoiled": (
        0.08, [(.08, .4), (.03, .25), (.45, .9), (.25, .7), (.3, .75), (.15, .6), (.3, .7), (0, .35)]
    ),
    # T1 and proton density without fat suppression
    "bright-fat": (
        0.14, [(1.4, 3.6), (1.3, 3.2), (.6, 1.3), (.5, 1.8), (.1, .7), (.03, .45), (.4, 1.3), (0, .5)]
    ),
    # T2 weighting and the late echoes of T2 mapping, without fat suppression
    "late-echo": (0.10, [(3, 7), (2.5, 6), (.5, 1.3), (1.6, 4.5), (.03, .4), (.03, .3), (.5, 2), (.45, .88)]),
}
# fmt: on


def draw_contrast(rng: np.random.Generator, family: str | None = None) -> Contrast:
    family = family or str(rng.choice(list(FAMILIES), p=[share for share, _ in FAMILIES.values()]))
    return Contrast(*(rng.uniform(low, high) for low, high in FAMILIES[family][1]))
