"""The 2019 IWOAI challenge: `<split>_<person>_<visit>.im` and `.seg`, in HDF5 without geometry."""

from pathlib import Path

import numpy as np

from zoo_core import InputError, find_scheme
from zoo_core.imaging import Volume
from zoo_core.interfaces import Item
from zoo_plugins.knee.layouts.arrays import affine_towards, below, from_one_hot, read_hdf5

CREDIT = "The IWOAI 2019 challenge (Desai et al., 2021), labelled by iMorphics on OAI images."
_FIELD_OF_VIEW_MM = (140.0, 140.0, 112.0)


def find(folder: Path) -> list[Item]:
    def item(labels: Path) -> Item:
        first = labels.stem.partition("_")[0].lower()
        split = first if first in ("train", "valid", "test") else None
        person = labels.stem.rpartition("_")[0] or None  # the numbers start again in each split
        return Item(
            labels.stem, labels, labels.with_suffix(".im"), person, split, find_scheme("iwoai"), _read
        )

    return [item(path) for path in below(folder, "*.seg", 1)]


def _read(item: Item) -> tuple[Volume, Volume]:
    assert item.image
    (image,), (channels,) = read_hdf5(item.image, "data"), read_hdf5(item.labels, "data")
    labels = from_one_hot(channels)
    affine = affine_towards(_directions(labels), np.divide(_FIELD_OF_VIEW_MM, labels.shape).tolist())
    return Volume(image.reshape(image.shape[:3]), affine), Volume(labels, affine)


def _directions(labels: np.ndarray) -> list[str]:
    """Tell which way each axis runs.

    The slices are sagittal and come last. Up and forward follow from where the cartilages lie; left and right
    cannot be told, and either will do.
    """
    places = np.argwhere(labels)
    values = labels[tuple(places.T)]
    groups = [places[np.isin(values, group), :2] for group in ((1,), (2, 3), (4,))]
    if not all(map(len, groups)):
        raise InputError("it lacks one of the three cartilages, so its orientation cannot be told")
    femoral, tibial, patellar = (group.mean(axis=0) for group in groups)
    up, forward = femoral - tibial, patellar - tibial
    vertical = int(abs(up).argmax())
    codes = {
        vertical: "S" if up[vertical] > 0 else "I",
        1 - vertical: "A" if forward[1 - vertical] > 0 else "P",
    }
    return [codes[0], codes[1], "R"]
