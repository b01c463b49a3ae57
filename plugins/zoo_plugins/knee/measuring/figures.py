"""The figures of each region, and the reason for any that cannot be given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoo_core.imaging import Grid
from zoo_core.interfaces import Figures, Quantity
from zoo_plugins.knee.contrast import hides_loss
from zoo_plugins.knee.measuring.alignment import apply
from zoo_plugins.knee.measuring.knee import Knee
from zoo_plugins.knee.measuring.plates import Plate
from zoo_plugins.knee.measuring.regions import REGIONS, Regions


class Figure(NamedTuple):
    heading: str
    """The column's heading in the report."""
    shown: Quantity
    stored_decimals: int


FIGURES = {
    "volume_mm3": Figure("volume, mm³ (VC)", Quantity("volume", "mm3", 1), 1),
    "mean_thickness_mm": Figure(
        "thickness where covered, mm (ThCcAB)", Quantity("mean thickness", "mm", 2), 3
    ),
    "overall_thickness_mm": Figure(
        "thickness with bare bone as 0, mm (ThCtAB)", Quantity("overall thickness", "mm", 2), 3
    ),
    "max_thickness_mm": Figure("greatest thickness, mm (ThCtAB.Mav)", Quantity("max thickness", "mm", 2), 3),
    "covered_area_mm2": Figure("covered area, mm² (cAB)", Quantity("covered area", "mm2", 1), 1),
    "subchondral_area_mm2": Figure("subchondral area, mm² (tAB)", Quantity("subchondral area", "mm2", 1), 1),
    "denuded_area_mm2": Figure("denuded area, mm² (dAB)", Quantity("denuded area", "mm2", 1), 1),
    "denuded_percent": Figure("denuded share, % (dABp)", Quantity("denuded", "%", 1), 2),
}

THICKEST_SLICES_MM = (2.0, 1.5, 0.8)
"""The thickest sagittal, coronal and axial slices on which thickness can be measured."""
_SPACING_SLACK = 1.01  # allows for rounding in a header's spacing
_MOST_CUT_MM2 = 10.0
_THICKEST_SHARE = 0.01
_OF_BARE_BONE = ("denuded_area_mm2", "denuded_percent")


def nothing(reason: str) -> Figures:
    """Return figures that are all None, with the reason."""
    return {**dict.fromkeys(FIGURES), "reason": reason}


def too_coarse(grid: Grid) -> str | None:
    for step, most, plane in zip(
        grid.spacing, THICKEST_SLICES_MM, ("sagittal", "coronal", "axial"), strict=True
    ):
        if step > most * _SPACING_SLACK:
            return f"{plane} slices of {step:.3g} mm are too thick to measure; the limit is {most:g} mm"
    return None


def unmeasurable(knee: Knee, name: str) -> str | None:
    masks = knee.structures.masks
    view, mask = knee.structures.views.get(name), masks.get(name)
    if name not in masks:
        return "it is not labelled"
    if view == "outside" or (mask is None and name not in knee.plates and view is None):
        return "its place was not found in the field of view"
    if view == "cut" or (mask and mask.area_on_border_mm2 > _MOST_CUT_MM2):
        return "the field of view cuts it"
    return None


@dataclass(frozen=True)
class Division:
    """How a plate is divided: its subchondral vertices, and a function from world points to regions."""

    subchondral: np.ndarray | None
    regions: Callable[[np.ndarray], dict[str, np.ndarray]] | None


def divide(knee: Knee, name: str, subchondral: np.ndarray | None) -> Division:
    plate, fit = knee.plates[name], knee.fits.get(name)
    if fit is None or knee.side is None:
        return Division(subchondral, None)
    base = plate.covered if subchondral is None else subchondral
    regions = Regions(name, apply(fit.to_template, plate.surface.vertices[base]), plate.surface.areas[base])
    return Division(subchondral, lambda points: regions(apply(fit.to_template, points)))


def soft_tissue_figures(knee: Knee, name: str) -> Figures:
    if reason := unmeasurable(knee, name):
        return nothing(reason)
    mask = knee.structures.masks[name]
    volume = round(mask.volume_mm3, FIGURES["volume_mm3"].stored_decimals) if mask else 0.0
    return nothing("it is no plate of cartilage, so only its volume is measured") | {"volume_mm3": volume}


def plate_figures(knee: Knee, name: str, division: Division | None) -> dict[str, Figures]:
    """Compute the figures of a whole plate, and then those of each of its regions."""
    keys, mask = (name, *REGIONS[name]), knee.structures.masks.get(name)
    if reason := unmeasurable(knee, name):
        return {key: nothing(reason) for key in keys}
    volume = mask.volume_mm3 if mask else 0.0
    if (reason := too_coarse(knee.structures.grid)) or division is None:
        empty = nothing(reason or "there is too little of it to have a surface")
        return dict.fromkeys(keys, empty) | {name: empty | {"volume_mm3": round(volume, 1)}}
    plate = knee.plates[name]
    used = np.flatnonzero(
        (plate.thickness > 0) | (False if division.subchondral is None else division.subchondral)
    )
    tally = _Tally(plate, used, division.subchondral)
    found = {name: tally.figures(np.ones(len(used), bool), volume)}
    if not knee.fits and plate.on_bone:
        found[name]["reason"] = (
            "its bone has not the shape of a knee's, so only enclosed holes count as denuded"
        )
    if division.regions and REGIONS[name]:
        voxels = division.regions(mask.points() if mask else np.zeros((0, 3)))
        for key, part in division.regions(plate.surface.vertices[used]).items():
            found[key] = tally.figures(part, np.count_nonzero(voxels[key]) * knee.structures.grid.voxel_mm3)
    if reason := hides_loss(knee.structures.image_quality):
        found = {
            key: figures | dict.fromkeys(_OF_BARE_BONE) | {"reason": reason} for key, figures in found.items()
        }
    missing = (
        "too little of it is left to divide"
        if division.regions
        else "medial and lateral cannot be told from its shape"
    )
    return {key: found.get(key) or nothing(missing) for key in keys}


class _Tally:
    def __init__(self, plate: Plate, used: np.ndarray, subchondral: np.ndarray | None) -> None:
        self._areas, self._thickness, self._covered = (
            values[used] for values in (plate.interface.areas, plate.thickness, plate.covered)
        )
        self._subchondral = None if subchondral is None else subchondral[used]
        self._smooth = plate.smooth_thickness[used]

    def figures(self, part: np.ndarray, volume: float) -> Figures:
        areas, covered = self._areas[part], self._covered[part]
        total, covered_area = areas @ self._thickness[part], areas[covered].sum()
        values, reason = {"volume_mm3": volume, "covered_area_mm2": covered_area}, None
        if covered_area:
            heights = self._smooth[part][covered]
            thickest = heights >= np.quantile(heights, 1 - _THICKEST_SHARE)
            values |= {
                "mean_thickness_mm": total / covered_area,
                "max_thickness_mm": heights[thickest].mean(),
            }
        else:
            reason = "no cartilage is left to have a thickness"
        if self._subchondral is None:
            reason = reason or "the subchondral area needs a labelled bone of the usual shape"
        elif whole := areas[self._subchondral[part] | covered].sum():
            values |= {
                "overall_thickness_mm": total / whole,
                "subchondral_area_mm2": whole,
                "denuded_area_mm2": whole - covered_area,
                "denuded_percent": 100 * (1 - covered_area / whole),
            }
        rounded = {key: round(float(values[key]), FIGURES[key].stored_decimals) for key in values}
        return {**dict.fromkeys(FIGURES), **rounded, "reason": reason}
