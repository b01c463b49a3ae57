"""`cohort.csv`: one row for each real case in an output folder, made from their `result.json` files."""

from pathlib import Path
from typing import Any

from zoo_core.errors import UsageError, ZooError
from zoo_core.output.record import RESULT, Result, read_result
from zoo_core.tables import write_table

COHORT = "cohort.csv"
_FIRST_COLUMNS = ("case", "input", "status", "reason", "side")


def _row(result: Result) -> dict[str, Any]:
    row = result.model_dump(include=set(_FIRST_COLUMNS))
    row["pipeline"] = result.provenance.get("pipeline")
    for region, figures in result.measurements.items():
        row |= {f"{region}_{key}": value for key, value in figures.items()}
    for key, value in result.acquisition.items():
        row[key] = "x".join(f"{part:g}" for part in value) if isinstance(value, list) else value
    return row


def _result_in(folder: Path) -> Result:
    try:
        return read_result(folder)
    except ZooError as error:
        return Result(case=folder.name, input="", status="failed", reason=str(error))


def write_cohort(output: Path) -> None:
    results = (_result_in(path.parent) for path in sorted(output.glob(f"[!.]*/{RESULT}")))
    rows = [_row(result) for result in results if result.input is not None]
    columns = list(dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)]))
    write_table(output / COHORT, columns, rows)


def check_cohort(output: Path) -> None:
    """Refuse to start where a table of the same name is not ours to replace."""
    if (output / COHORT).exists():
        with (output / COHORT).open("rb") as file:
            if not file.readline().startswith(",".join(_FIRST_COLUMNS).encode()):
                raise UsageError(
                    f"{output / COHORT} is not a table that zoo wrote; move it, or choose another --output"
                )
