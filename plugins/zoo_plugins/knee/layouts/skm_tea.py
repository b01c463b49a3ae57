"""SKM-TEA: `image_files/*.h5`, with the geometry, people and splits in `annotations/<version>/*.json`."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from zoo_core import InputError, find_scheme, one_line
from zoo_core.imaging import Volume
from zoo_core.interfaces import Item
from zoo_plugins.knee.layouts.arrays import affine_towards, from_one_hot, read_hdf5

CREDIT = "SKM-TEA, the Stanford Knee MRI Multi-Task Evaluation data set (Desai et al., 2021)."


def find(folder: Path) -> list[Item]:
    if not any(folder.glob("image_files/*.h5")):
        return []
    versions = {path.parent for path in folder.glob("annotations/**/train.json")}
    if not versions:
        raise InputError(f"{folder} has no annotations/<version>/train.json, which holds SKM-TEA's geometry")
    newest = max(versions, key=lambda path: [int(number) for number in re.findall(r"\d+", path.name)])
    tables = (newest / f"{split}.json" for split in ("train", "val", "test"))
    return [item for table in tables if table.exists() for item in _listed(table, folder / "image_files")]


def _listed(table: Path, images: Path) -> list[Item]:
    try:
        items = []
        for entry in json.loads(table.read_bytes())["images"]:
            path, person = images / entry["file_name"], str(entry["subject_id"])
            # "SI" is from superior to inferior.
            affine = affine_towards([code[1] for code in entry["orientation"]], entry["voxel_spacing"])
            reader = partial(_read, affine=affine.tolist())
            items.append(Item(path.stem, path, path, person, table.stem, find_scheme("skm-tea"), reader))
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise InputError(f"{table} is no annotation file of SKM-TEA ({one_line(error)})") from None
    return items


def _read(item: Item, affine: Sequence[Sequence[float]]) -> tuple[Volume, Volume]:
    first, second, channels = read_hdf5(item.labels, "echo1", "echo2", "seg")
    if first.shape != second.shape:
        raise InputError("its two echoes differ in size")
    image = np.hypot(first.astype(np.float32), second.astype(np.float32))
    return Volume(image, np.array(affine)), Volume(from_one_hot(channels), np.array(affine))
