"""`cohort.csv` and `cohort.html`: a row for each real case in an output folder, from their records."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo_core.errors import UsageError, ZooError
from zoo_core.files import writing_to
from zoo_core.output.cohort_page import OPENING, CohortPage
from zoo_core.output.record import RESULT, Result, standing_result
from zoo_core.tables import write_table

COHORT = "cohort.csv"
PAGE = "cohort.html"
_FIRST_COLUMNS = ("case", "input", "status", "reason", "side")
_FACTS = (
    "side_source",
    "stated_side",
    "doubts",
    "corrected",
    "pipeline",
    "plane",
    "spacing_mm",
    "echo_time_ms",
    "echo",
    "echoes",
)


def figures_of(result: Result) -> dict[str, Any]:
    return {
        f"{region}_{key}": v for region, figures in result.measurements.items() for key, v in figures.items()
    }


def _row(result: Result, figures: dict[str, Any]) -> dict[str, Any]:
    row = {key: getattr(result, key) for key in (*_FIRST_COLUMNS, "side_source", "stated_side")}
    row |= {"doubts": "; ".join(result.doubts), "pipeline": result.provenance.get("pipeline")}
    row["corrected"] = "yes" if result.corrected_sha256 else "no"
    for key, value in result.acquisition.items():
        row[key] = "x".join(f"{part:g}" for part in value) if isinstance(value, list) else value
    return row | figures


def results_in(output: Path) -> Iterator[Result]:
    """Of every real case, in the order of their names."""
    for name in sorted(os.listdir(output)):
        if not name.startswith(".") and (output / name / RESULT).exists():
            try:
                result = standing_result(output / name)
            except ZooError as error:
                result = Result(case=name, input="", status="failed", reason=str(error))
            if result.input is not None:
                yield result.model_copy(update={"case": name})


def write_cohort(output: Path) -> None:
    """The rows wait in a file until all columns are known, so that memory does not grow with them."""
    carried: dict[str, Any] = {}
    measured: dict[str, Any] = {}
    page = CohortPage()
    with writing_to(output), tempfile.TemporaryFile("w+", encoding="ascii", dir=output) as spool:
        for result in results_in(output):
            figures = figures_of(result)
            carried |= result.columns
            measured |= figures
            print(json.dumps([_row(result, figures), result.columns]), file=spool)
            page.add(result)
        ours = {*_FIRST_COLUMNS, *_FACTS, *measured}
        headings = {column: f"manifest_{column}" if column.lower() in ours else column for column in carried}
        spool.seek(0)
        rows = (row | {headings[k]: v for k, v in columns.items()} for row, columns in map(json.loads, spool))
        write_table(output / COHORT, [*_FIRST_COLUMNS, *headings.values(), *_FACTS, *measured], rows)
        page.write(output / PAGE)


def check_cohort(output: Path) -> None:
    """Refuse to start where a file of the same name is not ours to replace."""
    for name, opening in ((COHORT, ",".join(_FIRST_COLUMNS)), (PAGE, OPENING)):
        if (output / name).exists():
            with (output / name).open("rb") as file:
                if file.read(len(opening)) != opening.encode():
                    raise UsageError(
                        f"{output / name} is not one that zoo wrote; move it, or choose another --output"
                    )
