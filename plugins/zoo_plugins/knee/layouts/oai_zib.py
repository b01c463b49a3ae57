"""OAI-ZIB: `<id>.segmentation_masks.mhd`, paired with OAI DICOM through `oai_mri_paths.txt`."""

from dataclasses import replace
from pathlib import Path

from zoo_core import InputError, find_scheme
from zoo_core.imaging import Volume, read_scan, read_volume
from zoo_core.interfaces import Item
from zoo_plugins.knee.layouts.arrays import below, check_overlay, series_at

CREDIT = (
    "OAI-ZIB (Ambellan, Tack, Ehlke and Zachow, 2019), labelled at the Zuse Institute Berlin on OAI images."
)
_SUFFIX = ".segmentation_masks.mhd"


def recognised(item: Item) -> Item | None:
    is_ours = item.labels.name.lower().endswith(_SUFFIX)
    return replace(item, scheme=find_scheme("oai-zib"), reader=_read) if is_ours else None


def find(folder: Path) -> list[Item]:
    masks = below(folder, f"*{_SUFFIX}", 3)
    if not masks:
        return []
    tables = below(folder, "oai_mri_paths.txt", 3)
    if not tables:
        raise InputError(f"{folder} holds OAI-ZIB masks, but not the doc/oai_mri_paths.txt that pairs them")
    lines = (line.partition(":") for line in tables[0].read_text("utf-8-sig", "replace").splitlines())
    series = {person.strip(): path.strip() for person, _, path in lines}
    roots = [folder, *(path for path in below(folder, "*", 1) if path.is_dir())]

    def item(mask: Path) -> Item:
        person = mask.name.removesuffix(_SUFFIX)
        places = (root / series[person] for root in roots) if series.get(person) else ()
        image = next((found for place in places if (found := series_at(place))), None)
        missing = f"its DICOM folder {series.get(person, '(not listed)')} is not in {folder}; link it there"
        problem = None if image else missing
        return Item(person, mask, image or mask, person, None, find_scheme("oai-zib"), _read, problem)

    return [item(mask) for mask in masks]


def _read(item: Item) -> tuple[Volume, Volume]:
    """Read a mask on its image's grid.

    The mask's header holds an identity transform that means nothing; its axes run left, posterior and
    superior.
    """
    assert item.image
    image = read_scan(item.image).volume.canonical()
    labels = read_volume(item.labels).voxels[::-1, ::-1]
    if labels.shape != image.voxels.shape:
        sizes = ("×".join(map(str, part.shape)) for part in (labels, image.voxels))
        raise InputError("its mask is {}, but its DICOM series {}".format(*sizes))
    check_overlay(image.voxels, labels)
    return image, Volume(labels, image.affine)
