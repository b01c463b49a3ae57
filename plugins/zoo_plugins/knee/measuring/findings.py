"""All that is found in a knee's labels: figures, side, surfaces to show, and any reason to distrust them."""

from collections.abc import Mapping

import numpy as np

from zoo_core.imaging import Structures
from zoo_core.interfaces import Findings, Surface
from zoo_plugins.knee.contrast import SIGNALS, hides_loss
from zoo_plugins.knee.measuring.alignment import apply
from zoo_plugins.knee.measuring.figures import (
    FIGURES,
    Division,
    divide,
    nothing,
    plate_figures,
    soft_tissue_figures,
    unmeasurable,
)
from zoo_plugins.knee.measuring.knee import Knee, model_knee
from zoo_plugins.knee.measuring.misplaced import misplaced
from zoo_plugins.knee.measuring.regions import COMPARTMENTS, flattened
from zoo_plugins.knee.tissues import CARTILAGES, soft_tissues

_WIDEST_PLATE_MM = 135.0
_THICKEST_PLATE_MM = 5.5
_SIZES = (0.65, 1.5)  # as a multiple of the mean knee's, along any direction
_CAPTIONS = {"femoral": "unrolled, trochlea up", "tibial": "front up", "patellar": "top up"}


def measure(structures: Structures, stated_side: str | None = None) -> Findings:
    knee = model_knee(structures, stated_side)
    return findings_of(knee, own_divisions(knee), stated_side)


def own_divisions(knee: Knee) -> dict[str, Division]:
    return {name: divide(knee, name, knee.subchondral(name)) for name in knee.plates}


def findings_of(
    knee: Knee,
    divisions: Mapping[str, Division],
    stated_side: str | None = None,
    rejection: str | None = None,
) -> Findings:
    plates = [plate_figures(knee, name, divisions.get(name)) for name in CARTILAGES]
    figures = {name: plate[name] for name, plate in zip(CARTILAGES, plates, strict=True)}
    figures |= {key: values for plate in plates for key, values in plate.items()}
    soft = [name for name in soft_tissues() if name in knee.structures.masks]
    figures |= {name: soft_tissue_figures(knee, name) for name in soft}
    rejection = rejection or _objection(knee)
    if rejection:
        figures = {key: nothing("the case was rejected") for key in figures}
    labelled = [name for name in CARTILAGES if name in knee.structures.masks]
    doubts = [f"{name}: {reason}" for name in labelled if (reason := unmeasurable(knee, name))]
    if stated_side and knee.side != stated_side:
        doubts.append(f"DICOM says {stated_side}, but as its header places it, it is a {knee.side} knee")
    image_quality = knee.structures.image_quality
    if reason := hides_loss(image_quality):
        doubts.append(f"{reason}, and the other figures may be off")
    shown = [name for name in divisions if figures[name]["covered_area_mm2"] is not None]
    return Findings(
        figures,
        rejection,
        side=None if rejection else knee.side,
        side_source=None if rejection else knee.side_source,
        doubts=() if rejection else tuple(doubts),
        quality={f"{name}_fit_mm": e for name, e in knee.errors_mm.items()}
        | {"side_margin": knee.side_margin}
        | {key: value for key, value in image_quality.items() if key in SIGNALS},
        surfaces={name: surface for name in shown if (surface := _surface(knee, name, divisions[name]))},
        headings={key: figure.heading for key, figure in FIGURES.items()},
        quantities={key: figure.shown for key, figure in FIGURES.items()},
        main_regions=(*CARTILAGES, *(name for names in COMPARTMENTS.values() for name in names), *soft),
    )


def _objection(knee: Knee) -> str | None:
    """Return the reason why these labels cannot show one adult knee, or None if they can."""
    masks = {name: mask for name in CARTILAGES if (mask := knee.structures.masks.get(name))}
    if not masks and not knee.plates:
        return "it shows no cartilage and no bone"
    for name, mask in masks.items():
        if (span := (mask.whole.spacing * mask.box.shape).max()) > _WIDEST_PLATE_MM:
            return f"its {name} cartilage spans {span:.0f} mm: two knees, or a wrong spacing or scheme"
        plate = knee.plates.get(name)
        if plate and plate.covered.any() and np.median(plate.thickness[plate.covered]) > _THICKEST_PLATE_MM:
            return (
                f"its {name} cartilage is over {_THICKEST_PLATE_MM} mm thick: its spacing or scheme is wrong"
            )
    for name, fit in knee.fits.items():
        sizes = 1 / np.linalg.svdvals(fit.to_template[:3, :3])
        if (
            name != "patellar"
            and knee.plates[name].on_bone
            and not _SIZES[0] < sizes.min() <= sizes.max() < _SIZES[1]
        ):
            return "its bones have a size that no adult's have: check the header's spacing"
    return misplaced(knee)


def _surface(knee: Knee, name: str, division: Division) -> Surface | None:
    plate, fit = knee.plates[name], knee.fits.get(name)
    shown = plate.covered if division.subchondral is None else plate.covered | division.subchondral
    mesh = plate.interface.part(shown)
    if not len(mesh.faces):
        return None
    flat = flattened(name, apply(fit.to_template, mesh.vertices)) if fit else None
    caption = f"{_CAPTIONS[name]}, medial left" if knee.side else _CAPTIONS[name]
    return Surface(mesh, plate.normals[shown], plate.smooth_thickness[shown], flat, caption)
