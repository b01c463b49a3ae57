"""The development scans: Dice, and how far the figures move with the echo and with the knee's pose."""

import argparse

import numpy as np

import zoo_core
from tests import public_data
from tests.benchmarks.figures import MAIN_REGIONS, findings, show, thickness
from tests.helpers import mirrored, turned
from tests.painted import posed

AXES = dict(zip(("left-right", "front-back", "long"), np.eye(3), strict=True))


def volumes_of(labels):
    return np.array([np.count_nonzero(labels == label) for label in (1, 2, 3)])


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
        volumes.append(volumes_of(segmentation.labels.voxels))
        show(f"TE {scan.echo_time_ms:.1f} ms", volumes[-1] / volumes[0], found.rejection or "ok")


def poses(pipeline):
    print("DESS: change of mean thickness in %, of", *MAIN_REGIONS)
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume.canonical()
    upright = thickness(findings(pipeline, volume)[1])
    show("as it lies, mm", upright)
    others = {f"turned by 10° about its {name} axis": posed(volume, 10 * axis) for name, axis in AXES.items()}
    others["its grid turned with it"] = zoo_core.Volume(volume.voxels, turned(volume.affine, (6, 6, 6)))
    for title, other in (others | {"mirrored": mirrored(volume)}).items():
        show(title, 100 * (thickness(findings(pipeline, other)[1]) / upright - 1))


def steep_poses(pipeline):
    print("DESS: change of each plate's labelled volume in %")
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume.canonical()
    upright = pipeline.segment(volume).labels.voxels
    for name, axis in AXES.items():
        for degrees in (25, -25):
            segmentation, found = findings(pipeline, posed(volume, degrees * axis, upright))
            change = volumes_of(segmentation.labels.voxels) / volumes_of(upright) - 1
            show(f"turned by {degrees}° about its {name} axis", 100 * change, found.rejection or "ok")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", default=zoo_core.DEFAULT_PIPELINE)
    pipeline = zoo_core.load_pipeline(parser.parse_args().pipeline)
    for benchmark in (overlap, echoes, poses, steep_poses):
        benchmark(pipeline)


if __name__ == "__main__":
    main()
