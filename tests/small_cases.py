"""A pipeline and scans so small that a case takes milliseconds."""

import csv

import numpy as np
import torch

from tests.knees import save
from zoo_core import Volume
from zoo_core.imaging.nifti import read_nifti
from zoo_core.inference.networks import Networks
from zoo_core.registry.config import PipelineConfig
from zoo_core.store.weights import save_pipeline

SETTINGS = {
    "scheme": "blobs",
    "grid": {"spacing_mm": [2, 2, 2], "coarse_spacing_mm": [2, 2, 2]},
    "agents": {"blob": {"label": 1, "roi": [8, 8, 8]}},
    "localizer": {
        "name": "vnet",
        "options": {"widths": [1, 1], "convolutions": [1, 1], "stem_stride": [4, 4, 4]},
    },
}


def small_pipeline(folder, seed=0):
    """Untrained: its labels mean nothing, but depend on the image."""
    config = PipelineConfig.model_validate(SETTINGS)
    torch.manual_seed(seed)
    networks = Networks(config)
    torch.nn.init.zeros_(networks.localizer.head.predict.bias)
    save_pipeline(folder, "small", config, networks.components(), "")
    return folder


def small_scan(seed=0):
    return Volume(
        np.random.default_rng(seed).integers(0, 999, (12, 12, 12), np.uint16), np.diag([2.0, 2, 2, 1])
    )


def small_cohort(folder, count, bad_every=10):
    """Returns the names of the files that are truncated."""
    paths = [save(folder / f"{number:03}.nii.gz", small_scan(number)) for number in range(count)]
    for path in paths[::bad_every]:
        path.write_bytes(path.read_bytes()[:500])
    return {path.name for path in paths[::bad_every]}


def cohort(output):
    with (output / "cohort.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def correct(folder):
    """Erase half of a case's labels, and return the bytes of the corrected file."""
    labels = read_nifti(folder / "labels.nii.gz")
    assert labels.voxels[:6].any()
    labels.voxels[:6] = 0
    return save(folder / "labels.nii.gz", labels).read_bytes()
