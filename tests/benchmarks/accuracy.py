"""Accuracy on the fixed rendered images: overlap, thickness, thinning and holes."""

import argparse

import numpy as np
import torch

import zoo_core
from tests import public_data
from tests.benchmarks.figures import MAIN_REGIONS, findings, show, thickness
from tests.helpers import scores
from zoo_core.imaging.structures import Structures, masks_of
from zoo_plugins.knee import KneeAnalysis
from zoo_plugins.knee.rendering.wear import Worn, unworn
from zoo_plugins.knee.tissues import CARTILAGES, TISSUES

THINNING_MM = 0.3
HOLE_RADIUS_MM = 2.5
HOLES_A_PLATE = 3


def true_findings(scan, truth):
    voxels = np.zeros(scan.volume.voxels.shape, np.uint8)
    values = {name: value for value, name in enumerate(TISSUES, start=1)}
    for name, value in values.items():
        voxels[truth[name]] = value
    labels = zoo_core.Volume(voxels, scan.volume.affine)
    return KneeAnalysis().measure(Structures(labels.grid, masks_of(labels, values)))


def thinned(painting, heights):
    return unworn(painting, (heights - THINNING_MM).relu())


def choose_holes(surfaces):
    """Apart from each other, where the plate is at least 1 mm thick all around."""
    rng, holes = np.random.default_rng(0), []
    for name, surface in surfaces.items():
        sound = surface.thickness_mm > 1
        sound[surface.mesh.faces[np.bincount(surface.mesh.faces.ravel())[surface.mesh.faces] < 4]] = False
        free = ~surface.mesh.grown(~sound, 6)
        for _ in range(HOLES_A_PLATE):
            if free.any():
                index = rng.choice(np.flatnonzero(free))
                holes.append((name, surface.mesh.vertices[index], surface.normals[index]))
                free &= np.linalg.norm(surface.mesh.vertices - holes[-1][1], axis=1) > 12
    return holes


def punched(holes):
    def wear(painting, heights):
        canvas, lost = painting.canvas, torch.zeros_like(heights)
        for name, place, normal in holes:
            rod = canvas.rod(place - 2 * normal, place + 7 * normal, HOLE_RADIUS_MM)
            lost[CARTILAGES.index(name)].clamp_(min=canvas.inside(rod))
        return Worn(heights, heights * (1 - lost))

    return wear


def is_found(hole, surfaces):
    """Whether at least a quarter of its area is measured as bare bone."""
    name, place, normal = hole
    if name not in surfaces:
        return False
    surface = surfaces[name]
    offsets = surface.mesh.vertices - place
    inside = (np.linalg.norm(np.cross(offsets, normal), axis=1) < HOLE_RADIUS_MM) & (
        abs(offsets @ normal) < 4
    )
    return surface.mesh.areas[inside & (surface.thickness_mm == 0)].sum() >= np.pi * HOLE_RADIUS_MM**2 / 4


def trial(pipeline, item):
    """Dice; the error in thickness; the measured and the true thinning; which holes were found; and
    the error in the bare share, against the label map's."""
    scan, truth = public_data.image_of(item, tissues=TISSUES)
    true, (segmentation, found) = true_findings(scan, truth), findings(pipeline, scan)
    dice = scores(segmentation.labels.voxels, {name: truth[name] for name in CARTILAGES})
    scan, truth = public_data.image_of(item, tissues=TISSUES, wear=thinned)
    thinning = thickness(found) - thickness(findings(pipeline, scan)[1])
    true_thinning = thickness(true) - thickness(true_findings(scan, truth))
    holes = choose_holes(true.surfaces)
    surfaces = findings(pipeline, public_data.image_of(item, wear=punched(holes))[0])[1].surfaces
    hits = [is_found(hole, surfaces) for hole in holes]
    of_map = zoo_core.measure(item.labels, "oai-uq")
    bare = thickness(found, "denuded_percent") - thickness(of_map, "denuded_percent")
    return dice, thickness(found) - thickness(true), thinning, true_thinning, hits, bare


def report(pipeline, items):
    trials = []
    for item in items:
        trials.append(trial(pipeline, item))
        show(f"{item.name}: Dice, thickness, bare share", [*trials[-1][0], *trials[-1][1], *trials[-1][-1]])
    dice, errors, thinning, true_thinning, hits, bare = zip(*trials, strict=True)
    print("Dice of", *CARTILAGES)
    show("mean", np.mean(dice, axis=0))
    show("standard deviation", np.std(dice, axis=0, ddof=1))
    show("lowest", np.min(dice, axis=0))
    print("Mean thickness of", *MAIN_REGIONS)
    show("mean absolute error, mm", np.mean(np.abs(errors), axis=0))
    show("mean error, mm", np.mean(errors, axis=0))
    show("share of the thinning that is measured", np.sum(thinning, axis=0) / np.sum(true_thinning, axis=0))
    show("bare share: mean absolute error, points", np.nanmean(np.abs(bare), axis=0))
    show("bare share: greatest error, points", np.nanmax(np.abs(bare), axis=0))
    print(f"Bare share withheld for the contrast: {np.isnan(bare).all(axis=1).sum()} of {len(bare)} knees")
    print(f"Holes found: {sum(map(sum, hits))} of {sum(map(len, hits))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", default=zoo_core.DEFAULT_PIPELINE)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="make choices on val")
    arguments = parser.parse_args()
    report(zoo_core.load_pipeline(arguments.pipeline), public_data.label_maps(arguments.split))


if __name__ == "__main__":
    main()
