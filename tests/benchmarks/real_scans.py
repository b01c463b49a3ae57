"""The development scans: Dice, and how far the figures move with the echo and with the knee's pose."""

import argparse

import numpy as np
from scipy import ndimage

import zoo_core
from tests import public_data
from tests.benchmarks.figures import MAIN_REGIONS, findings, show, thickness
from tests.helpers import mirrored, turned

TURNS = {"left-right": (10, 0, 0), "front-back": (0, 10, 0), "long": (0, 0, 10)}


def posed(volume, degrees):
    """The knee turned about the middle of its grid, which stays where it is."""
    about = np.eye(4)
    about[:3, 3] = volume.grid.centre
    mapping = np.linalg.solve(volume.affine, about @ turned(np.linalg.solve(about, volume.affine), degrees))
    return zoo_core.Volume(ndimage.affine_transform(volume.voxels, mapping, order=1), volume.affine)


def overlap(pipeline):
    print("Dice of femoral, tibial and patellar cartilage")
    for name in public_data.REFERENCES:
        segmentation, found = findings(pipeline, zoo_core.read_scan(public_data.scan_path(name)))
        show(name, public_data.real_scores(name, segmentation.labels.voxels), found.rejection or "ok")


def echoes(pipeline):
    print("Labelled volumes, as a share of the first echo's")
    volumes = []
    for echo in range(1, 9):
        scan = zoo_core.read_scan(public_data.scan_path("multi-echo"), echo)
        segmentation, found = findings(pipeline, scan)
        volumes.append(np.bincount(segmentation.labels.voxels.ravel(), minlength=4)[1:])
        show(f"TE {scan.echo_time_ms:.1f} ms", volumes[-1] / volumes[0], found.rejection or "ok")


def poses(pipeline):
    print("DESS: change of mean thickness in %, of", *MAIN_REGIONS)
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume.canonical()
    upright = thickness(findings(pipeline, volume)[1])
    show("as it lies, mm", upright)
    others = {f"turned by 10° about its {axis} axis": posed(volume, turn) for axis, turn in TURNS.items()}
    others["its grid turned with it"] = zoo_core.Volume(volume.voxels, turned(volume.affine, (6, 6, 6)))
    for title, other in (others | {"mirrored": mirrored(volume)}).items():
        show(title, 100 * (thickness(findings(pipeline, other)[1]) / upright - 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", default=zoo_core.DEFAULT_PIPELINE)
    pipeline = zoo_core.load_pipeline(parser.parse_args().pipeline)
    for benchmark in (overlap, echoes, poses):
        benchmark(pipeline)


if __name__ == "__main__":
    main()
