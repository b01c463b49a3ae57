"""The page that lists a cohort, with the cases that need a look first."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from zoo_core.base.files import write_text
from zoo_core.results.record import REPORT, Result
from zoo_core.results.templating import render

OPENING = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="zoo">'
"""How zoo's own page begins. Only a page that begins with this may be replaced."""
_VERDICTS = ("failed", "rejected", "doubtful", "ok")
_MOST_OK = 1000  # a browser labours under many more rows, and nobody reads them


class _Row(NamedTuple):
    case: str
    has_report: bool
    why: str
    side: str
    input: str


class CohortPage:
    def __init__(self) -> None:
        self._counts = Counter(dict.fromkeys(_VERDICTS, 0))
        self._rows: dict[str, list[_Row]] = {verdict: [] for verdict in _VERDICTS}

    def add(self, result: Result) -> None:
        verdict = "doubtful" if result.status == "ok" and result.doubts else result.status
        self._counts[verdict] += 1
        if verdict != "ok" or self._counts[verdict] <= _MOST_OK:
            why = result.reason or "; ".join(result.doubts)
            row = _Row(result.case, REPORT in result.files, why, result.side or "", result.input or "")
            self._rows[verdict].append(row)

    def write(self, target: Path) -> None:
        write_text(target, render("cohort.html", counts=self._counts, rows=self._rows, report=REPORT))
