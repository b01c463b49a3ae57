"""The layouts that any organ's data may have: a CSV manifest, a folder of label maps, and `split.csv`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.tables import Row, path_in, read_table
from zoo_core.datasets.items import label_map
from zoo_core.imaging.formats import stem
from zoo_core.interfaces.items import Item
from zoo_core.registry.schemes import find_scheme

SUBJECT = {"subject": ("person", "patient", "participant", "subject id", "patient id", "participant id")}
_PAIR = {"image": ("images", "scan"), "labels": ("label", "mask", "seg", "segmentation")}
_SPLIT = {"file": ("case",), **SUBJECT, "split": ()}


def named(folder: Path, name: str, pattern: str = "*") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if path.name.lower() == name)


def read_manifest(table: Path) -> list[Item]:
    def item(row: Row) -> Item:
        image, labels = (path_in(table, row[column]) for column in _PAIR)
        needed = [*_PAIR, *(["subject"] if "subject" in columns else [])]
        problem = next((f"the column {column} is empty" for column in needed if not row[column]), None)
        scheme = None
        try:
            scheme = find_scheme(row["scheme"]) if row["scheme"] else None
        except UsageError as error:
            problem = str(error)
        name = (row["image"] and _name(table, image)) or row.where
        problem = problem and f"{row.where}: {problem}"
        return Item(name, labels, image, row["subject"] or None, row["split"] or None, scheme, None, problem)

    rows = read_table(table, _PAIR, {**SUBJECT, "split": (), "scheme": ()})
    columns = {column for row in rows for column in row.cells}
    return [item(row) for row in rows]


def _name(table: Path, image: Path) -> str:
    """With its folders, since they often hold the person, and every file may be `image.nii.gz`."""
    inside = image.relative_to(table.parent) if image.is_relative_to(table.parent) else image
    return (inside.parent / (stem(image) or image.name)).as_posix()


def label_maps(folder: Path) -> list[Item]:
    """Those that the `split.csv` in or just below `folder` lists. Without one, all in `folder`."""
    tables = named(folder, "split.csv") or named(folder, "split.csv", "*/*")
    if len(tables) > 1:
        raise InputError(f"{folder} holds several split.csv files; name the folder of one")
    if not tables:
        return [label_map(path) for path in sorted(folder.iterdir()) if stem(path) and path.name[0] != "."]
    return [
        _as_listed(label_map(path_in(tables[0], row["file"])), row) for row in read_table(tables[0], _SPLIT)
    ]


def _as_listed(item: Item, row: Row) -> Item:
    empty = next((f"{row.where}: the column {column} is empty" for column in _SPLIT if not row[column]), None)
    return replace(item, person=row["subject"], split=row["split"], problem=item.problem or empty)


def with_split_table(items: Sequence[Item], folder: Path) -> list[Item]:
    """If `folder` has a `split.csv`, it says which cases are used, whom they show, and in which split."""
    tables = named(folder, "split.csv")
    if not tables:
        return list(items)
    by_name = {key: item for item in items for key in (item.name, stem(item.image or item.labels))}
    listed = []
    for row in read_table(tables[0], _SPLIT):
        path = path_in(tables[0], row["file"])
        unknown = Item(row["file"], path, path, problem=f"{row.where}: the data set has no such case")
        listed.append(_as_listed(by_name.get(stem(path) or row["file"], unknown), row))
    return listed
