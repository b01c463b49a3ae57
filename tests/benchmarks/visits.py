"""Change over time: what moved copies of the DESS scan show, and how well the bones tell people apart."""

import argparse
import itertools

import numpy as np
from scipy import ndimage

import zoo_core
from tests import public_data
from tests.benchmarks.figures import MAIN_REGIONS, show, thickness
from tests.painted import posed
from zoo_core.imaging import Structures, masks_of
from zoo_plugins.knee.measuring.knee import model_knee
from zoo_plugins.knee.measuring.visits import misfit_mm, over_time

REGIONS = (*MAIN_REGIONS, "central_medial_femoral", "central_lateral_femoral")
EVERY_NTH_PAIR = 4


def moved(volume, shift_mm, degrees):
    turned = posed(volume, degrees) if any(degrees) else volume
    voxels = ndimage.shift(turned.voxels, np.divide(shift_mm, volume.grid.spacing), order=1)
    return zoo_core.Volume(voxels, volume.affine)


def copies(pipeline):
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume.canonical()

    def measured(*motions):
        volumes = (volume, *(moved(volume, *motion) for motion in motions))
        return over_time([pipeline.segment(each).as_structures() for each in volumes])

    print("The first visit's bare share in % of", *MAIN_REGIONS)
    show("alone", thickness(measured()[0], "denuded_percent"))
    shifts = [(shift, (0, 0, 0)) for shift in ((0.7, 0.2, 0), (-0.4, 0, 0.5), (0.2, -0.6, -0.3))]
    show("beside three shifted copies", thickness(measured(*shifts)[0], "denuded_percent"))
    print("Change of the thickness with bare bone as 0, in mm, of", *REGIONS)
    motions = [((2, 0, 0), (0, 0, 4)), ((0, 1.4, 1.4), (4, 0, 0)), ((0.7, -1, 1), (0, 4, 0))]
    first, *later = (
        np.array([found.measurements[region]["overall_thickness_mm"] for region in REGIONS], float)
        for found in measured(*motions)
    )
    for (shift, degrees), figures in zip(motions, later, strict=True):
        show(f"moved by {shift} mm and {degrees}°", figures - first)


def people():
    knees = []
    for item in public_data.label_maps():
        labels = item.read()[1]
        numbered = zoo_core.Volume(item.scheme.numbered(labels.voxels), labels.affine)
        structures = Structures(labels.canonical().grid, masks_of(numbered, item.scheme.numbers))
        knees.append((item.person, model_knee(structures)))
    pairs = list(itertools.combinations(knees, 2))
    same = [misfit_mm(later, first) for (one, first), (other, later) in pairs if one == other]
    others = [
        misfit_mm(later, first) for (one, first), (other, later) in pairs[::EVERY_NTH_PAIR] if one != other
    ]
    print(f"{len(same)} pairs of one person: misfit up to {max(same):.2f} mm")
    print(f"{len(others)} pairs of two people: misfit from {min(others):.2f} mm")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("copies", "people"))
    only = parser.parse_args().only
    if only != "people":
        copies(zoo_core.load_pipeline())
    if only != "copies":
        people()


if __name__ == "__main__":
    main()
