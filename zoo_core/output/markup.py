"""The pieces of HTML that the pages share. Text is escaped here, and nowhere else."""

from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from importlib import resources

DOCTYPE = '<!doctype html><html lang="en"><meta charset="utf-8">'
_OFFLINE = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class Markup(str):
    """HTML that needs no escaping."""


@cache
def asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("assets", name).read_text("utf-8"))


def tag(name: str, *content: str, **attributes: str) -> Markup:
    inside = "".join(part if isinstance(part, Markup) else escape(part) for part in content)
    listed = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{listed}>{inside}</{name}>")


def head(title: str) -> str:
    """The browser is told to fetch nothing."""
    return (
        f'<meta http-equiv="Content-Security-Policy" content="{_OFFLINE}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}{tag('style', asset('page.css'))}"
    )


def row(cells: Iterable[str], kind: str = "td") -> Markup:
    return tag("tr", *(tag(kind, cell) for cell in cells))


def table(rows: Sequence[Sequence[str]]) -> Markup:
    return tag("table", row(rows[0], "th"), *map(row, rows[1:]))
