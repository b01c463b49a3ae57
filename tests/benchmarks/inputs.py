"""Writes the files that the speed benchmark needs into a folder: a rendered knee, as the OAI stores one."""

import sys
from pathlib import Path

import numpy as np
import torch

from tests import public_data
from tests.helpers import reordered, write_dicom
from tests.knees import save
from zoo_core import Volume
from zoo_core.imaging.resample import resample_to


def main(folder):
    item = public_data.label_maps("val")[0]
    labels, volume = item.read()[1], public_data.image_of(item)[0].volume
    save(folder / "labels.nii.gz", labels)
    save(folder / "shifted.nii.gz", Volume(np.roll(labels.voxels, 1, (0, 1, 2)), labels.affine))
    image, finer = (
        torch.from_numpy(volume.voxels * 300),
        volume.grid.respaced(volume.grid.spacing / 10 ** (1 / 3)),
    )
    scan = reordered(Volume(image.short().numpy(), volume.affine), "PIL")
    save(folder / "scan.nii.gz", scan)
    write_dicom(folder / "dicom", Volume(scan.voxels.astype("uint16"), scan.affine))
    save(folder / "tenfold.nii", Volume(resample_to(image, volume.grid, finer).short().numpy(), finer.affine))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
