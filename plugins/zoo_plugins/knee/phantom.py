"""A knee made of ellipsoids, in millimetres from the middle of the tibial plateau."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from zoo_core.imaging import Grid
from zoo_plugins.knee.rendering.anatomy import Anatomy
from zoo_plugins.knee.rendering.canvas import world_axes

_SPACING_MM = 1.4
_GRID = Grid.centred((80, 100, 100), [_SPACING_MM] * 3, (0, 2, 17))  # the field of view of an OAI scan


def _ellipsoid(point: Sequence[np.ndarray], centre: Sequence[float], radii: Sequence[float]) -> np.ndarray:
    """Nearly the signed distance to it."""
    scaled = [(p - c) / r for p, c, r in zip(point, centre, radii, strict=True)]
    level = np.sqrt(sum(s**2 for s in scaled))
    slope = np.sqrt(sum((s / r) ** 2 for s, r in zip(scaled, radii, strict=True)))
    return (level - 1) * (level + 1e-6) / (slope + 1e-6 / min(radii))


def _union(softness: float, *solids: np.ndarray) -> np.ndarray:
    return -softness * np.logaddexp.reduce([-solid / softness for solid in np.broadcast_arrays(*solids)])


def _shaft(x: np.ndarray, y: np.ndarray, wide: np.ndarray, deep: np.ndarray) -> np.ndarray:
    return (np.hypot(x / wide, y / deep) - 1) * deep


def _within(value: np.ndarray) -> np.ndarray:
    """1 where `value` is 3 mm or more, falling to 0 where it is 0."""
    return np.clip(value / 3, 0, 1)


@lru_cache(8)
def phantom_anatomy(seed: int) -> Anatomy:
    """The seed varies its size and the thickness of its cartilage."""
    rng = np.random.default_rng(seed)
    scale, thickness = rng.uniform(0.95, 1.05, 3), rng.uniform(0.95, 1.15)
    point = x, y, z = np.meshgrid(*map(np.divide, world_axes(_GRID), scale), indexing="ij", sparse=True)
    lateral = np.tanh(x / 10)  # it is a right knee
    folded = (np.abs(x), y, z)

    flare = np.exp(-np.maximum(z - 34, 0) / 18)
    femur = _union(
        2.0,
        _ellipsoid(folded, (22, -8, 24), (15, 27, 20.5)),  # the condyles
        _ellipsoid((np.abs(x - 4), y - 1.2 * lateral, z), (15, 10, 28), (17, 22, 22)),  # the trochlea
        np.maximum(_shaft(x - 3, y - 7, 16 + 17 * flare, 15 + 5 * flare), 30 - z),
    )
    femur = -_union(1.5, -femur, _ellipsoid(point, (0, -20, 12), (9, 27, 22)))  # the notch
    behind_or_below = np.maximum(np.minimum(41 - z, -y - 16), 20 - z + 1.2 * np.maximum(y - 8, 0))
    notch = np.maximum(np.abs(x) - 10, y - 7)
    femoral = 2.1 * _within(np.minimum(behind_or_below, 45 - z)) * _within(notch)
    femoral = femoral * _within(34 - np.abs(x) - (0.5 - 0.2 * lateral) * np.maximum(y, 0))

    flare = np.exp(-((np.minimum(z + 8, 0) / 26) ** 2))
    plateau = z + 1.2 - 7 * np.exp(-((x / 6) ** 2) - ((y + 2) / 11) ** 2) + 0.004 * y**2
    tibia = -_union(
        1.5,
        -_shaft(x - 3 + 3 * flare, y + 4 * flare, 17 + 21 * flare, 17 + (9 - 3 * lateral) * flare),
        -plateau,
    )
    tibial = 2.3 * _within(-_ellipsoid(folded, (20.5, -5, 0), (15, 20, 14)))

    facets = 35.5 + 0.12 * np.abs(x) - y
    patella = -_union(1.0, -_ellipsoid(point, (0, 41, 41), (22, 12, 21)), -facets)
    patellar = 2.9 * _within(42 - y) * _within(-_ellipsoid(point, (0, 37, 43), (21, 20, 17)))

    bones = np.stack(np.broadcast_arrays(femur, tibia, patella))
    cartilages = thickness * np.stack(np.broadcast_arrays(femoral, tibial, patellar))
    fields = np.concatenate([bones, bones - cartilages]).astype(np.float32)
    return Anatomy.of(fields, _SPACING_MM, f"phantom-{seed}")
