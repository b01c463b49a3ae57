"""The page that lists a cohort, with the cases that need a look first."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zoo_core.base.files import short_hash, write_text
from zoo_core.results.record import REPORT, Result
from zoo_core.results.templating import render

OPENING = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="zoo">'
"""How zoo's own page begins. Only a page that begins with this may be replaced."""
_VERDICTS = ("failed", "rejected", "doubtful", "ok")
_WEIGHTS_DIGITS = 8
_HEAD_BYTES = 1024
_MOST_OK = 1000  # a browser labours under many more rows, and nobody reads them


class _Row(NamedTuple):
    case: str
    has_report: bool
    why: str
    side: str
    input: str


def weights_of(result: Result) -> str | None:
    """A short hash of a case's weights, since two releases may give different ones the same name."""
    hashes = result.provenance.get("weights_sha256")
    return short_hash(sorted(hashes.items()), _WEIGHTS_DIGITS) if hashes else None


def table_digest_in(page: Path) -> str | None:
    """The sha256 that the table had when the page was written."""
    with suppress(OSError), page.open("rb") as file:
        stated = re.search(rb'name="table-sha256" content="(\w+)"', file.read(_HEAD_BYTES))
        return stated[1].decode() if stated else None
    return None


class CohortPage:
    def __init__(self) -> None:
        self._counts = Counter(dict.fromkeys(_VERDICTS, 0))
        self._rows: dict[str, list[_Row]] = {verdict: [] for verdict in _VERDICTS}
        self._methods: Counter[tuple[str, str | None, str]] = Counter()

    @property
    def mixture(self) -> str | None:
        """A warning, if the cases were not all made in the same way."""
        if len(self._methods) < 2:
            return None
        parts = [
            f"{count} by {name} with the weights {weights}"
            for (name, weights, _), count in self._methods.items()
        ]
        differing = "settings" if len({method[:2] for method in self._methods}) == 1 else "pipelines"
        return f"The table mixes {differing}, whose figures do not compare: {'; '.join(parts)}."

    def add(self, result: Result) -> None:
        verdict = "doubtful" if result.status == "ok" and result.doubts else result.status
        self._counts[verdict] += 1
        if result.status != "failed":
            settings = short_hash(result.provenance.get("settings"))
            self._methods[result.provenance.get("pipeline", ""), weights_of(result), settings] += 1
        if verdict != "ok" or self._counts[verdict] <= _MOST_OK:
            why = result.reason or "; ".join(result.doubts)
            row = _Row(result.case, REPORT in result.files, why, result.side or "", result.input or "")
            self._rows[verdict].append(row)

    def write(self, target: Path, table_sha256: str) -> None:
        content = {"counts": self._counts, "rows": self._rows, "mixture": self.mixture}
        write_text(target, render("cohort.html", **content, report=REPORT, table_sha256=table_sha256))
