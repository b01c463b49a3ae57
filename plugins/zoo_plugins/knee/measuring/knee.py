"""A knee's plates laid on the template: which side it is, and where on its bones cartilage belongs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from zoo_core.imaging import Mesh, Structures
from zoo_plugins.knee.measuring.alignment import apply
from zoo_plugins.knee.measuring.plates import Plate, find_plate
from zoo_plugins.knee.measuring.template import Fit, fit_plate, knee_axes, template
from zoo_plugins.knee.tissues import BONES, CARTILAGES

_KNEE_ERROR_MM = 1.6  # the femur or the tibia must fit this closely for the labels to count as a knee
_PLATE_ERROR_MM = 2.2
_LEAST_SIDE_MARGIN = 0.1
_EXPECTED = 0.6  # the share of healthy knees with cartilage at a point, from which its absence is a loss
_SLIVER_RINGS = 1
_SEARCH_MARGIN_MM = 5  # around the template's plate, within which missing cartilage is looked for


@dataclass(frozen=True)
class Knee:
    structures: Structures
    plates: dict[str, Plate]
    fits: dict[str, Fit]
    """The fit to the template of each plate that has, or whose bone has, the shape of a knee's."""
    errors_mm: dict[str, float]
    side: str | None
    side_source: str | None
    side_margin: float
    """How much better the knee fits as its side than as the other, as a share of the larger error."""

    def subchondral(self, name: str) -> np.ndarray | None:
        """Mark the vertices of the subchondral bone, or return None if the plate has no usable bone.

        They are those that cartilage covers or encloses, and those that it covers in healthy knees.
        """
        plate = self.plates[name]
        if not plate.on_bone or (self.fits and name not in self.fits):
            return None
        surface, bare = plate.surface, ~plate.covered
        pieces = surface.pieces(bare)
        area = plate.covered | (pieces != np.bincount(pieces, surface.areas * bare).argmax())
        if fit := self.fits.get(name):
            bone, missing = template()[name], np.zeros_like(bare)
            usual = bone.cloud.points[bone.cover > _EXPECTED]
            places = apply(fit.to_template, surface.vertices)
            low, high = usual.min(axis=0) - _SEARCH_MARGIN_MM, usual.max(axis=0) + _SEARCH_MARGIN_MM
            near = bare & ((places > low) & (places < high)).all(axis=1)
            missing[near] = bone.cover[bone.cloud.tree.query(places[near])[1]] > _EXPECTED
            # Healthy rims differ by a millimetre or two, so a thin sliver along the rim is no loss.
            area |= without_slivers(surface, missing)
        return area


def without_slivers(surface: Mesh, chosen: np.ndarray) -> np.ndarray:
    """The chosen vertices, less the strips of them that are under about 2 mm wide."""
    return chosen & surface.grown(~surface.grown(~chosen, _SLIVER_RINGS), _SLIVER_RINGS)


def model_knee(structures: Structures, stated_side: str | None = None) -> Knee:
    masks = structures.masks
    found = (
        (n, find_plate(n, masks[n], masks.get(b)))
        for n, b in zip(CARTILAGES, BONES, strict=True)
        if n in masks
    )
    plates = {name: plate for name, plate in found if plate}
    axes = knee_axes(plates)
    tried = {
        name: fits
        for name, plate in plates.items()
        if (fits := fit_plate(name, plate, axes, template()[name]))
    }
    errors = {name: min(fit.error_mm for fit in fits.values()) for name, fits in tried.items()}
    # The patella's shape is too plain to show by itself that this is a knee.
    is_knee = any(error < _KNEE_ERROR_MM for name, error in errors.items() if name != "patellar")
    tried = {name: fits for name, fits in tried.items() if is_knee and errors[name] < _PLATE_ERROR_MM}
    side, margin = _better_side(tried)
    source = None
    if margin >= _LEAST_SIDE_MARGIN:
        source = "anatomy"
    elif stated_side:
        side, source = stated_side, "dicom"
    fits = {name: both[side] for name, both in tried.items()}
    return Knee(structures, plates, fits, errors, side if source else None, source, margin)


def _better_side(tried: Mapping[str, Mapping[str, Fit]]) -> tuple[str, float]:
    if not tried:
        return "right", 0.0
    right, left = (sum(fits[side].error_mm for fits in tried.values()) for side in ("right", "left"))
    return "right" if right < left else "left", abs(right - left) / max(right, left)
