"""Measurements as rows of text, for the terminal and the report."""

from collections.abc import Iterable, Mapping

from zoo_core.values import Figures


def _readable(key: str, value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or ("" if key == "reason" else "-")
    return f"{value:.2f}" if key.endswith("_mm") else f"{value:.1f}"


def figure_table(
    measurements: Mapping[str, Figures], regions: Iterable[str], headings: Mapping[str, str] | None = None
) -> list[list[str]]:
    """A header, then a row for each region. Columns that are empty throughout are left out."""
    chosen = {region: measurements[region] for region in regions}
    keys = dict.fromkeys(key for figures in chosen.values() for key in figures)
    columns = [key for key in keys if any(figures.get(key) is not None for figures in chosen.values())]
    rows = [
        [region, *(_readable(key, figures.get(key)) for key in columns)] for region, figures in chosen.items()
    ]
    return [["region", *((headings or {}).get(key, key) for key in columns)], *rows]


def main_regions(measurements: Mapping[str, Figures]) -> list[str]:
    """Without the subregions, whose names continue that of another region."""
    return [name for name in measurements if name.rpartition("_")[0] not in measurements]
