"""iMorphics: `<id>/<V00 or V01>/*.mat`, with a polygon for each tissue in each slice of an OAI series."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo_core import InputError, find_scheme, one_line
from zoo_core.imaging import Volume, is_slice_file, read_scan
from zoo_core.interfaces import Item
from zoo_plugins.knee.layouts.arrays import OAI_ARCHIVE, below, check_overlay

CREDIT = "The iMorphics segmentations of the Osteoarthritis Initiative (OAI)."
# Numbered from 1, as in the scheme `iwoai`. Where they overlap the first wins. The menisci are background.
_FIELDS = ("FemoralCartilage", "MedialTibialCartilage", "LateralTibialCartilage", "PatellarCartilage")
_RELEASE = re.compile(r"(\d+)\.[A-Z]\.\d+")


def recognised(item: Item) -> Item | None:
    is_ours = item.labels.suffix.lower() == ".mat"
    return replace(item, scheme=find_scheme("iwoai"), reader=_read) if is_ours else None


def find(folder: Path) -> list[Item]:
    contours = below(folder, "[Vv]0[01]/*.mat", 2)
    releases = (
        [path for path in below(folder, "*.*.*", 2) if _RELEASE.fullmatch(path.name)] if contours else []
    )

    scheme = find_scheme("iwoai")

    def item(path: Path) -> Item:
        person, visit = path.parent.parent.name, path.parent.name.upper()
        series = _series(path, [r / person for r in releases if int(r.name.split(".")[0]) == int(visit[1:])])
        problem = None if len(series) == 1 else f"{len(series)} DICOM series fit it; pair them in a manifest"
        return Item(
            f"{person}_{visit}", path, series[0] if series else path, person, None, scheme, _read, problem
        )

    return [item(path) for path in contours]


def _series(contours: Path, people: list[Path]) -> list[Path]:
    """Find the DICOM series beside the contours, or else in the visit's release.

    A series is preferred if the name of the contours' file ends with that of its folder.
    """

    def series_among(paths: list[Path]) -> list[Path]:
        folders = [path for path in paths if path.is_dir() and any(map(is_slice_file, path.iterdir()))]
        archives = [path for path in paths if path.name.endswith(OAI_ARCHIVE)]
        return folders + [
            archive for archive in archives if archive.with_name(name_of(archive)) not in folders
        ]

    def name_of(series: Path) -> str:
        return series.name.removesuffix(OAI_ARCHIVE)

    beside = series_among([contours.parent, *below(contours.parent, "*", 1)])
    found = beside or series_among([series for person in people for series in sorted(person.glob("*/*"))])
    return [series for series in found if contours.stem.endswith(name_of(series))] or found


def _read(item: Item) -> tuple[Volume, Volume]:
    from zoo_core.imaging import slices_of_files

    assert item.image
    image, slices = read_scan(item.image).volume, _elements(item.labels)
    columns, rows, count = image.voxels.shape
    if len(slices) != count:
        raise InputError(f"it has contours for {len(slices)} slices, but its DICOM series has {count}")
    voxels = np.zeros((columns, rows, count), np.uint8)
    for element, index in zip(slices, slices_of_files(item.image, image.grid), strict=True):
        for value, field in reversed(list(enumerate(_FIELDS, start=1))):
            for polygon in _polygons(getattr(element, field, ())):
                _fill(voxels[..., index], np.column_stack([polygon[:, 0], rows - polygon[:, 1]]), value)
    labels = Volume(voxels, image.affine)
    check_overlay(image.canonical().voxels, labels.canonical().voxels)
    return image, labels


def _elements(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    try:
        return loadmat(path, struct_as_record=False)["datastruct"].ravel()
    except Exception as error:  # a damaged file fails in the parser in many ways
        raise InputError(f"{path} holds no iMorphics `datastruct` ({one_line(error)})") from None


def _polygons(cell: Any) -> list[np.ndarray]:
    cell = np.asarray(cell)
    parts = cell.ravel() if cell.dtype == object else [cell]
    return [
        np.asarray(part, float)
        for part in parts
        if np.ndim(part) == 2 and min(len(part) - 1, part.shape[1]) > 1
    ]


def _fill(plane: np.ndarray, corners: np.ndarray, value: int) -> None:
    """Mark the pixels whose centres lie inside. Pixel n spans n to n + 1."""
    from matplotlib.path import Path as Outline

    low = np.clip(np.floor(corners.min(axis=0)), 0, plane.shape).astype(int)
    high = np.clip(np.ceil(corners.max(axis=0)), 0, plane.shape).astype(int)
    pixels = np.indices(high - low).reshape(2, -1).T + low
    plane[tuple(pixels[Outline(corners).contains_points(pixels + 0.5)].T)] = value
