"""What thick slices do to the figures: the rendered val knees, averaged into slices, against themselves."""

from collections import defaultdict

import numpy as np
import torch

import zoo_core
from tests import public_data
from tests.benchmarks.figures import findings, thickness
from zoo_core.imaging.resample import resample_to
from zoo_plugins.knee.measuring import figures

THICKNESSES = {"sagittal": (1.5, 2, 3, 4.5), "coronal": (1, 1.5, 2, 3), "axial": (0.6, 0.8, 1, 2)}


def measured(pipeline, volume):
    found = findings(pipeline, volume)[1]
    return np.array([thickness(found), thickness(found, "volume_mm3")])


def main():
    figures.THICKEST_SLICES_MM = (np.inf,) * 3
    pipeline, errors = zoo_core.load_pipeline(), defaultdict(list)
    for _, scan, _ in public_data.rendered("val"):
        image, grid, thin = (
            torch.from_numpy(scan.volume.voxels),
            scan.volume.grid,
            measured(pipeline, scan.volume),
        )
        for axis, (plane, thicknesses) in enumerate(THICKNESSES.items()):
            for step in thicknesses:
                thick = grid.respaced(np.where(np.arange(3) == axis, step, grid.spacing))
                volume = zoo_core.Volume(resample_to(image, grid, thick).numpy(), thick.affine)
                errors[plane, step].append(100 * abs(measured(pipeline, volume) / thin - 1))
    print("Change in %, as the mean over the knees, of the region in which that is greatest")
    for (plane, step), table in errors.items():
        height, volume = np.nanmean(table, axis=0).max(axis=1)
        rejected = int(np.isnan(table).all(axis=(1, 2)).sum())
        print(f"{plane:9} {step:3} mm: thickness {height:4.1f}, volume {volume:4.1f}; {rejected} rejected")


if __name__ == "__main__":
    main()
