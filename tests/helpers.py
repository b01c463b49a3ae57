import json

import nrrd
import numpy as np
import pydicom
from nibabel import orientations
from pydicom import uid
from scipy.spatial.transform import Rotation

from zoo_core import Volume
from zoo_core.evaluation.metrics import dice
from zoo_core.registry.entries import current
from zoo_core.registry.overrides import override

SMALL_SPACING = (1.4, 0.73, 0.73)

VOXELS = np.random.default_rng(0).integers(0, 4000, (6, 7, 8)).astype(np.uint16)
VOLUME = Volume(VOXELS, np.array([[0.5, 0, 0, 10], [0, 0.8, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]]))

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


def mirrored(volume):
    """The other knee, with its voxels stored in the other order."""
    return Volume(volume.voxels[::-1], volume.affine)


def assert_same(scan, volume):
    assert np.array_equal(scan.volume.canonical().voxels, volume.canonical().voxels)
    assert np.allclose(scan.volume.canonical().affine, volume.canonical().affine, atol=1e-3)


def _dataset(**tags):
    item = pydicom.Dataset()
    item.update(tags)
    return item


def _geometry(volume, index):
    lps, spacing = np.diag([-1, -1, 1, 1]) @ volume.affine, volume.grid.spacing
    return {
        "PlanePositionSequence": {"ImagePositionPatient": (lps @ [0, 0, index, 1])[:3].round(4).tolist()},
        "PlaneOrientationSequence": {
            "ImageOrientationPatient": (lps[:3, :2] / spacing[:2]).T.ravel().round(7).tolist()
        },
        "PixelMeasuresSequence": {
            "PixelSpacing": spacing[[1, 0]].round(6).tolist(),
            "SliceThickness": round(spacing[2], 6),
        },
    }


def _save(path, pixels, kind, tags):
    item = _dataset(SOPClassUID=kind, Modality="MR", PatientName="Secret^Name", PatientID="secret-id")
    item.StudyInstanceUID, item.SeriesInstanceUID, item.FrameOfReferenceUID = "1.2", "1.2.3", "1.2.4"
    item.set_pixel_data(np.ascontiguousarray(pixels, np.uint16), "MONOCHROME2", 16)
    item.update(tags)
    item.save_as(path, enforce_file_format=True)
    return path


def write_dicom(folder, volume, prefix="slice", **tags):
    """One file for each index of the last axis. The names are not in the slices' order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, number in enumerate(np.random.default_rng(0).permutation(volume.voxels.shape[2])):
        place = {key: value for macro in _geometry(volume, index).values() for key, value in macro.items()}
        paths.append(
            _save(
                folder / f"{prefix}{number}", volume.voxels[:, :, index].T, uid.MRImageStorage, place | tags
            )
        )
    return paths


def write_enhanced(path, echoes, **tags):
    """One multi-frame file of some volumes, by their echo times, with the last slice first."""
    frames = [(time, volume, n) for time, volume in echoes.items() for n in range(volume.voxels.shape[2])][
        ::-1
    ]

    def groups(macros):
        return _dataset(**{name: [_dataset(**values)] for name, values in macros.items()})

    shared = _geometry(frames[0][1], 0)
    del shared["PlanePositionSequence"]
    tags["SharedFunctionalGroupsSequence"] = [groups(shared)]
    tags["PerFrameFunctionalGroupsSequence"] = [
        groups(
            {
                "PlanePositionSequence": _geometry(volume, n)["PlanePositionSequence"],
                "MREchoSequence": {"EffectiveEchoTime": time},
            }
        )
        for time, volume, n in frames
    ]
    _save(path, [volume.voxels[:, :, n].T for _, volume, n in frames], uid.EnhancedMRImageStorage, tags)


def write_slicer(path, layers, affine, segments, reference=None):
    """As 3D Slicer saves it. `segments` are (name, layer, value), and `reference` is the segmented image."""
    lps, layered = np.diag([-1, -1, 1, 1]) @ affine, layers.ndim == 4
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full((int(layered), 3), np.nan), lps[:3, :3].T]),
        "space origin": lps[:3, 3],
        "kinds": ["list"] * layered + ["domain"] * 3,
    }
    for number, segment in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), segment, strict=True):
            header[f"Segment{number}_{key}"] = str(value)
    if reference:
        numbers = [
            *reference.affine.ravel(),
            *(end for size in reference.grid.shape for end in (0, size - 1)),
        ]
        geometry = "".join(f"{number};" for number in numbers)
        header["Segmentation_ConversionParameters"] = f"Smoothing|0.5|&Reference image geometry|{geometry}|&"
    path.parent.mkdir(parents=True, exist_ok=True)
    nrrd.write(str(path), layers.astype(np.uint8), header, compression_level=1)
    return path
