"""Running one stage to its end, with checkpoints from which it resumes."""

import json
import math
import os
import time
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from zoo_core.errors import UsageError, ZooError
from zoo_core.files import atomic
from zoo_core.training.patches import seeded
from zoo_core.training.stages import Stage

CHECKPOINT_VERSION = 1


def _first_difference(before: Any, now: Any, key: str = "") -> str | None:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return None if before == now else f"{key[1:]} was {before!r} and is now {now!r}"
    found = (_first_difference(before.get(k), now.get(k), f"{key}.{k}") for k in before | now)
    return next(filter(None, found), None)


class Progress:
    """A stage's checkpoint and log in `folder`. `recipe` is all that its result depends on."""

    def __init__(self, stage: Stage, folder: Path, recipe: dict[str, Any]) -> None:
        self.stage, self.recipe, self.step = stage, recipe, 0
        self.checkpoint, self.log = folder / f"{stage.name}.pt", folder / f"{stage.name}.jsonl"
        self._unlogged: list[dict[str, float]] = []
        if self.checkpoint.exists():
            self._restore(torch.load(self.checkpoint, map_location="cpu", weights_only=True))

    @property
    def finished(self) -> bool:
        return self.step >= self.stage.settings.steps

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        return [optimizer for solver in self.stage.solvers.values() for optimizer in solver.optimizers]

    def _restore(self, state: dict[str, Any]) -> None:
        if state["version"] != CHECKPOINT_VERSION:
            raise UsageError(f"{self.checkpoint} has format {state['version']}, which needs a newer zoo")
        if difference := _first_difference(state["recipe"], self.recipe):
            raise UsageError(f"this run was begun with other settings ({difference}); choose a new --output")
        self.stage.trained.load_state_dict(state["networks"])
        for optimizer, saved in zip(self._optimizers(), state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.step = state["step"]

    def _save(self) -> None:
        state = {
            "version": CHECKPOINT_VERSION,
            "recipe": self.recipe,
            "step": self.step,
            "networks": self.stage.trained.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers()],
        }
        with atomic(self.checkpoint) as path, path.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        means = {
            key: sum(row[key] for row in self._unlogged) / len(self._unlogged) for key in self._unlogged[0]
        }
        with self.log.open("a") as log:
            print(json.dumps({"step": self.step, "losses": means}), file=log)
        self._unlogged.clear()

    def run(self) -> None:
        training, name, saved = self.stage.config.training, self.stage.name, time.monotonic()
        with tqdm(
            desc=name, total=self.stage.settings.steps, initial=self.step, unit="step", mininterval=1
        ) as bar:
            while not self.finished:
                torch.manual_seed(seeded(training.seed, f"{name} torch", self.step).integers(2**31))
                losses = self.stage.step(self.step)
                if not all(map(math.isfinite, losses.values())):
                    raise ZooError(
                        f"the loss of the {name} stage is not finite at step {self.step}: {losses}"
                    )
                self.step += 1
                self._unlogged.append(losses)
                bar.set_postfix(losses, refresh=False)
                bar.update()
                if self.finished or time.monotonic() - saved >= training.checkpoint_seconds:
                    self._save()
                    saved = time.monotonic()
