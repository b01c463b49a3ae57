import json

import numpy as np
import pydicom
from nibabel import orientations
from pydicom import uid
from scipy.spatial.transform import Rotation

from zoo_core import Volume
from zoo_core.evaluation.metrics import dice
from zoo_core.overrides import override
from zoo_core.registry import current

SMALL_SPACING = (1.4, 0.73, 0.73)

SMALL_GRID = {
    "grid.spacing_mm": [2.8, 2.8, 2.8],
    "grid.coarse_spacing_mm": [4, 4, 4],
    "agents.femoral.roi": [36, 34, 26],
    "agents.tibial.roi": [36, 28, 14],
    "agents.patellar.roi": [24, 14, 22],
    "training.data": "knee-phantom",
}

TINY = SMALL_GRID | {
    "training.validations": 2,
    "localizer.options.widths": [4, 4, 4, 4],
    "backbone.options.widths": [4, 4, 4],
    "discriminator.options.widths": [2, 2, 2, 2, 2],
    "training.localizer": {"steps": 3, "patch": [32, 32, 32], "validation_samples": 1},
    "training.shared": {"steps": 3, "patch": [16, 16, 16], "validation_samples": 1},
    "training.agents": {"steps": 3, "patch": [16, 16, 16], "validation_samples": 1},
    "training.joint": {"steps": 3, "patch": [32, 32, 32], "validation_samples": 1},
}


def config_of(name="collab-knee", changes=None):
    return override(current().entry(name).config, changes)


def as_arguments(changes):
    return [part for key, value in changes.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def hashes(run):
    return json.loads((run / "config.json").read_text())["sha256"]


def scores(labels, truth):
    return [dice(labels == label, mask) for label, mask in enumerate(truth.values(), start=1)]


def agreement(one, other):
    """The lowest Dice of the three cartilages."""
    return min(dice(one == label, other == label) for label in (1, 2, 3))


def reordered(volume, codes):
    """The same image with its axes running towards `codes`, such as "PIL"."""
    turn = orientations.ornt_transform(
        orientations.io_orientation(volume.affine), orientations.axcodes2ornt(codes)
    )
    affine = volume.affine @ orientations.inv_ornt_aff(turn, volume.voxels.shape)
    return Volume(np.ascontiguousarray(orientations.apply_orientation(volume.voxels, turn)), affine)


def turned(affine, degrees):
    """`affine` after a rotation of the world by a rotation vector."""
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return turn @ affine


def write_dicom(folder, volume, prefix="slice", **tags):
    """One file for each index of the last axis. The names are not in the slices' order."""
    folder.mkdir(parents=True, exist_ok=True)
    lps, spacing = np.diag([-1, -1, 1, 1]) @ volume.affine, volume.grid.spacing
    paths = []
    for index, number in enumerate(np.random.default_rng(0).permutation(volume.voxels.shape[2])):
        item = pydicom.Dataset()
        item.SOPClassUID, item.SeriesInstanceUID = uid.MRImageStorage, "1.2.3"
        item.PatientName, item.PatientID = "Secret^Name", "secret-id"
        item.ImagePositionPatient = (lps @ [0, 0, index, 1])[:3].round(4).tolist()
        item.ImageOrientationPatient = (lps[:3, :2] / spacing[:2]).T.ravel().round(7).tolist()
        item.PixelSpacing = spacing[[1, 0]].round(6).tolist()
        item.set_pixel_data(np.ascontiguousarray(volume.voxels[:, :, index].T, np.uint16), "MONOCHROME2", 16)
        item.update(tags)
        paths.append(folder / f"{prefix}{number}")
        item.save_as(paths[-1], enforce_file_format=True)
    return paths
