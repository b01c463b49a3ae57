"""Training the arms of a comparison. A stage that several have in common is trained once.

Several processes may work in one folder: each takes the next stage that no other has locked.
"""

import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike, atomic
from zoo_core.base.progress import log
from zoo_core.inference.networks import Networks
from zoo_core.interfaces.data import Dataset
from zoo_core.registry.entries import Comparison
from zoo_core.registry.overrides import Overrides
from zoo_core.store.catalogue import resolve
from zoo_core.store.manifest import MANIFEST
from zoo_core.training.checkpoint import Checkpoint
from zoo_core.training.plan import Request, plan
from zoo_core.training.process_group import ProcessGroup
from zoo_core.training.run import STAGES, Run, StageLocked, claim, is_finished, open_data, planned_stages
from zoo_core.training.stages import Stage

_POLL_SECONDS = 3
_UNLIMITED_STEPS = 10**9


class Arms:
    def __init__(
        self,
        comparison: Comparison,
        data: PathLike | None,
        folder: Path,
        overrides: Overrides,
        group: ProcessGroup,
        workers: int | None,
    ) -> None:
        self._comparison, self._data, self._folder, self._group = comparison, data, folder, group
        self._overrides, self._workers = {**comparison.set, **overrides}, workers
        self.pipelines = {**comparison.arms, **comparison.rivals}
        self._datasets: dict[str, Dataset] = {}
        self._runs: dict[str, Run] = {}
        self.known(key.partition(":")[0] for key in overrides if ":" in key)
        self.requests = {arm: self._request(arm, {}) for arm in self.pipelines}
        if any(request.config.training.minutes for request in self.requests.values()):
            raise UsageError("the arms must take equal steps; set each stage's steps, not training.minutes")
        # A missing package must show now, not after the others have trained.
        for arm in comparison.rivals:
            Networks(self.requests[arm].config)

    def known(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.pipelines]:
            raise UsageError(f"no arm is named {unknown[0]!r}; choose from: {', '.join(self.pipelines)}")

    def _request(self, arm: str, extra: Overrides) -> Request:
        config = resolve(self.pipelines[arm], weights=False).config

        def applies(key: str) -> bool:
            top, _, below = key.partition(".")
            if arm in self._comparison.rivals:  # its network and its schedule are its own
                own = below.partition(".")[0] in [stage.name for stage in STAGES]
                return top in ("agents", "placement", "analysis") or (top == "training" and not own)
            return getattr(config, top, True) is not None

        general = {key: value for key, value in self._overrides.items() if ":" not in key and applies(key)}
        scoped = {k.partition(":")[2]: v for k, v in self._overrides.items() if k.startswith(f"{arm}:")}
        return plan(self.pipelines[arm], self._data, {**general, **scoped, **extra})

    def run_of(self, arm: str) -> Run:
        """Return an arm's run. A rival gets the baseline's training time, so the baseline must be trained."""
        if arm not in self._runs:
            request = self.requests[arm]
            if arm in self._comparison.rivals:
                steps = {f"training.{s.name}.steps": _UNLIMITED_STEPS for s in planned_stages(request.config)}
                minutes = self.effort(self._comparison.baseline)[1] / 60
                request = self._request(arm, steps | {"training.minutes": round(minutes, 4)})
            if not is_finished(request, self._folder / arm):
                claim(request, self._folder / arm, self._group)
            key = request.config.training.model_dump_json(include={"data"})
            if key not in self._datasets:
                self._datasets[key] = open_data(request, self._folder / "cache")
            self._runs[arm] = Run(
                request, self._folder / arm, self._datasets[key], self._group, self._workers
            )
        return self._runs[arm]

    def effort(self, arm: str) -> tuple[dict[str, int], float]:
        """Return the steps of each of an arm's stages, and their total seconds."""
        run = self.run_of(arm)
        states = {kind.name: _state(run, kind) for kind in run.stages}
        return {name: state.step for name, state in states.items()}, sum(s.seconds for s in states.values())

    def is_trained(self, arm: str) -> bool:
        return (self._folder / arm / MANIFEST).exists()

    def train(self, wanted: Collection[str]) -> None:
        baseline = self._comparison.baseline
        for arm in self._comparison.arms:
            self.run_of(arm)
        rivals = [arm for arm in wanted if arm in self._comparison.rivals]
        first = [baseline] if baseline in wanted or rivals else []
        order = list(dict.fromkeys([*first, *rivals, *wanted]))
        while left := [arm for arm in order if not self.is_trained(arm)]:
            ready = [arm for arm in left if arm not in rivals or self.is_trained(baseline)]
            if not any(self._advance(self.run_of(arm)) for arm in ready):
                time.sleep(_POLL_SECONDS)
        for arm in rivals:
            self.run_of(arm)

    def _advance(self, run: Run) -> bool:
        """Finish one more stage of a run.

        Return False if other processes hold every stage that could begin.
        """
        open_stages = [kind for kind in run.stages if not _state(run, kind).finished]
        if not open_stages:
            return run.advance(())
        for kind in open_stages:
            owner = next(other for other in self._in_order(run) if _shares(other, run, kind))
            waiting = [
                need for need in owner.stages if need.name in kind.needs and not _state(owner, need).finished
            ]
            if waiting:
                continue
            try:
                if not _state(owner, kind).finished:
                    log.info("%s:", owner.folder.name)
                    owner.advance([kind.name], patience=0)
            except StageLocked:
                continue
            if owner is not run:
                _borrow(owner, run, kind.name)
            return True
        return False

    def _in_order(self, run: Run) -> Iterator[Run]:
        yield from map(self.run_of, [self._comparison.baseline, *self._comparison.arms])
        yield run


def _state(run: Run, kind: type[Stage]) -> Checkpoint:
    return Checkpoint.open(run.checkpoint(kind.name), run.recipe(kind))


def _shares(one: Run, other: Run, kind: type[Stage]) -> bool:
    return kind in one.stages and one.recipe(kind) == other.recipe(kind)


def _borrow(owner: Run, run: Run, stage: str) -> None:
    for source in (*owner.folder.glob(f"logs/{stage}.*"), owner.checkpoint(stage)):
        with atomic(run.folder / source.relative_to(owner.folder)) as path:
            shutil.copyfile(source, path)
