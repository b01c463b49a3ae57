"""A folder of label maps, and the `split.csv` that says which of them may be trained on."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from zoo_core.errors import InputError
from zoo_core.files import atomic, sha256
from zoo_core.imaging.nifti import nifti_stem, read_nifti
from zoo_core.imaging.resample import resample
from zoo_core.imaging.volume import Volume
from zoo_plugins.knee.rendering.anatomy import FIELD_SPACING_MM, Anatomy, distance_field
from zoo_plugins.knee.tissues import BONES, CARTILAGES, SCHEMES

COLUMNS = ("file", "subject", "split")
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class LabelMap:
    path: Path
    person: str


def find_label_maps(folder: Path, split: str) -> list[LabelMap]:
    """One split of the `split.csv` in or just below `folder`. Without that file, all maps are `train`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    tables = _split_tables(folder, "*") or _split_tables(folder, "*/*")
    if len(tables) > 1:
        raise InputError(f"{folder} holds several split.csv files; name the folder of one")
    if tables:
        found = _read_split(tables[0])[split]
    else:
        paths = sorted(folder.iterdir()) if split == "train" else []
        found = [LabelMap(path, stem) for path in paths if (stem := nifti_stem(path))]
    if not found:
        raise InputError(f"{folder} holds no NIfTI label maps in the {split} split")
    return found


def _split_tables(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob(pattern) if path.name.lower() == "split.csv"]


def _rows(table: Path) -> list[tuple[int, dict[str, str]]]:
    """The rows under the header, with their line numbers. The header's line decides the separator."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"{table} is not UTF-8 text; save it as CSV UTF-8") from None
    for separator in ",;\t":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        for position, (_, cells) in enumerate(rows):
            header = [cell.lower() for cell in cells]
            if set(COLUMNS) <= set(header):
                below = (row for row in rows[position + 1 :] if any(row[1]) and row[1] != cells)
                return [(line, dict(zip(header, row, strict=False))) for line, row in below]
    raise InputError(f"{table} needs a header with the columns {', '.join(COLUMNS)}")


def _read_split(table: Path) -> dict[str, list[LabelMap]]:
    splits: dict[str, list[LabelMap]] = {split: [] for split in SPLITS}
    split_of: dict[object, str] = {}
    for line, row in _rows(table):
        file, person, split = (row.get(column, "") for column in COLUMNS)
        where, split, path = f"{table}, line {line}", split.lower(), table.parent / file
        if split not in SPLITS:
            raise InputError(f"{where}: the split is {split!r}; choose from: {', '.join(SPLITS)}")
        if not person or not path.is_file():
            raise InputError(f"{where}: " + (f"no file is named {file!r}" if person else "no subject"))
        for key in (person, path):
            if split_of.setdefault(key, split) != split:
                raise InputError(f"{where}: {key} is in both {split_of[key]} and {split}")
        splits[split].append(LabelMap(path, person))
    return splits


def load_anatomies(maps: Sequence[LabelMap], scheme: str, cache: Path) -> list[Anatomy]:
    """Each map's distance fields, made once and then mapped into memory from `cache`."""
    anatomies = []
    for item in tqdm(maps, desc="reading label maps", unit="map", delay=2, mininterval=1):
        file = cache / f"{sha256(item.path)}-{scheme}.npy"
        try:
            if not file.exists():
                with atomic(file) as path:
                    np.save(path, _fields(read_nifti(item.path), scheme))
            anatomies.append(Anatomy(np.load(file, mmap_mode="r"), FIELD_SPACING_MM, item.person))
        except InputError as error:
            raise InputError(f"{item.path}: {error}") from None
    return anatomies


def _fields(labels: Volume, scheme: str) -> np.ndarray:
    labels, values = labels.canonical(), SCHEMES[scheme]
    known = {0, *(value for group in values.values() for value in group)}
    voxels = np.ascontiguousarray(labels.voxels)
    if unknown := sorted(set(np.unique(voxels).tolist()) - known):
        raise InputError(f"it holds the value {unknown[0]}, which the scheme {scheme} lacks")
    grid = labels.grid.respaced([FIELD_SPACING_MM] * 3)
    share = {
        name: resample(torch.from_numpy(sum(voxels == v for v in group)).float(), labels.grid, grid)
        for name, group in values.items()
    }
    for bone, cartilage in zip(BONES, CARTILAGES, strict=True):
        if share[bone].sum() <= share[cartilage].sum():
            raise InputError(f"read as {scheme}, it has no {bone} that is larger than its cartilage")
    bones = [share[bone] for bone in BONES]
    coated = [bone + share[cartilage] for bone, cartilage in zip(bones, CARTILAGES, strict=True)]
    return torch.stack([distance_field(solid) for solid in (*bones, *coated)]).half().numpy()
