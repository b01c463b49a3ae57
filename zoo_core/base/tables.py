"""Tables: reading them as spreadsheets save them, and writing them so that text stays text."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from zoo_core.base.errors import InputError
from zoo_core.base.files import atomic, printable
from zoo_core.base.sheets import Sheet, read_sheets

Columns = Mapping[str, Sequence[str]]
"""Each column that a reader knows, with the other headings that it may have."""


@dataclass(frozen=True)
class Row:
    where: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    """The cells by column. A known column has its standard name, any other its heading as written."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[Row]:
    """The rows under the first line that has the `required` headings.

    That line decides the separator of a text, and the sheet of a workbook.
    """
    columns = {**required, **(optional or {})}
    known = {_plain(heading): name for name, others in columns.items() for heading in (name, *others)}
    candidates: list[tuple[list[str], Sheet, int]] = []
    for sheet in read_sheets(path):
        for position, line in enumerate(sheet.lines):
            header = [known.get(_plain(cell), cell) for cell in line.cells]
            if set(required) <= set(header):
                candidates.append((header, sheet, position))
                break
    if not candidates:
        raise InputError(f"{path} needs a header with the columns {', '.join(required)}")
    if len(names := [repr(sheet.name) for _, sheet, _ in candidates if sheet.name]) > 1:
        raise InputError(f"{path}: the sheets {' and '.join(names)} each hold such a table; keep one")
    header, sheet, position = max(candidates, key=lambda candidate: len(candidate[0]))
    if sheet.problem:
        raise InputError(f"{path}, {sheet.problem}")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: two columns of its header stand for {twice[0]!r}; rename one")
    headings, *body = sheet.lines[position:]
    return [
        _row(f"{path}, line {number}", header, cells)
        for number, cells in body
        if any(cells) and cells != headings.cells
    ]


def _plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))


def cell_named(cells: Mapping[str, str], name: str, others: Sequence[str]) -> str:
    """Look up a cell by any of its column's names, in a row whose headings are as the user wrote them."""
    by_heading = {_plain(heading): cell for heading, cell in cells.items()}
    return next((by_heading[key] for key in map(_plain, (name, *others)) if key in by_heading), "")


def is_heading_of(heading: str, columns: Columns) -> bool:
    return any(_plain(heading) in map(_plain, (name, *others)) for name, others in columns.items())


def _row(where: str, header: Sequence[str], cells: Sequence[str]) -> Row:
    if any(cells[len(header) :]):
        raise InputError(f"{where} has more cells than the header; put quotes around text with a separator")
    return Row(where, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def path_in(table: Path, cell: str) -> Path:
    """Resolve a path in a cell. It is relative to the table's folder, and may have Windows' backslashes."""
    as_typed, with_slashes = (table.parent / os.path.expanduser(c) for c in (cell, cell.replace("\\", "/")))
    return as_typed if os.path.exists(as_typed) else with_slashes


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    if not isinstance(value, str) or not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    is_number = value[0] in "+-" and value[1:].replace(".", "", 1).isdecimal()
    return value if is_number else f"'{value}"


def print_rows(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    table = csv.writer(file)
    table.writerow(map(_as_text, columns))
    table.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def has_header(path: Path, columns: Sequence[str]) -> bool:
    """Whether a file begins as `write_table` would begin it."""
    print_rows(header := io.StringIO(), columns, ())
    expected = printable(header.getvalue()).encode()
    with path.open("rb") as file:
        return file.read(len(expected)) == expected


def write_table(target: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with (
        atomic(target) as path,
        path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        print_rows(file, columns, rows)


def write_rows(target: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a table with a column for every key that any row has."""
    write_table(target, list(dict.fromkeys(key for row in rows for key in row)), rows)
