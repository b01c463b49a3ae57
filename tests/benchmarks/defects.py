"""The real DESS scan: how much painted cartilage loss is seen, and how little is imagined."""

import argparse

import numpy as np

import zoo_core
from tests import painted, public_data
from tests.benchmarks.figures import MAIN_REGIONS, findings, show, thickness
from zoo_plugins.knee.tissues import CARTILAGES

KINDS = {"fluid": {}, "fluid, sloping walls": {"wall_mm": 2}, "dark filling": {"filling": painted.DARK}}
ARTEFACTS = {
    "strong shading": {"shading": 1.0},
    "blur": {"blur_mm": 0.5},
    "correlated noise": {"noise": 0.12},
    "all three": {"shading": 1.0, "blur_mm": 0.5, "noise": 0.12, "seed": 1},
}


def defects(pipeline, painter, seeds):
    print(f"Share seen of discs of 6 and of 18 mm, over {seeds} paintings")
    for title, options in KINDS.items():
        trials = [
            [painted.share_seen(pipeline, *painter.discs(size, seed=seed, **options)) for size in (6, 18)]
            for seed in range(seeds)
        ]
        show(title, np.mean(trials, axis=0))
    print("Share seen of the outer 0.5 mm turned to fluid, on the medial and the lateral half")
    for name in CARTILAGES:
        show(name, [painted.share_of_erosion_seen(pipeline, painter, name, side) for side in (-1, 1)])


def intact(pipeline, painter):
    print("Without defects, the bare share in % of", *MAIN_REGIONS)
    for title, options in ({"clean": {}} | ARTEFACTS).items():
        found = findings(pipeline, painted.degraded(painter.volume, painter.labels, **options))[1]
        show(title, thickness(found, "denuded_percent"), found.rejection or "ok")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", default=zoo_core.DEFAULT_PIPELINE)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    pipeline = zoo_core.load_pipeline(arguments.pipeline)
    volume = zoo_core.read_scan(public_data.scan_path("dess")).volume.canonical()
    painter = painted.Painter(volume, *findings(pipeline, volume))
    defects(pipeline, painter, arguments.seeds)
    intact(pipeline, painter)


if __name__ == "__main__":
    main()
