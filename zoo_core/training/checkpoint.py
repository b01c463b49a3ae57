"""All the state of a stage, and the file that holds it."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zoo_core.base.errors import UsageError
from zoo_core.base.files import atomic
from zoo_core.training.history import History
from zoo_core.training.migration import with_added_settings

CHECKPOINT_VERSION = 1


@dataclass
class Checkpoint:
    recipe: dict[str, Any]
    """All that the stage's result depends on."""
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0
    history: History = field(default_factory=History)
    best_dice: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    networks: dict[str, Tensor] = field(default_factory=dict)
    optimizers: list[dict[str, Any]] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.done >= 1

    def save(self, target: Path) -> None:
        with atomic(target) as path, path.open("wb") as file:
            torch.save(vars(self) | {"history": asdict(self.history), "version": CHECKPOINT_VERSION}, file)
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def open(cls, path: Path, recipe: dict[str, Any]) -> "Checkpoint":
        """Load the checkpoint at `path`, which must have this recipe. Without one, start the stage anew."""
        if not path.exists():
            return cls(recipe)
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged archive fails in many ways
            raise UsageError(f"{path} is damaged; remove it to begin its stage again") from error
        if (version := state.pop("version")) != CHECKPOINT_VERSION:
            raise UsageError(f"{path} has format {version}, which needs a newer zoo")
        if difference := first_difference(state["recipe"], recipe):
            raise UsageError(f"this run was begun with other settings ({difference}); choose a new --output")
        return cls(**state | {"history": History(**state["history"])})


def first_difference(stored: Any, now: Any) -> str | None:
    """Describe the first difference between a run's stored settings and the present ones, if any."""
    return _difference(with_added_settings(stored, now), now, "")


def _difference(before: Any, now: Any, key: str) -> str | None:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return None if before == now else f"{key[1:]} was {before!r} and is now {now!r}"
    found = (_difference(before.get(k), now.get(k), f"{key}.{k}") for k in before | now)
    return next(filter(None, found), None)
