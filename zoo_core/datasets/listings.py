"""The layouts that any organ's data may have: a CSV manifest, a folder of label maps, and `split.csv`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.tables import Row, path_in, read_table
from zoo_core.datasets.items import label_map
from zoo_core.datasets.splits import split_named
from zoo_core.imaging.formats import stem
from zoo_core.interfaces.items import Item
from zoo_core.registry.schemes import find_scheme

SUBJECT = {"subject": ("person", "patient", "participant", "subject id", "patient id", "participant id")}
_PAIR = {"image": ("images", "scan"), "labels": ("label", "mask", "seg", "segmentation")}
_SPLIT_HEADINGS = ("set", "subset", "partition")
_WHO = {"file": ("case",), **SUBJECT}


def named(folder: Path, name: str, pattern: str = "*") -> list[Path]:
    """Find the files with a given name, in any letter case.

    Args:
        folder: Where to look.
        name: The name, in small letters.
        pattern: A glob pattern for the paths to consider, such as `*/*` for one folder down.

    Returns:
        The matching paths, sorted.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import named
        >>> [path.as_posix() for path in named(Path("data"), "manifest.csv")]
        ['data/manifest.csv']
    """
    return sorted(path for path in folder.glob(pattern) if path.name.lower() == name)


def read_manifest(table: Path) -> list[Item]:
    """List the cases of a CSV manifest of images and their labels.

    The table needs the columns `image` and `labels`, and may have `subject`, `split` and `scheme`. Other
    usual headings, such as `mask` or `patient`, are understood too.

    Args:
        table: The CSV file. Relative paths in it start from its folder.

    Returns:
        One item for each row. What is wrong with a row is in its item's `problem`.

    Raises:
        InputError: If the table cannot be parsed, or lacks a needed column.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import read_manifest
        >>> first = read_manifest(Path("data/manifest.csv"))[0]
        >>> first.name, first.person, first.split
        ('images/case1', 'person1', 'train')
    """

    def item(row: Row) -> Item:
        image, labels = (path_in(table, row[column]) for column in _PAIR)
        needed = [*_PAIR, "subject"] if "subject" in columns else list(_PAIR)
        problem = next((f"the column {column} is empty" for column in needed if not row[column]), None)
        scheme = None
        try:
            scheme = find_scheme(row["scheme"]) if row["scheme"] else None
        except UsageError as error:
            problem = str(error)
        name = (row["image"] and _name(table, image)) or row.where
        problem = problem and f"{row.where}: {problem}"
        return Item(name, labels, image, row["subject"] or None, row["split"] or None, scheme, None, problem)

    rows = _with_split_column(read_table(table, _PAIR, {**SUBJECT, "split": (), "scheme": ()}))
    columns = {column for row in rows for column in row.cells}
    return [item(row) for row in rows]


def _with_split_column(rows: list[Row]) -> list[Row]:
    """Find the split under another heading, by that heading or by its cells."""
    if any("split" in row.cells for row in rows):
        return rows
    headings = {
        heading
        for row in rows
        for heading, cell in row.cells.items()
        if heading.lower() in _SPLIT_HEADINGS or (heading not in _PAIR and split_named(cell) == "train")
    }
    if len(headings) > 1:
        names = " and ".join(map(repr, sorted(headings)))
        raise InputError(f"{rows[0].where}: both {names} may be the split; head the right one 'split'")
    heading = next(iter(headings), "split")
    return [replace(row, cells=row.cells | {"split": row[heading]}) for row in rows]


def _split_tables(folder: Path, pattern: str = "*") -> list[Path]:
    tables = [table for name in ("split.csv", "split.xlsx") for table in named(folder, name, pattern)]
    if len(tables) > 1:
        raise InputError(
            f"{folder} holds several split.csv or split.xlsx files; keep one, or name its folder"
        )
    return tables


def _split_rows(table: Path) -> list[Row]:
    return _with_split_column(read_table(table, _WHO, {"split": ()}))


def _name(table: Path, image: Path) -> str:
    """Name a case with its folders, since those often name the person, and every file may have one name."""
    inside = image.relative_to(table.parent) if image.is_relative_to(table.parent) else image
    return (inside.parent / (stem(image) or image.name)).as_posix()


def label_maps(folder: Path) -> list[Item]:
    """List the label maps of a folder that has no images.

    Args:
        folder: The folder. A `split.csv` in it or one folder down, with the columns `file`, `subject` and
            `split`, says which maps are used.

    Returns:
        One item for each row of `split.csv` or, without that table, for each volume file in `folder`.

    Raises:
        InputError: If there are several such tables.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import label_maps
        >>> [item.name for item in label_maps(Path("data/labels"))]
        ['case1', 'case2', 'case3', 'case4']
    """
    tables = _split_tables(folder) or _split_tables(folder, "*/*")
    if not tables:
        return [label_map(path) for path in sorted(folder.iterdir()) if stem(path) and path.name[0] != "."]
    return [_as_listed(label_map(path_in(tables[0], row["file"])), row) for row in _split_rows(tables[0])]


def _as_listed(item: Item, row: Row) -> Item:
    missing = (column for column in (*_WHO, "split") if not row[column])
    empty = next((f"{row.where}: the column {column} is empty" for column in missing), None)
    return replace(item, person=row["subject"], split=row["split"], problem=item.problem or empty)


def with_split_table(items: Sequence[Item], folder: Path) -> list[Item]:
    """Apply a folder's `split.csv`, which says which cases are used, whom they show, and their splits.

    Args:
        items: The cases that were found in the folder.
        folder: The folder that may hold a `split.csv` with the columns `file`, `subject` and `split`.

    Returns:
        One item for each row of the table; a row that names no known case has a `problem`. Without a table,
            the items as they are.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import label_maps, with_split_table
        >>> with open("data/split.csv", "w") as table:
        ...     print("file,subject,split", file=table)
        ...     print("case2,person7,test", file=table)
        >>> items = with_split_table(label_maps(Path("data/labels")), Path("data"))
        >>> [(item.name, item.person, item.split) for item in items]
        [('case2', 'person7', 'test')]
    """
    tables = _split_tables(folder)
    if not tables:
        return list(items)
    by_name = {key: item for item in items for key in (item.name, stem(item.image or item.labels))}
    listed = []
    for row in _split_rows(tables[0]):
        path = path_in(tables[0], row["file"])
        unknown = Item(row["file"], path, path, problem=f"{row.where}: the data set has no such case")
        listed.append(_as_listed(by_name.get(stem(path) or row["file"], unknown), row))
    return listed
