"""What happened in a stage: its log, and the picture of its curves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from zoo_core.base.files import atomic
from zoo_core.base.tables import write_table

Row = dict[str, float]


@dataclass
class History:
    rows: list[Row] = field(default_factory=list)
    sums: Row = field(default_factory=dict)
    """The sum of each loss over the `count` steps since the last row."""
    count: int = 0

    def add(self, losses: Mapping[str, float]) -> None:
        self.sums = {name: self.sums.get(name, 0.0) + loss for name, loss in losses.items()}
        self.count += 1

    def close_row(self, step: int, seconds: float, dice: Mapping[str, float]) -> None:
        losses = {f"loss_{name}": total / self.count for name, total in self.sums.items()}
        scores = {f"dice_{name}": score for name, score in dice.items()}
        self.rows.append({"step": step, "seconds": round(seconds, 1), **losses, **scores})
        self.sums, self.count = {}, 0

    def _columns(self) -> list[str]:
        return sorted({key for row in self.rows for key in row} - {"step", "seconds"}, reverse=True)

    def write(self, target: Path) -> None:
        write_table(target, ["step", "seconds", *self._columns()], self.rows)

    def plot(self, target: Path) -> None:
        from matplotlib.figure import Figure

        titles = {"loss": "training loss", "dice": "validation Dice"}
        figure = Figure((10, 4))
        figure.subplots_adjust(0.08, 0.13, 0.98, 0.9, 0.2)
        for (kind, title), axes in zip(titles.items(), figure.subplots(1, 2), strict=True):
            for column in sorted(column for column in self._columns() if column.startswith(kind)):
                steps, values = zip(*((r["step"], r[column]) for r in self.rows if column in r), strict=True)
                axes.plot(steps, values, "o-" if kind == "dice" else "-", label=column.partition("_")[2])
            axes.set(title=f"{target.stem}: {title}", xlabel="step")
            axes.grid(alpha=0.3)
            if axes.lines:
                axes.legend()
        with atomic(target) as path:
            figure.savefig(path)
