"""A case's self-contained HTML page."""

import base64
from html import escape

from zoo_core.output.record import Result

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
img { max-width: 100% }
table { border-collapse: collapse }
td, th { padding: .3em 1.5em .3em 0; text-align: left; border-bottom: 1px solid #ccd }
"""


def _readable(value: float | str | None) -> str:
    return "-" if value is None else value if isinstance(value, str) else f"{value:.1f}"


def measurement_table(result: Result) -> list[list[str]]:
    """A header, then a row for each region. A column of reasons is left out if there are none."""
    regions = result.measurements
    keys = (key for figures in regions.values() for key, value in figures.items() if value or key != "reason")
    columns = list(dict.fromkeys(keys))
    rows = [
        [region, *(_readable(figures.get(key)) for key in columns)] for region, figures in regions.items()
    ]
    return [["region", *columns], *rows]


def report_page(result: Result, png: bytes) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    header, *body = measurement_table(result)
    rows = [row("th", header), *(row("td", cells) for cells in body)]
    verdict = result.status + (f": {result.reason}" if result.reason else "")
    picture = base64.b64encode(png).decode()
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f"<title>{escape(result.case)}</title><style>{_STYLE}</style>",
        f"<h1>{escape(result.case)}</h1><p>Status: <strong>{escape(verdict)}</strong></p>",
        *(f"<p>{escape(note)}</p>" for note in result.notes),
        f'<img alt="Three planes with outlines" src="data:image/png;base64,{picture}">',
        f"<table>{''.join(rows)}</table>",
        f"<p><small>Model-labelled by {escape(result.provenance['pipeline'])}. ",
        "For research only; not a medical device.</small></p></html>",
    ]
    return "\n".join(lines) + "\n"
