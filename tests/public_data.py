"""The public data, in the folder that ZOO_DATA names. docs/development.md says where to get it."""

import os
from pathlib import Path

from tests.helpers import scores
from zoo_core.evaluation.metrics import dice
from zoo_core.imaging.nifti import read_nifti
from zoo_core.store.pulling import cache_folder
from zoo_plugins.knee.data import KneeData
from zoo_plugins.knee.label_maps import OAI_SPACING, fixed_image

# scan: its path, its reference's path, and the reference's value for each cartilage that it labels
REFERENCES = {
    "dess": ("dess/dicom", "dess/femoral_cartilage_pykneer.nii.gz", (1,)),
    "clinical-fatsat": ("clinical-fatsat/image.nii.gz", "clinical-fatsat/labels.nii.gz", (2, 4, 6)),
}


def data_folder():
    if "ZOO_DATA" not in os.environ:
        raise RuntimeError("set ZOO_DATA to the folder of public data; see docs/development.md")
    return Path(os.environ["ZOO_DATA"])


def scan_path(name):
    return data_folder() / "scans" / (REFERENCES[name][0] if name in REFERENCES else name)


def reference(name):
    return read_nifti(data_folder() / "scans" / REFERENCES[name][1])


def real_scores(name, labels):
    truth = reference(name).voxels
    return [dice(labels == label, truth == value) for label, value in enumerate(REFERENCES[name][2], start=1)]


def label_maps(*splits):
    items, _ = KneeData(scheme="oai-uq").prepared(data_folder() / "anatomy" / "oai")
    return [item for item in items if item.split in splits or not splits]


def image_of(item, spacing=OAI_SPACING, **options):
    return fixed_image(item, spacing, cache_folder() / "anatomies", **options)


def rendered(*splits, spacing=OAI_SPACING):
    """The fixed DESS-like image of each knee in some splits, with its true masks."""
    for item in label_maps(*splits):
        yield item.name, *image_of(item, spacing)


def rendered_scores(pipeline, split):
    for name, scan, truth in rendered(split):
        yield name, scores(pipeline.segment(scan).labels.voxels, truth)
