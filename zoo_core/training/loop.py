"""Running one stage to its end, with validation, and checkpoints from which it resumes."""

import copy
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from zoo_core.base.errors import Stopped, ZooError, one_line
from zoo_core.base.files import recover
from zoo_core.base.progress import progress_bar
from zoo_core.training.checkpoint import Checkpoint
from zoo_core.training.loader import is_dead_loader
from zoo_core.training.optimizers import Progress
from zoo_core.training.patches import seeded
from zoo_core.training.stages import Stage

_LOG_ROWS = 100
_PLOT_SECONDS = 30
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left{postfix}"


@contextmanager
def _noting_sigterm() -> Iterator[threading.Event]:
    noted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield noted
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: noted.set())
    try:
        yield noted
    finally:
        signal.signal(signal.SIGTERM, previous)


class Loop:
    """Trains one stage, starting from `state` and saving checkpoints at `path`. `budget` is in seconds."""

    def __init__(self, stage: Stage, state: Checkpoint, path: Path, logs: Path, budget: float | None) -> None:
        self.stage, self.state, self.path, self._budget = stage, state, path, budget or math.inf
        self._log, self._curves = logs / f"{stage.name}.csv", logs / f"{stage.name}.png"
        self._optimizers = [optimizer for solver in stage.solvers.values() for optimizer in solver.optimizers]
        self._clock = self._saved = self._plotted = time.monotonic()
        if state.networks:
            stage.trained.load_state_dict(state.networks)
            for optimizer, saved in zip(self._optimizers, state.optimizers, strict=True):
                optimizer.load_state_dict(saved)

    def run(self) -> None:
        stage, state = self.stage, self.state
        if stage.group.is_main:
            recover(self.path.parent)
            recover(self._log.parent)
        quiet = not stage.group.is_main
        bar = progress_bar(
            desc=stage.name, total=1, initial=state.done, bar_format=_BAR, mininterval=1, disable=quiet
        )
        # A stage's samples have few shapes, so it pays to let cuDNN try its algorithms on each.
        tuned = torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, benchmark=True)
        with bar, tuned, _noting_sigterm() as sigterm:
            try:
                self._clock = time.monotonic()
                if not state.step:
                    state.history.close_row(0, 0, self._validate())
                while not state.finished:
                    losses = self._step(sigterm)
                    best = (
                        {"Dice": sum(state.best_dice.values()) / len(state.best_dice)}
                        if state.best_dice
                        else {}
                    )
                    bar.set_postfix({"step": str(state.step)} | losses | best, refresh=False)
                    bar.update(state.done - bar.n)
            except RuntimeError as error:
                if not is_dead_loader(error):
                    raise
                if sigterm.is_set():  # the signal has ended the loaders too
                    raise Stopped("stopped; the same command resumes from the last checkpoint") from None
                raise ZooError(
                    f"a loader died at step {state.step} of the {stage.name} stage ({one_line(error)}). "
                    "If memory ran out, use fewer --workers; the same command resumes"
                ) from None
            finally:
                for loader in stage.loaders:
                    loader.close()

    def _step(self, sigterm: threading.Event) -> dict[str, float]:
        stage, state, training = self.stage, self.state, self.stage.config.training
        torch.manual_seed(seeded(training.seed, stage.own(f"{stage.name} torch"), state.step).integers(2**31))
        losses = stage.group.mean(stage.step(Progress(state.step, state.done)))
        if not all(map(math.isfinite, losses.values())):
            raise ZooError(
                f"the loss of the {stage.name} stage is not finite at step {state.step}: {losses}. "
                f"A new run with a lower training.{stage.name}.optimizer.lr may help"
            )
        stage.group.share_statistics(stage.trained)
        now = time.monotonic()
        # All ranks must decide alike, so they average their clocks and stop flags.
        agreed = stage.group.mean(
            {"took": now - self._clock, "unsaved": now - self._saved, "stop": float(sigterm.is_set())}
        )
        before, self._clock = state.done, now
        state.step, state.seconds = state.step + 1, state.seconds + agreed["took"]
        state.done = min(1.0, max(state.step / stage.settings.steps, state.seconds / self._budget))
        state.history.add(losses)

        def begins_part(parts: int) -> bool:
            return int(state.done * parts) > int(before * parts)

        if (validating := begins_part(training.validations)) or begins_part(_LOG_ROWS):
            state.history.close_row(state.step, state.seconds, self._validate() if validating else {})
        if state.finished:
            for name, weights in state.best_weights.items():
                stage.trained[name].load_state_dict(weights)
        if state.finished or agreed["stop"] or agreed["unsaved"] >= training.checkpoint_seconds:
            self._save()
        if agreed["stop"]:
            raise Stopped(f"stopped at step {state.step} of the {stage.name} stage; the same command resumes")
        return losses

    def _validate(self) -> dict[str, float]:
        scores = self.stage.group.mean(self.stage.validate())
        for name, score in scores.items():
            if score >= self.state.best_dice.get(name, 0):
                self.state.best_dice[name] = score
                self.state.best_weights[name] = copy.deepcopy(self.stage.trained[name].state_dict())
        return scores

    def _save(self) -> None:
        state = self.state
        if self.stage.group.is_main:
            # The checkpoint comes last, so that a finished stage always has its whole log.
            state.history.write(self._log)
            if state.finished or time.monotonic() - self._plotted > _PLOT_SECONDS:
                state.history.plot(self._curves)
                self._plotted = time.monotonic()
            state.networks = self.stage.trained.state_dict()
            state.optimizers = [optimizer.state_dict() for optimizer in self._optimizers]
            state.save(self.path)
        self._saved = time.monotonic()
