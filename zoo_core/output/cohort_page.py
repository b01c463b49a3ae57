"""The page that lists a cohort, with the cases that need a look first."""

from collections import Counter
from pathlib import Path
from urllib.parse import quote

from zoo_core.files import atomic
from zoo_core.output.markup import DOCTYPE, head, row, tag
from zoo_core.output.record import REPORT, Result

OPENING = f'{DOCTYPE}<meta name="generator" content="zoo">'
_ORDER = ("failed", "rejected", "doubtful", "ok")
_MOST_OK = 1000  # a browser labours under many more rows, and nobody reads them


class CohortPage:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, list[str]] = {verdict: [] for verdict in _ORDER}

    def add(self, result: Result) -> None:
        verdict = "doubtful" if result.status == "ok" and result.doubts else result.status
        self._counts[verdict] += 1
        if verdict != "ok" or self._counts[verdict] <= _MOST_OK:
            name = (
                tag("a", result.case, href=f"{quote(result.case)}/{REPORT}")
                if REPORT in result.files
                else result.case
            )
            why = result.reason or "; ".join(result.doubts)
            self._rows[verdict].append(
                row([name, tag("b", verdict, class_=verdict), why, result.side or "", result.input or ""])
            )

    def write(self, target: Path) -> None:
        counts = ", ".join(f"{self._counts[verdict]} {verdict}" for verdict in _ORDER)
        hidden = self._counts["ok"] - _MOST_OK
        lines = [
            OPENING + head("Cohort"),
            tag("h1", f"{self._counts.total()} cases"),
            tag("p", f"{counts}. The figures are in cohort.csv."),
            '<table class="list">' + row(["case", "verdict", "why", "side", "input"], "th"),
            *(line for verdict in _ORDER for line in self._rows[verdict]),
            "</table>",
            tag("p", f"{hidden} more are ok.") if hidden > 0 else "",
        ]
        with atomic(target) as path:
            path.write_text("\n".join(lines) + "</html>\n", "utf-8")
