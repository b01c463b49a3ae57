"""The cells of a table's file, as text: from delimited text, or from an Excel workbook."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from zoo_core.base.errors import InputError, one_line
from zoo_core.base.limits import check_unpacked_size

_WORKBOOK = ".xlsx"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", _WORKBOOK)
MAX_TABLE_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf-8", "windows-1252"]  # for a file without a byte-order mark
_END = "\x1a"  # put after the text; a quote that is never closed takes it into its cell
_OPEN_QUOTE = 'a quote (") opens a cell and is not closed, so the cell swallows the rows below'


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """One way to read a file: a sheet of a workbook, or the text with one separator."""

    name: str
    """The sheet's name; empty for text."""
    lines: list[Line]
    problem: str | None = None
    """What is wrong with the file, if this is the right way to read it."""


def read_sheets(path: Path) -> list[Sheet]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes for a table")
    if path.suffix.lower() == _WORKBOOK:
        return _of_workbook(path)
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).unicode_markup or ""
    return [_of_text(text, separator) for separator in _SEPARATORS]


def _of_text(text: str, separator: str) -> Sheet:
    reader = csv.reader(
        io.StringIO(f"{text}\n{_END}", newline=""), delimiter=separator, skipinitialspace=True
    )
    lines: list[Line] = []
    number, widest = 1, 0
    try:
        for cells in reader:
            if cells != [_END]:
                lines.append(Line(number, [cell.strip() for cell in cells]))
                if any(_holds_rows(cell, separator, widest) for cell in cells):
                    return Sheet("", lines, f"line {number}: {_OPEN_QUOTE}")
                widest = max(widest, len(cells))
            number = reader.line_num + 1
    except csv.Error:  # a cell is longer than any that was meant
        return Sheet("", lines, f"line {number}: {_OPEN_QUOTE}")
    return Sheet("", lines)


def _holds_rows(cell: str, separator: str, columns: int) -> bool:
    """Tell rows that a stray quote has swallowed from a remark or a heading of several lines."""
    later = cell.splitlines()[1:] if columns else []
    return cell.endswith(_END) or any(line.count(separator) >= columns - 1 for line in later)


def _of_workbook(path: Path) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(unpacked, path.stat().st_size, MAX_TABLE_BYTES)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it drops
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [Sheet(sheet.title, list(_lines_of(sheet))) for sheet in workbook.worksheets]
    except Exception as error:  # a damaged workbook fails in its archive, its XML or its cells
        raise InputError(f"{path} cannot be read as an Excel workbook ({one_line(error)})") from error


def _lines_of(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state too few rows
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        yield Line(number, [_as_shown(cell.value, cell.number_format or "") for cell in cells])


def _as_shown(value: object, number_format: str) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int) and set(number_format) == {"0"}:  # an id with leading zeros
        return f"{value:0{len(number_format)}}"
    return "" if value is None else str(value).strip()
