"""`cohort.csv` and `cohort.html`: a row for each real case in an output folder, from their records."""

from __future__ import annotations

import itertools
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo_core.base.errors import UsageError, WrongType, ZooError
from zoo_core.base.files import PathLike, sha256, writing_to
from zoo_core.base.progress import log
from zoo_core.base.tables import write_table
from zoo_core.results.cohort_page import OPENING, CohortPage, table_digest_in, weights_of
from zoo_core.results.record import RESULT, Result, standing_result

if TYPE_CHECKING:
    import pandas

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
    "image_kind",
    "weights",
)


def figures_of(result: Result) -> dict[str, Any]:
    return {
        f"{region}_{key}": v for region, figures in result.measurements.items() for key, v in figures.items()
    }


def _row(result: Result, figures: dict[str, Any]) -> dict[str, Any]:
    row = {key: getattr(result, key) for key in (*_FIRST_COLUMNS, "side_source", "stated_side")}
    row |= {"doubts": "; ".join(result.doubts), "pipeline": result.provenance.get("pipeline")}
    row["weights"] = weights_of(result)
    row["corrected"] = "yes" if result.corrected_sha256 else "no"
    for key, value in result.acquisition.items():
        row["image_kind" if key == "image" else key] = (
            "x".join(f"{part:g}" for part in value) if isinstance(value, list) else value
        )
    return row | figures


def to_pandas(results: PathLike | Result | Iterable[Result | Mapping[str, Any]]) -> pandas.DataFrame:
    """Make a pandas table of results.

    Args:
        results: An output folder of `run`; one result or several, from `run` or `measure`; or the rows of
            `change`.

    Returns:
        A table with one row for each result, and the columns of `cohort.csv`. Rows of `change` keep their own
            columns.

    Raises:
        UsageError: If a path is no folder.
        WrongType: If an element is neither a result nor a row.

    Examples:
        >>> from zoo_core import Result, to_pandas
        >>> result = Result(case="a", input="a.nii", status="ok", measurements={"blob": {"volume_mm3": 512}})
        >>> to_pandas([result])[["case", "status", "blob_volume_mm3"]]
          case status  blob_volume_mm3
        0    a     ok            512.0
    """
    import pandas

    if isinstance(results, str | os.PathLike):
        if not Path(results).is_dir():
            raise UsageError(f"{results} is no output folder of zoo run")
        results = results_in(Path(results))
    rows = []
    for result in [results] if isinstance(results, Result) else results:
        if isinstance(result, Result):
            ours = _row(result, figures_of(result))
            rows.append(ours | {carried_heading(name, ours): cell for name, cell in result.columns.items()})
        elif isinstance(result, Mapping):
            rows.append(dict(result))
        else:
            raise WrongType("to_pandas takes results of run or measure, rows of change, or an output folder")
    return pandas.DataFrame(rows)


def carried_heading(manifest_column: str, ours: Collection[str]) -> str:
    return f"manifest_{manifest_column}" if manifest_column.lower() in ours else manifest_column


def results_in(output: Path) -> Iterator[Result]:
    """Yield the result of every case but the synthetic example, in the order of their names."""
    for name in sorted(os.listdir(output)):
        if not name.startswith(".") and (output / name / RESULT).exists():
            try:
                result = standing_result(output / name)
            except ZooError as error:
                result = Result(case=name, input="", status="failed", reason=str(error))
            if result.input is not None:
                yield result.model_copy(update={"case": name})


def write_cohort(output: Path) -> None:
    """Write the cohort's table and page.

    The rows wait in a temporary file until all columns are known, so that memory does not grow with them.
    """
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
        headings = {column: carried_heading(column, ours) for column in carried}
        spool.seek(0)
        rows = (row | {headings[k]: v for k, v in columns.items()} for row, columns in map(json.loads, spool))
        _keep_if_edited(output)
        write_table(output / COHORT, [*_FIRST_COLUMNS, *headings.values(), *_FACTS, *measured], rows)
        page.write(output / PAGE, sha256(output / COHORT))
    if page.mixture:
        log.warning("%s: %s", output / COHORT, page.mixture)


def _keep_if_edited(output: Path) -> None:
    """Set the table aside, unless it is the one that the cohort's page was written with."""
    table = output / COHORT
    if table.exists() and sha256(table) != table_digest_in(output / PAGE):
        names = (table.with_stem(f"{table.stem}-edited-{number}") for number in itertools.count(1))
        kept = table.rename(next(name for name in names if not os.path.lexists(name)))
        log.warning("%s may hold edits of yours, so it was kept as %s", table, kept.name)


def check_cohort(output: Path) -> None:
    """Refuse to start where a file of the same name is not ours to replace."""
    is_ours = {}
    for name, opening in ((PAGE, OPENING), (COHORT, ",".join(_FIRST_COLUMNS))):
        if (output / name).exists():
            with (output / name).open("rb") as file:
                is_ours[name] = file.read(len(opening)) == opening.encode()
    # Beside zoo's page, a table in another form is zoo's after an edit, and will be kept.
    if not is_ours.get(PAGE) and (others := [name for name in is_ours if not is_ours[name]]):
        raise UsageError(
            f"{output / others[0]} is not one that zoo wrote; move it, or choose another --output"
        )
