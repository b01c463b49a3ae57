"""Measurements as rows of text, for the terminal and the report."""

from collections.abc import Iterable
from typing import NamedTuple

from zoo_core.interfaces.values import Quantity
from zoo_core.results.record import Result


class FigureTable(NamedTuple):
    keys: list[str]
    """The keys of the measurements, one for each column after the region's name."""
    rows: list[list[str]]


def _readable(value: float | str | None, quantity: Quantity | None) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return "-"
    return f"{value:.{quantity.decimals}f}" if quantity else f"{value:g}"


def figure_table(result: Result, regions: Iterable[str]) -> FigureTable:
    """A row for each region. Columns that are empty throughout are left out."""
    chosen = {region: result.measurements[region] for region in regions}
    keys = dict.fromkeys(key for figures in chosen.values() for key in figures)
    used = [key for key in keys if any(figures.get(key) is not None for figures in chosen.values())]
    rows = []
    for region, figures in chosen.items():
        figures = figures | {"reason": figures.get("reason") or ""}
        rows.append([region, *(_readable(figures.get(key), result.quantities.get(key)) for key in used)])
    return FigureTable(used, rows)


def main_regions(result: Result) -> list[str]:
    """List the regions that the analysis has declared as the main ones, or else all."""
    return [name for name in result.measurements if name in result.main_regions or not result.main_regions]
