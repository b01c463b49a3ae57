"""Dice of a pipeline on the development scans and on the fixed rendered images."""

import argparse

import numpy as np

import zoo_core
from tests import public_data


def show(title, values):
    print(f"{title:34}", *(f"{value:.3f}" for value in values), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline", default=zoo_core.DEFAULT_PIPELINE)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="make choices on val")
    arguments = parser.parse_args()
    pipeline = zoo_core.load_pipeline(arguments.pipeline)

    print("Dice of femoral, tibial and patellar cartilage")
    for name in public_data.REFERENCES:
        show(
            f"real {name}",
            public_data.real_scores(name, pipeline.segment(public_data.scan_path(name)).labels.voxels),
        )
    table = []
    for name, values in public_data.rendered_scores(pipeline, arguments.split):
        show(f"rendered {name}", values)
        table.append(values)
    show(f"rendered {arguments.split}, mean", np.mean(table, axis=0))
    show(f"rendered {arguments.split}, standard deviation", np.std(table, axis=0, ddof=1))
    show(f"rendered {arguments.split}, lowest", np.min(table, axis=0))


if __name__ == "__main__":
    main()
