"""What the layouts share: arrays without geometry, and the test that labels lie on their image."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel import orientations

from zoo_core import InputError, one_line
from zoo_core.imaging import check_shape

OAI_ARCHIVE = ".tar.gz"
_CHANNELS = 6  # of a one-hot mask: four cartilages and two menisci
_AXES = ("left to right", "front to back", "top to bottom")
_BETTER = 1.15  # how much better a flipped mask must fit before the stated one is doubted


def below(folder: Path, pattern: str, depth: int) -> list[Path]:
    """Find the matching files up to `depth` folders down. The limit avoids walking a whole DICOM archive."""
    found = (path for level in range(depth + 1) for path in folder.glob("[!.]*/" * level + pattern))
    return sorted(path for path in found if not path.name.startswith("."))


def read_hdf5(path: Path, *keys: str) -> list[np.ndarray]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if missing := [key for key in keys if key not in file]:
                raise InputError(f"{path} has no array named {missing[0]!r}")
            for key in keys:
                check_shape(file[key].shape[:3])
            return [file[key][()] for key in keys]
    except OSError as error:
        raise InputError(f"{path} is not readable as HDF5 ({one_line(error)})") from None


def from_one_hot(channels: np.ndarray) -> np.ndarray:
    """Number six channels from 1. Where tissues overlap the first wins: cartilage before meniscus."""
    if channels.shape[3:] != (_CHANNELS,):
        raise InputError(f"its mask is {'×'.join(map(str, channels.shape))}, but six channels must come last")
    labels = np.zeros(channels.shape[:3], np.uint8)
    for index in reversed(range(_CHANNELS)):
        labels[channels[..., index] > 0] = index + 1
    return labels


def affine_towards(codes: Sequence[str], spacing: Sequence[float]) -> np.ndarray:
    """Make the affine of an array whose axes run towards `codes`, such as "IPR"."""
    affine = np.diag([0.0, 0, 0, 1])
    for axis, ((world, sign), step) in enumerate(zip(orientations.axcodes2ornt(codes), spacing, strict=True)):
        affine[int(world), axis] = sign * step
    return affine


def check_overlay(image: np.ndarray, labels: np.ndarray) -> None:
    """Refuse labels that fit their image clearly better when flipped. Both are in canonical order."""

    def fit(flips: tuple[int, ...]) -> float:
        """How steep the image is where the labels change."""
        marks = np.flip(labels, flips)[::2]
        borders = [np.diff(marks, axis=axis) != 0 for axis in (1, 2)]
        return float(np.mean([edge[border].mean() for edge, border in zip(edges, borders, strict=True)]))

    if not labels[::2].any():
        return
    edges = [np.abs(np.diff(image[::2].astype(np.float32), axis=axis)) for axis in (1, 2)]
    fits = {flips: fit(flips) for count in range(4) for flips in itertools.combinations(range(3), count)}
    best = max(fits, key=lambda flips: fits[flips])
    if fits[best] > _BETTER * fits[()]:
        turns = " and ".join(_AXES[axis] for axis in best)
        raise InputError(f"its labels do not lie on its image: they fit better flipped {turns}")


def series_at(folder: Path) -> Path | None:
    """An OAI series: its folder or, as it is downloaded, the archive of the same name."""
    archive = folder.with_name(folder.name + OAI_ARCHIVE)
    return next((place for place in (folder, archive) if place.exists()), None)
