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
    """The scores of every arm of a comparison on the same held-out cases. `compare` returns one.

    Examples:
        >>> from zoo_core import compare, using_registry
        >>> with using_registry("my-registry.yaml"):
        ...     result = compare("data/manifest.csv", "comparison", "widths", split="val", device="cpu")
        >>> [case.person for case in result.scores["wide"]]
        ['person3']
        >>> result.differences["wide"]["blob"]["dsc"].people
        1
    """

    split: str
    """The split that was scored: `val` or `test`."""
    baseline: str
    """The arm that the others are compared with."""
    scores: dict[str, list[CaseScores]]
    """Each arm's scores, case by case, in the form of `Evaluation.cases`."""
    steps: dict[str, dict[str, int]]
    """How many steps each arm has trained in each stage."""
    minutes: dict[str, float]
    """How long each arm has trained."""

    @property
    def differences(self) -> dict[str, dict[str, dict[str, Difference]]]:
        """Each other arm's scores minus the baseline's, by arm, structure and metric.

        A difference is paired by person. It has its `mean`, the `low` and `high` ends of its 95% t interval,
        and the number of `people`.
        """
        others = ((arm, cases) for arm, cases in self.scores.items() if arm != self.baseline)
        return {arm: paired(cases, self.scores[self.baseline]) for arm, cases in others}

    def as_json(self) -> dict[str, Any]:
        """Return the fields, each arm's `summary` and the `differences` as a dict that JSON can hold."""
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
    """Train several pipelines on one data set and score them on the same people, like `zoo compare`.

    Only what is missing is trained, so the same call resumes. A stage that several arms have in common is
    trained once.

    Args:
        data: The labelled data, or None if the data set plugin needs no path.
        output: A new or empty folder, or that of this comparison. It gets a run for each arm, and the scores
            as `<split>.csv` and `<split>.json`.
        comparison: The name of a comparison in the registry.
        overrides: Settings to change, by their dotted keys. A key of the form `ARM:KEY` changes only that
            arm.
        arms: If any are given, only these arms are trained, and nothing is scored.
        split: The split to score on: `val` or `test`.
        device: `cpu`, `cuda`, or `auto` for CUDA if it is present.
        workers: The number of loader processes. The default is 4 with CUDA, and otherwise 0.

    Returns:
        The scores, or None if `arms` was given.

    Raises:
        UsageError: If a name or setting is unknown, or `output` holds something else.
        InputError: If the data has problems, or has nobody in `split`.

    Examples:
        >>> from zoo_core import compare, using_registry
        >>> with using_registry("my-registry.yaml"):
        ...     result = compare("data/manifest.csv", "comparison", "widths", device="cpu")
        >>> result.baseline, result.steps
        ('narrow', {'narrow': {'localizer': 2}, 'wide': {'localizer': 2}})
    """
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
