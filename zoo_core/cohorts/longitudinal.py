"""`zoo change`: each region's change from a person's first visit to the later ones."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike
from zoo_core.base.progress import log
from zoo_core.base.tables import cell_named, is_heading_of, path_in, read_table
from zoo_core.cohorts.label_files import correction_of, read_case
from zoo_core.cohorts.measuring import (
    analyses_for_case,
    case_folder,
    pipeline_for,
    read_label_map,
    read_structures,
)
from zoo_core.cohorts.visit_order import VisitOrder
from zoo_core.datasets.listings import SUBJECT
from zoo_core.imaging.structures import Structures
from zoo_core.interfaces.values import Findings
from zoo_core.registry.analyses import Analyses
from zoo_core.results.cohort import carried_heading, results_in
from zoo_core.results.cohort_page import weights_of
from zoo_core.results.record import Result, read_result, standing_result

_WHO_AND_WHEN = {**SUBJECT, "visit": ("timepoint", "time point", "session", "month", "months")}
_LABELS = {"labels": ("label", "file", "path", "mask", "seg", "segmentation", "case")}
_WHO = ("subject", "side", "first_visit", "visit", "region")
_SAME_SPACING, _SAME_ECHO_TIME = 0.05, 0.2  # as relative differences


@dataclass(frozen=True)
class Visit:
    subject: str
    visit: str
    path: Path
    columns: dict[str, str] = field(compare=False)
    """The other cells of its row."""

    def __str__(self) -> str:
        return f"subject {self.subject}, visit {self.visit} ({self.path.name})"


@dataclass(frozen=True)
class _Read:
    visit: Visit
    structures: Structures
    analyses: Analyses
    result: Result | None = None

    @property
    def main_analysis(self) -> str | None:
        """Its name alone, since options such as a verdict's limits change with the weights."""
        return next((component.name for component in self.analyses.components), None)


def _log_problem(problem: str) -> None:
    log.warning("left out %s", problem)


def change(
    visits: PathLike,
    scheme: str | None = None,
    pipeline: PathLike | None = None,
    on_problem: Callable[[str], object] = _log_problem,
) -> Iterator[dict[str, Any]]:
    """Compute each region's change from a person's first visit to the later ones, like `zoo change`.

    Args:
        visits: An output folder of `run` whose manifest had a subject and a visit; or a CSV table with the
            columns `labels`, `subject` and `visit`, whose rows name label maps or case folders.
        scheme: What the label values mean, as `find_scheme` takes it. zoo's own label maps need none.
        pipeline: The pipeline whose analysis measures. The default is chosen as in `measure`.
        on_problem: A function that is called with one line for each visit that cannot be used. By default
            the line is logged as a warning, as is always each knee that has only one visit.

    Returns:
        An iterator with one row for each person, side, later visit and region. For each figure a row has the
            keys `<figure>_first`, `<figure>` and `<figure>_change`. It also has `doubts`, and the other
            columns of the visit. The measuring is done as the rows are taken.

    Raises:
        InputError: If no subject has two visits, or the visits' names have no clear order.

    Examples:
        >>> from zoo_core import change
        >>> row = next(change("visits.csv", scheme="oai-uq"))
        >>> row["subject"], row["first_visit"], row["visit"], row["volume_mm3_change"]
        ('person1', 'V00', 'V01', 0.0)
    """
    listed, people = _listed(Path(visits)), defaultdict(list)
    for visit in listed:
        people[visit.subject].append(visit)
    _point_out_near_namesakes(people)
    order, ordered = VisitOrder([visit.visit for visit in listed]), []
    for subject, own in people.items():
        places = order.places({visit.visit for visit in own})
        if len(places) > 1:
            ordered.append(sorted(own, key=lambda visit: places[visit.visit]))
        else:
            log.warning("subject %s has only the visit %s, and so no change", subject, own[0].visit)
    if not ordered:
        raise InputError(f"no subject in {visits} has two visits")
    headings = list(dict.fromkeys(heading for visit in listed for heading in visit.columns))
    return (row for own in ordered for row in _rows(own, headings, scheme, pipeline, on_problem))


def _point_out_near_namesakes(subjects: Iterable[str]) -> None:
    alike = defaultdict(list)
    for subject in subjects:
        alike[re.sub(r"\s|(?<!\d)0+(?=\d)", "", subject.lower())].append(repr(subject))
    for ids in (ids for ids in alike.values() if len(ids) > 1):
        log.warning(
            "the subjects %s differ only by leading zeros, spaces or capitals, but count as different people",
            " and ".join(ids),
        )


def _listed(path: Path) -> list[Visit]:
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder")
    if path.is_dir():
        cells = [(r.case, r.columns, path / r.case) for r in results_in(path) if r.columns]
    else:
        rows = read_table(path, _LABELS | _WHO_AND_WHEN)
        cells = [(row.where, row.cells, path_in(path, row["labels"])) for row in rows]
    visits, known = [], {**_WHO_AND_WHEN, "labels": ()}
    for where, columns, place in cells:
        subject, visit = (cell_named(columns, name, others) for name, others in _WHO_AND_WHEN.items())
        if not subject or not visit:
            raise InputError(
                f"{where} has no {'visit' if subject else 'subject'}; the manifest needs that column"
            )
        others = {heading: cell for heading, cell in columns.items() if not is_heading_of(heading, known)}
        visits.append(Visit(subject, visit, place, others))
    if not visits:
        raise InputError(f"no case in {path} has a subject and a visit; give zoo run a manifest with both")
    return visits


def _read_visit(visit: Visit, scheme: str | None, pipeline: PathLike | None) -> _Read:
    if folder := case_folder(visit.path, scheme):
        result, standing = read_result(folder), standing_result(folder)
        if standing.status != "ok" and not correction_of(folder, result):
            raise InputError(f"its status is {standing.status}: {standing.reason}")
        return _Read(visit, read_case(folder, result)[1], analyses_for_case(result, pipeline), result)
    if not visit.path.is_file():
        raise InputError(f"{visit.path}: no such file")
    labels, meaning = read_label_map(visit.path, scheme, pipeline)
    config = pipeline_for(meaning, pipeline)
    return _Read(visit, read_structures(labels, meaning, config), Analyses.of(config))


def _rows(
    visits: Sequence[Visit],
    headings: Sequence[str],
    scheme: str | None,
    pipeline: PathLike | None,
    on_problem: Callable[[str], object],
) -> Iterator[dict[str, Any]]:
    read: list[_Read] = []
    for visit in visits:
        try:
            own = _read_visit(visit, scheme, pipeline)
            if read and own.main_analysis != read[0].main_analysis:
                raise InputError("it has another analysis than the first visit")
            if any(earlier.visit == visit for earlier in read):
                raise InputError("an earlier row is the same")
            read.append(own)
        except InputError as error:
            on_problem(f"{visit}: {error}")
    for side, ((first, before), *later) in _by_side(read, on_problem).items():
        if not later:
            log.warning("%s has no change: no other usable visit shows the %s side", first.visit, side)
        for own, after in later:
            doubts = "; ".join(_doubts(first, before, own, after))
            cells = {key: own.visit.columns.get(key) or first.visit.columns.get(key, "") for key in headings}
            for region, figures in after.measurements.items():
                who = (own.visit.subject, side, first.visit.visit, own.visit.visit, region)
                row = dict(zip(_WHO, who, strict=True)) | _differences(before.measurements[region], figures)
                row["doubts"] = doubts
                yield row | {carried_heading(key, row): cell for key, cell in cells.items()}


def _by_side(
    read: Sequence[_Read], on_problem: Callable[[str], object]
) -> dict[str, list[tuple[_Read, Findings]]]:
    by_side: dict[str, list[tuple[_Read, Findings]]] = defaultdict(list)
    measured = read[0].analyses.over_time([own.structures for own in read]) if read else []
    for own, found in zip(read, measured, strict=True):
        if found.rejection or found.side is None:
            why = found.rejection or "its side cannot be told, so neither can what to compare it with"
            on_problem(f"{own.visit}: {why}")
        elif any(other.visit.visit == own.visit.visit for other, _ in by_side[found.side]):
            on_problem(f"{own.visit}: an earlier row has the {found.side} side at this visit")
        else:
            by_side[found.side].append((own, found))
    return by_side


def _doubts(first: _Read, before: Findings, later: _Read, after: Findings) -> Iterator[str]:
    """What makes two visits hard to compare, and then the doubts of each."""
    one, other = first.structures.grid.spacing, later.structures.grid.spacing
    if not np.allclose(one, other, rtol=_SAME_SPACING):
        sizes = ("×".join(f"{step:.2g}" for step in spacing) for spacing in (one, other))
        yield "the visits have different voxels, {} and {} mm".format(*sizes)
    if first.result and later.result:
        times = [result.acquisition.get("echo_time_ms") or 0 for result in (first.result, later.result)]
        if all(times) and not math.isclose(*times, rel_tol=_SAME_ECHO_TIME):
            yield "the visits have different sequences, with echo times of {:g} and {:g} ms".format(*times)
        if weights_of(first.result) != weights_of(later.result):
            yield "the visits were segmented with different weights"
    for own, found in ((first, before), (later, after)):
        for doubt in dict.fromkeys((*found.doubts, *(own.result.doubts if own.result else ()))):
            yield f"visit {own.visit.visit}: {doubt}"


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key in (key for key in after if key != "reason"):
        known = before[key] is not None and after[key] is not None
        row |= {f"{key}_first": before[key], key: after[key]}
        row[f"{key}_change"] = round(after[key] - before[key], 3) if known else None
    return row | {"reason": after.get("reason") or before.get("reason")}
