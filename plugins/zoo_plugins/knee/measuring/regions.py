"""The field's regions (Eckstein et al., 2006; Wirth and Eckstein, 2008), in the template's coordinates.

The template is a right knee: x runs from medial to lateral, y forward and z up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from zoo_plugins.knee.measuring.template import template

_SIDES = {"medial": -1, "lateral": 1}
_TIBIAL_PARTS = ("central", "external", "internal", "anterior", "posterior")
_FEMORAL_PARTS = ("central", "external", "internal")
_WEIGHT_BEARING = 0.6  # of the way from the notch to the back of the condyles
_CENTRAL_TIBIA = 0.2  # of the plate's area

_LEAST_VERTICES = 10  # a compartment needs more than these to be divided
_USUALLY_COVERED = 0.5  # the share of healthy knees with cartilage at a point of the template's plates
_NOTCH_SEARCH_MM = 8  # to either side of the template's middle
_PLATEAUS = {f"{side}_tibial": outward for side, outward in _SIDES.items()}
_WEIGHT_BEARING_PARTS = {f"central_{side}_femoral": outward for side, outward in _SIDES.items()}
_DIVIDED = _PLATEAUS | _WEIGHT_BEARING_PARTS
"""The compartments that have subregions, each with the sign of x that leads outward."""

COMPARTMENTS = {
    "femoral": ("trochlea", *_WEIGHT_BEARING_PARTS, *(f"posterior_{side}_femoral" for side in _SIDES)),
    "tibial": tuple(_PLATEAUS),
    "patellar": (),
}
_SUBREGIONS = {
    "femoral": tuple(f"{key}_{part}" for key in _WEIGHT_BEARING_PARTS for part in _FEMORAL_PARTS),
    "tibial": tuple(f"{key}_{part}" for key in _PLATEAUS for part in _TIBIAL_PARTS),
    "patellar": (),
}
REGIONS = {name: (*compartments, *_SUBREGIONS[name]) for name, compartments in COMPARTMENTS.items()}
"""The names of the regions within each plate."""


@dataclass(frozen=True)
class _Landmarks:
    notch: np.ndarray
    back: float
    """The y of the back of the condyles."""
    axis: np.ndarray
    """The y and z of the line about which the femoral plate is wrapped."""
    radius: float
    tibial_middle: float


@cache
def _landmarks() -> _Landmarks:
    femoral, tibial = (
        bone.cloud.points[bone.cover > _USUALLY_COVERED]
        for bone in (template()["femoral"], template()["tibial"])
    )
    columns = [femoral[abs(femoral[:, 0] - x) < 1] for x in range(-_NOTCH_SEARCH_MM, _NOTCH_SEARCH_MM + 1)]
    notch = max((column[column[:, 1].argmin()] for column in columns), key=lambda point: point[1])
    terms = np.column_stack([2 * femoral[:, 1:], np.ones(len(femoral))])
    axis = np.linalg.lstsq(terms, (femoral[:, 1:] ** 2).sum(axis=1))[0][:2]
    across = np.sort(tibial[:, 0])
    gap = np.diff(across).argmax()
    radius = np.linalg.norm(femoral[:, 1:] - axis, axis=1).mean()
    return _Landmarks(notch, femoral[:, 1].min(), axis, radius, across[gap : gap + 2].mean())


def flattened(name: str, points: np.ndarray) -> np.ndarray:
    """Project points onto a flat map.

    Medial is to the left, and the front (of the patella, the top) is up.
    """
    if name != "femoral":
        return points[:, [0, 1 if name == "tibial" else 2]]
    y, z = (points[:, 1:] - _landmarks().axis).T
    return np.column_stack([points[:, 0], np.arctan2(y, -z) * _landmarks().radius])


def _quantiles(values: np.ndarray, areas: np.ndarray, shares: list[float]) -> np.ndarray:
    order = np.argsort(values)
    return np.interp(shares, (np.cumsum(areas[order]) - areas[order] / 2) / areas.sum(), values[order])


class Regions:
    """The regions of one plate.

    Its subregions are set shares of its subchondral area, which is given as `points` with their `areas`.
    """

    def __init__(self, name: str, points: np.ndarray, areas: np.ndarray) -> None:
        self._name = name
        self._bases = {
            key: (points[part], areas[part])
            for key, part in self._main(points)
            if part.sum() > _LEAST_VERTICES
        }

    def __call__(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Tell which of `points` lie in each region. A subregion is missing if there is no area to divide."""
        found = {}
        for key, part in self._main(points):
            found[key] = part
            if key in self._bases and key in _DIVIDED:
                divide = _tibial_parts if self._name == "tibial" else _femoral_parts
                outward = np.array([_DIVIDED[key], 1])
                base, areas = self._bases[key]
                numbers = np.full(len(points), -1)
                numbers[part] = divide(points[part, :2] * outward, base[:, :2] * outward, areas)
                names = _TIBIAL_PARTS if self._name == "tibial" else _FEMORAL_PARTS
                found |= {f"{key}_{name}": numbers == number for number, name in enumerate(names)}
        return found

    def _main(self, points: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        (x, y, z), marks = points.T, _landmarks()
        if self._name == "tibial":
            yield "medial_tibial", x < marks.tibial_middle
            yield "lateral_tibial", x >= marks.tibial_middle
        elif self._name == "femoral":
            trochlea = y > marks.notch[1]
            central = (y > marks.notch[1] + _WEIGHT_BEARING * (marks.back - marks.notch[1])) & (
                z < marks.axis[1]
            )
            yield "trochlea", trochlea
            for side, condyle in (("medial", x < marks.notch[0]), ("lateral", x >= marks.notch[0])):
                yield f"central_{side}_femoral", condyle & ~trochlea & central
                yield f"posterior_{side}_femoral", condyle & ~trochlea & ~central


def _tibial_parts(points: np.ndarray, base: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Divide a plateau into a central ellipse of its own proportions and four sectors around it.

    The first axis runs outward.
    """
    centre = np.average(base, axis=0, weights=areas)
    spread = np.sqrt(np.average((base - centre) ** 2, axis=0, weights=areas))
    (limit,) = _quantiles(np.hypot(*((base - centre) / spread).T), areas, [_CENTRAL_TIBIA])
    out, forward = (points - centre).T
    sector = np.where(abs(out) > abs(forward), np.where(out > 0, 1, 2), np.where(forward > 0, 3, 4))
    return np.where(np.hypot(out / spread[0], forward / spread[1]) < limit, 0, sector)


def _femoral_parts(points: np.ndarray, base: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Three strips of equal area along the condyle."""
    slant = np.polyfit(base[:, 1], base[:, 0], 1, w=np.sqrt(areas))[0]
    limits = _quantiles(base[:, 0] - slant * base[:, 1], areas, [1 / 3, 2 / 3])
    return np.array([2, 0, 1])[np.searchsorted(limits, points[:, 0] - slant * points[:, 1])]
