"""`zoo change`: each region's change from a person's first visit to the later ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike
from zoo_core.base.tables import cell_named, path_in, read_table
from zoo_core.cohorts.label_files import correction_of, read_case
from zoo_core.cohorts.measuring import (
    analyses_for_case,
    case_folder,
    pipeline_for,
    read_label_map,
    read_structures,
)
from zoo_core.datasets.listings import SUBJECT
from zoo_core.imaging.structures import Structures
from zoo_core.interfaces.values import Findings
from zoo_core.registry.analyses import Analyses
from zoo_core.results.cohort import results_in
from zoo_core.results.record import read_result, standing_result

_WHO_AND_WHEN = {**SUBJECT, "visit": ("timepoint", "time point", "session", "month", "months")}
_LABELS = {"labels": ("label", "file", "path", "mask", "seg", "segmentation", "case")}
_FIRST_VISITS = ("baseline", "bl", "screening", "pre")


@dataclass(frozen=True)
class Visit:
    subject: str
    visit: str
    path: Path


def change(
    visits: PathLike,
    scheme: str | None = None,
    pipeline: PathLike | None = None,
    on_problem: Callable[[str], object] = lambda _: None,
) -> Iterator[dict[str, Any]]:
    """Compute each region's change from a person's first visit to the later ones, like `zoo change`.

    Args:
        visits: An output folder of `run` whose manifest had a subject and a visit; or a CSV table with the
            columns `labels`, `subject` and `visit`, whose rows name label maps or case folders.
        scheme: What the label values mean, as `find_scheme` takes it. zoo's own label maps need none.
        pipeline: The pipeline whose analysis measures. The default is chosen as in `measure`.
        on_problem: A function that is called with one line for each visit that is left out. Without it, such
            visits are left out silently.

    Returns:
        An iterator with one row for each person, side, later visit and region. For each figure a row has the
            keys `<figure>_first`, `<figure>` and `<figure>_change`. The measuring is done as the rows are
            taken.

    Raises:
        InputError: If no subject has two visits, or the visits' names have no clear order.

    Examples:
        >>> from zoo_core import change
        >>> row = next(change("visits.csv", scheme="oai-uq"))
        >>> row["subject"], row["first_visit"], row["visit"], row["volume_mm3_change"]
        ('person1', 'V00', 'V01', 0.0)
    """
    people = defaultdict(list)
    for visit in _listed(Path(visits)):
        people[visit.subject].append(visit)
    ordered = [_in_order(own) for own in people.values() if len({visit.visit for visit in own}) > 1]
    if not ordered:
        raise InputError(f"no subject in {visits} has two visits")
    return (row for own in ordered for row in _rows(own, scheme, pipeline, on_problem))


def _listed(path: Path) -> list[Visit]:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder")
    if path.is_dir():
        cells = [(r.case, r.columns, path / r.case) for r in results_in(path) if r.columns]
    else:
        rows = read_table(path, _LABELS | _WHO_AND_WHEN)
        cells = [(row.where, row.cells, path_in(path, row["labels"])) for row in rows]
    visits = []
    for where, columns, place in cells:
        subject, visit = (cell_named(columns, name, others) for name, others in _WHO_AND_WHEN.items())
        if not subject or not visit:
            raise InputError(
                f"{where} has no {'visit' if subject else 'subject'}; the manifest needs that column"
            )
        visits.append(Visit(subject, visit, place))
    if not visits:
        raise InputError(f"no case in {path} has a subject and a visit; give zoo run a manifest with both")
    return visits


def _in_order(visits: Sequence[Visit]) -> list[Visit]:
    """Sort visits by the numbers in their names.

    The names must follow one pattern, such as 00m and 96m, V00 and V01, or ISO dates.
    """
    later = {visit.visit.lower() for visit in visits} - set(_FIRST_VISITS)
    patterns = {re.sub(r"\d+(\.\d+)?", "0", name) for name in later}
    unclear_dates = any(re.fullmatch(r"\d\d?[./-]\d\d?[./-]\d+", name) for name in later)
    if len(later) > 1 and (len(patterns) > 1 or unclear_dates):
        raise InputError(
            f"the visits {', '.join(sorted(later))} have no clear order; number them, or use ISO dates"
        )

    def place(visit: Visit) -> tuple[bool, list[float]]:
        return visit.visit.lower() in later, [float(n) for n in re.findall(r"\d+(?:\.\d+)?", visit.visit)]

    return sorted(visits, key=place)


def _read_visit(visit: Visit, scheme: str | None, pipeline: PathLike | None) -> tuple[Structures, Analyses]:
    if folder := case_folder(visit.path, scheme):
        result, standing = read_result(folder), standing_result(folder)
        if standing.status != "ok" and not correction_of(folder, result):
            raise InputError(f"its status is {standing.status}: {standing.reason}")
        return read_case(folder, result)[1], analyses_for_case(result, pipeline)
    if not visit.path.is_file():
        raise InputError(f"{visit.path}: no such file")
    labels, meaning = read_label_map(visit.path, scheme, pipeline)
    config = pipeline_for(meaning, pipeline)
    return read_structures(labels, meaning, config), Analyses.of(config)


def _rows(
    visits: Sequence[Visit],
    scheme: str | None,
    pipeline: PathLike | None,
    on_problem: Callable[[str], object],
) -> Iterator[dict[str, Any]]:
    def leave_out(visit: Visit, reason: object) -> None:
        on_problem(f"subject {visit.subject}, visit {visit.visit} ({visit.path.name}): {reason}")

    read: dict[Visit, Structures] = {}
    analyses = None
    for visit in visits:
        try:
            structures, own = _read_visit(visit, scheme, pipeline)
            analyses = analyses or own
            if own.components[:1] != analyses.components[:1]:
                raise InputError("it has another analysis than the first visit")
            if visit in read:
                raise InputError("an earlier row is the same")
            read[visit] = structures
        except InputError as error:
            leave_out(visit, error)
    by_side: dict[str | None, list[tuple[Visit, Findings]]] = defaultdict(list)
    for visit, found in zip(read, analyses.over_time(list(read.values())) if analyses else (), strict=True):
        if found.rejection or found.side is None:
            leave_out(
                visit, found.rejection or "its side cannot be told, so neither can what to compare it with"
            )
        elif any(other.visit == visit.visit for other, _ in by_side[found.side]):
            leave_out(visit, f"an earlier row has the {found.side} side at this visit")
        else:
            by_side[found.side].append((visit, found))
    for side, ((first, before), *later) in by_side.items():
        for visit, after in later:
            for region, figures in after.measurements.items():
                who = {
                    "subject": visit.subject,
                    "side": side,
                    "first_visit": first.visit,
                    "visit": visit.visit,
                }
                yield who | {"region": region} | _differences(before.measurements[region], figures)


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key in (key for key in after if key != "reason"):
        known = before[key] is not None and after[key] is not None
        row |= {f"{key}_first": before[key], key: after[key]}
        row[f"{key}_change"] = round(after[key] - before[key], 3) if known else None
    return row | {"reason": after.get("reason") or before.get("reason")}
