"""A comparison: train its arms on one data set, and score each on the same held-out people."""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import PathLike, write_text
from zoo_core.base.progress import progress_bar
from zoo_core.base.tables import write_rows
from zoo_core.evaluation.metrics import score_structures
from zoo_core.evaluation.summary import CaseScores, Difference, paired, summarise
from zoo_core.inference.pipeline import Pipeline, load_pipeline
from zoo_core.inference.runtime import pick_device
from zoo_core.interfaces.values import Reference
from zoo_core.registry import entries
from zoo_core.registry.overrides import Overrides
from zoo_core.training.arms import Arms
from zoo_core.training.process_group import ProcessGroup

_MARKER = ".zoo-comparison"


@dataclass(frozen=True)
class ComparisonResult:
    split: str
    baseline: str
    scores: dict[str, list[CaseScores]]
    steps: dict[str, dict[str, int]]
    minutes: dict[str, float]

    @property
    def differences(self) -> dict[str, dict[str, dict[str, Difference]]]:
        others = ((arm, cases) for arm, cases in self.scores.items() if arm != self.baseline)
        return {arm: paired(cases, self.scores[self.baseline]) for arm, cases in others}

    def as_json(self) -> dict[str, Any]:
        summary = {arm: summarise(cases) for arm, cases in self.scores.items()}
        whole = {"format_version": 1, **vars(self), "summary": summary, "differences": self.differences}
        return json.loads(json.dumps(whole, default=asdict))


def compare(
    data: PathLike | None,
    output: PathLike,
    comparison: str = "paper",
    overrides: Overrides | None = None,
    arms: Collection[str] = (),
    split: str = "test",
    device: str = "auto",
    workers: int | None = None,
) -> ComparisonResult | None:
    """Train what is missing, then score. With `arms`, only those are trained, and nothing is scored."""
    design, folder = entries.current().comparison(comparison), Path(output)
    if folder.exists() and not (
        folder.is_dir() and ((folder / _MARKER).exists() or not any(folder.iterdir()))
    ):
        raise UsageError(f"{folder} is neither empty nor a comparison; choose a new --output")
    field = Arms(design, data, folder, overrides or {}, ProcessGroup(pick_device(device)), workers)
    field.known(arms)
    request = field.requests[design.baseline]
    references = request.config.dataset.references(request.data, split)
    if not references:
        raise InputError(f"the data has nobody in the {split} split to score the arms on")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    field.train(arms or list(field.pipelines))
    if arms:
        return None
    efforts = {arm: field.effort(arm) for arm in field.pipelines}
    outcome = ComparisonResult(
        split,
        design.baseline,
        _score({arm: load_pipeline(folder / arm, device=device) for arm in field.pipelines}, references),
        {arm: steps for arm, (steps, _) in efforts.items()},
        {arm: round(seconds / 60, 2) for arm, (_, seconds) in efforts.items()},
    )
    rows = [{"arm": arm, **case.row()} for arm, cases in outcome.scores.items() for case in cases]
    write_rows(folder / f"{split}.csv", rows)
    write_text(folder / f"{split}.json", json.dumps(outcome.as_json(), indent=1) + "\n")
    shutil.rmtree(folder / "cache", ignore_errors=True)
    return outcome


def _score(pipelines: Mapping[str, Pipeline], references: Sequence[Reference]) -> dict[str, list[CaseScores]]:
    """Every case is scored, whatever verdict a pipeline would give it."""
    scores: dict[str, list[CaseScores]] = {arm: [] for arm in pipelines}
    for reference in progress_bar(references, "scoring", unit="case"):
        try:
            scan, truth = reference.load()
        except InputError as error:
            raise InputError(f"{reference.name}: {error}") from None
        for arm, pipeline in pipelines.items():
            labels, agents = pipeline.segment(scan).labels, pipeline.config.agents
            masks = {name: labels.voxels == agent.label for name, agent in agents.items() if name in truth}
            metrics = score_structures(masks, truth, list(masks), labels.affine) if masks else {}
            scores[arm].append(CaseScores(reference.name, reference.person, metrics))
    return scores
