"""Small rendered knees with all six tissues labelled, and the layouts in which people hold such data."""

import json
import shutil
from functools import cache

import h5py
import numpy as np
import SimpleITK
from scipy import io

from tests.helpers import reordered, write_dicom
from zoo_core import Volume
from zoo_core.imaging.nifti import write_nifti
from zoo_plugins.knee.phantom import phantom_anatomy
from zoo_plugins.knee.rendering.fixed import dess_like_scene
from zoo_plugins.knee.tissues import TISSUES


@cache
def knee(seed=0, spacing=(2.0, 1.75, 1.75)):
    """An image, and labels that number `TISSUES` from 1."""
    scene = dess_like_scene(phantom_anatomy(seed), seed, spacing)
    sample = scene.sample(scene.grid, TISSUES)
    labels = np.zeros(scene.grid.shape, np.uint8)
    for value, share in enumerate(sample.labels.numpy(), start=1):
        labels[share > 0.5] = value
    image = (sample.image.numpy() * 300).astype(np.uint16)
    return Volume(image, scene.grid.affine), Volume(labels, scene.grid.affine)


def renumbered(labels, **values):
    table = np.array([0, *(values.get(name, 0) for name in TISSUES)], np.uint8)
    return Volume(table[labels.voxels], labels.affine)


OAI_UQ = {"femoral": 2, "tibial": 4, "patellar": 6, "femur": 1, "tibia": 3, "patella": 5}
CARTILAGE = {"femoral": 1, "tibial": 2, "patellar": 3}


def save(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_nifti(path, volume)
    return path


def nnunet(folder, count=2, values=CARTILAGE, names=None, version=2, make=knee):
    names = names or {f"{name} cartilage" * (name in CARTILAGE) or name: v for name, v in values.items()}
    stated = {"background": 0, **names}
    for number in range(count):
        image, labels = make(number + 1)
        save(folder / "imagesTr" / f"knee_{number:03}{'_0000' * (version > 0)}.nii.gz", image)
        save(folder / "labelsTr" / f"knee_{number:03}.nii.gz", renumbered(labels, **values))
    labels = stated if version == 2 else {str(value): name for name, value in stated.items()}
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))
    return folder


def _one_hot(labels, **channels):
    return renumbered(labels, **channels).voxels[..., None] == np.arange(1, 7)


def iwoai(folder, codes="IPL"):
    image, labels = (reordered(volume, codes) for volume in knee())
    (folder / "train").mkdir(parents=True)
    arrays = {"im": image.voxels, "seg": _one_hot(labels, femoral=1, tibial=3, patellar=4).astype(np.uint8)}
    for suffix, array in arrays.items():
        with h5py.File(folder / "train" / f"train_001_V00.{suffix}", "w") as file:
            file["data"] = array


def skm_tea(folder):
    image, labels = (reordered(volume, "IPR") for volume in knee())
    (folder / "image_files").mkdir(parents=True)
    with h5py.File(folder / "image_files" / "MTR_005.h5", "w") as file:
        file["echo1"], file["echo2"] = image.voxels * 0.8, image.voxels * 0.6
        file["seg"] = _one_hot(labels, patellar=1, femoral=2, tibial=4)
    entry = {"file_name": "MTR_005.h5", "subject_id": 99, "orientation": ["SI", "AP", "LR"]}
    (folder / "annotations" / "v1.0.0").mkdir(parents=True)
    table = {"images": [entry | {"voxel_spacing": image.grid.spacing.tolist()}]}
    (folder / "annotations" / "v1.0.0" / "train.json").write_text(json.dumps(table))


SERIES = "0.C.2/9000099/20050531/10424405"


def _oai_series(folder, codes):
    """Files 001, 002, ... in the order of the last axis."""
    image, labels = (reordered(volume, codes) for volume in knee())
    for number, path in enumerate(write_dicom(folder / "OAI" / SERIES, image), start=1):
        path.rename(path.with_name(f"{number:03}"))
    return labels


def oai_zib(folder, codes="LPS"):
    _oai_series(folder, "PIR")
    labels = renumbered(reordered(knee()[1], codes), femur=1, femoral=2, tibia=3, tibial=4)
    masks, doc = (folder / "OAI-ZIB" / "segmentation" / name for name in ("segmentation_masks", "doc"))
    masks.mkdir(parents=True), doc.mkdir()
    mask = SimpleITK.GetImageFromArray(labels.voxels.T)
    mask.SetSpacing(labels.grid.spacing.tolist())
    SimpleITK.WriteImage(mask, masks / "9000099.segmentation_masks.mhd")
    (doc / "oai_mri_paths.txt").write_text(f"9000099: {SERIES}\r\n")


def imorphics(folder, codes="PIR"):
    """Each run of pixels along a row is drawn as a rectangle."""
    labels = _oai_series(folder, codes).voxels
    fields = {"FemoralCartilage": 1, "MedialTibialCartilage": 2, "PatellarCartilage": 3, "MedialMeniscus": 2}
    slices = np.empty((1, labels.shape[2]), [(field, object) for field in fields])
    for index in range(labels.shape[2]):
        for field, value in fields.items():
            edges = np.diff(np.pad(value == labels[..., index].T, ((0, 0), (1, 1))).astype(int))
            runs = list(zip(*np.nonzero(edges == 1), np.nonzero(edges == -1)[1], strict=True))
            cell = np.empty((1, len(runs)), object)
            for position, (row, left, right) in enumerate(runs):
                top = labels.shape[1] - row
                corners = [(left, top), (right, top), (right, top - 1), (left, top - 1)]
                cell[0, position] = np.array([(*corner, index) for corner in corners], float)
            slices[field][0, index] = cell
    visit = folder / "iMorphics" / "9000099" / "V00"
    visit.mkdir(parents=True)
    io.savemat(visit / "9000099_20050531_SAG_3D_DESS_RIGHT_016610424405.mat", {"datastruct": slices})


def as_downloaded(write):
    """The same layout, with its DICOM series in a tar.gz."""

    def packed(folder):
        write(folder)
        series = folder / "OAI" / SERIES
        shutil.make_archive(series, "gztar", series)
        shutil.rmtree(series)

    return packed


def oaizib_cm(folder):
    image, labels = knee()
    save(folder / "imagesTr" / "oaizib_001_0000.nii.gz", image)
    save(folder / "labelsTr" / "oaizib_001.nii.gz", renumbered(labels, femur=1, femoral=2, tibia=3, tibial=5))
