"""From the scores of cases to means, paired differences, and the paper's Table 1."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from zoo_core.evaluation.metrics import ALL, Scores

METRICS = {"dsc": ("DSC", 3), "voe_percent": ("VOE", 2), "asd_mm": ("ASD", 3), "hd95_mm": ("HD95", 2)}
"""Each metric's heading in tables, and its number of decimals."""


@dataclass(frozen=True)
class CaseScores:
    case: str
    person: str
    metrics: dict[str, Scores]

    def value(self, structure: str, metric: str) -> float | None:
        return getattr(self.metrics.get(structure, Scores()), metric)

    def row(self) -> dict[str, Any]:
        figures = {
            f"{s}_{m}": value for s, scores in self.metrics.items() for m, value in asdict(scores).items()
        }
        return {"case": self.case, "subject": self.person, **figures}


@dataclass(frozen=True)
class Spread:
    mean: float | None
    sd: float | None
    n: int
    """The number of cases that have the figure."""


@dataclass(frozen=True)
class Difference:
    mean: float | None
    low: float | None
    high: float | None
    people: int


def structures_of(cases: Sequence[CaseScores]) -> list[str]:
    return sorted(dict.fromkeys(name for case in cases for name in case.metrics), key=ALL.__eq__)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(
        statistics.fmean(values) if values else None,
        statistics.stdev(values) if len(values) > 1 else None,
        len(values),
    )


def summarise(cases: Sequence[CaseScores]) -> dict[str, dict[str, Spread]]:
    return {
        name: {m: _spread([v for case in cases if (v := case.value(name, m)) is not None]) for m in METRICS}
        for name in structures_of(cases)
    }


def paired(cases: Sequence[CaseScores], baseline: Sequence[CaseScores]) -> dict[str, dict[str, Difference]]:
    """Subtract `baseline` from `cases`, with a 95% t interval. All cases of one person count as one."""
    from scipy.special import stdtrit

    def difference(structure: str, metric: str) -> Difference:
        by_person = defaultdict(list)
        for one, other in zip(cases, baseline, strict=True):
            values = one.value(structure, metric), other.value(structure, metric)
            if values[0] is not None and values[1] is not None:
                by_person[one.person].append(values[0] - values[1])
        people = _spread([statistics.fmean(differences) for differences in by_person.values()])
        if people.mean is None or people.sd is None:
            return Difference(people.mean, None, None, people.n)
        margin = float(stdtrit(people.n - 1, 0.975)) * people.sd / people.n**0.5
        return Difference(people.mean, people.mean - margin, people.mean + margin, people.n)

    return {
        name: {metric: difference(name, metric) for metric in METRICS} for name in structures_of(baseline)
    }


def _shown(value: float | None, metric: str, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.{METRICS[metric][1]}f}"


def _header(structures: Sequence[str], stub: int) -> list[list[str]]:
    groups = [name if position == 0 else "" for name in structures for position in range(len(METRICS))]
    return [
        [*[""] * stub, *groups],
        [*[""] * stub, *[title for title, _ in METRICS.values()] * len(structures)],
    ]


def case_table(cases: Sequence[CaseScores]) -> list[list[str]]:
    names = structures_of(cases)
    rows = [[case.case, *(_shown(case.value(s, m), m) for s in names for m in METRICS)] for case in cases]
    return [*_header(names, 1), *rows]


def table_1(methods: Mapping[str, Sequence[CaseScores]]) -> list[list[str]]:
    """Tabulate each method's means and standard deviations, and its counts if a case lacks a figure."""
    names = structures_of([case for cases in methods.values() for case in cases])
    rows = _header(names, 2)
    for method, cases in methods.items():
        summary = summarise(cases)
        cells = [(summary.get(s, {}).get(m, Spread(None, None, 0)), m) for s in names for m in METRICS]
        rows.append([method, "mean", *(_shown(spread.mean, metric) for spread, metric in cells)])
        rows.append(["", "std", *(_shown(spread.sd, metric) for spread, metric in cells)])
        if any(spread.n < len(cases) for spread, _ in cells):
            rows.append(["", "cases", *(str(spread.n) for spread, _ in cells)])
    return rows


def difference_table(
    differences: Mapping[str, Mapping[str, Mapping[str, Difference]]], metric: str
) -> list[list[str]]:
    def cell(found: Difference) -> str:
        mean, low, high = (_shown(value, metric, "+") for value in (found.mean, found.low, found.high))
        return mean if found.low is None else f"{mean} [{low}, {high}]"

    names = list(next(iter(differences.values()), {}))
    rows = [[method, *(cell(found[name][metric]) for name in names)] for method, found in differences.items()]
    return [[METRICS[metric][0], *names], *rows]
