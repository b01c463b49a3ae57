"""A training run: its stages in order, in a folder that ends as a pipeline."""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from zoo_core.base.defaults import DEFAULT_PIPELINE
from zoo_core.base.errors import UsageError
from zoo_core.base.files import PathLike, write_text
from zoo_core.base.progress import log
from zoo_core.datasets.mixture import Mixture
from zoo_core.inference.networks import Networks
from zoo_core.interfaces.data import Dataset
from zoo_core.registry.config import PipelineConfig
from zoo_core.registry.overrides import Overrides
from zoo_core.store.manifest import MANIFEST, read_manifest
from zoo_core.store.weights import save_pipeline
from zoo_core.training.card import model_card
from zoo_core.training.checkpoint import Checkpoint, first_difference
from zoo_core.training.joint import JointStage
from zoo_core.training.loop import Loop
from zoo_core.training.migration import MARKER, RUN_VERSION, as_begun, is_of_version_1
from zoo_core.training.patches import seeded
from zoo_core.training.plan import Request, fitted, plan
from zoo_core.training.process_group import ProcessGroup, joined
from zoo_core.training.stages import AgentStage, LocalizerStage, Setup, SharedStage, Stage
from zoo_core.training.start import start_networks

STAGES: tuple[type[Stage], ...] = (LocalizerStage, SharedStage, AgentStage, JointStage)
_REQUEST = "request.json"
_CUDA_WORKERS = 4
_ORPHANS_SECONDS = 8  # the loaders of a killed process hold its lock until they notice


class StageLocked(UsageError):
    """Another process is training the stage."""


def train(
    pipeline: PathLike | None,
    data: PathLike | None,
    output: PathLike,
    overrides: Overrides | None = None,
    stages: Collection[str] = (),
    device: str = "auto",
    *,
    start_from: PathLike | None = None,
    mix: PathLike | None = None,
    workers: int | None = None,
) -> bool:
    """Train or fine-tune a pipeline, like `zoo train`. The same call resumes an interrupted run.

    Args:
        pipeline: A name in the registry, or a pipeline folder, whose settings are used. None means those of
            `start_from`, or else of the default pipeline.
        data: The labelled data, such as a manifest or a folder. None if the data set plugin needs no path.
        output: The run's folder, which ends as a pipeline folder that `load_pipeline` takes.
        overrides: Settings to change, by their dotted keys, as with `--set`.
        stages: If any are given, only these are trained, out of `localizer`, `shared`, `agents` and `joint`.
            Stages that do not need each other can run in several processes.
        device: `cpu`, `cuda`, or `auto` for CUDA if it is present.
        start_from: A trained pipeline whose weights are fine-tuned.
        mix: Further data, such as label maps, from which `training.mix_share` of the samples are drawn.
        workers: The number of loader processes. The default is 4 with CUDA, and otherwise 0.

    Returns:
        True if `output` is now a pipeline, and False if other stages remain.

    Raises:
        UsageError: If a name or setting is wrong, or `output` holds something other than this run.
        BadCases: If the data has problems. The message lists them all.

    Examples:
        >>> from zoo_core import load_pipeline, train, using_registry
        >>> with using_registry("my-registry.yaml"):
        ...     train("blobs", "data/manifest.csv", "new-run", {"training.localizer.steps": 3}, device="cpu")
        True
        >>> load_pipeline("new-run").name
        'blobs'
    """
    folder = Path(output)
    pipeline = pipeline or start_from or DEFAULT_PIPELINE
    request = plan(as_begun(pipeline, folder), data, overrides, as_begun(start_from, folder), mix)
    if is_finished(request, folder):
        return True
    names = [stage.name for stage in planned_stages(request.config)]
    if unknown := [name for name in stages if name not in names]:
        raise UsageError(f"this pipeline has no stage {unknown[0]!r}; choose from: {', '.join(names)}")
    with joined(device) as group:
        with group.main_first():
            claim(request, folder, group)
            dataset = open_data(request, folder / "cache")
        run = Run(request, folder, dataset, group, workers)
        if group.is_main:
            log.info("%s", run.summary())
        finished = run.advance(stages or None)
        group.wait()
        if finished and group.is_main:
            shutil.rmtree(folder / "cache", ignore_errors=True)
    return finished


def planned_stages(config: PipelineConfig) -> list[type[Stage]]:
    possible = STAGES if config.backbone else (LocalizerStage,)
    return [stage for stage in possible if getattr(config.training, stage.name).steps]


def _described(request: Request) -> dict[str, Any]:
    paths = {"--data": request.data, "--mix": request.mix}
    start = read_manifest(request.start.folder).sha256 if request.start and request.start.folder else None
    return request.config.model_dump(mode="json") | {
        **{option: path and str(path.resolve()) for option, path in paths.items()},
        "--from": start,
    }


def is_finished(request: Request, folder: Path) -> bool:
    """Whether `folder` holds this run, finished. Anything else that would be overwritten is refused."""
    record = folder / "checkpoints" / _REQUEST
    if (folder / MANIFEST).exists():
        asked = json.loads(record.read_bytes()) if record.exists() else "a pipeline"
        if difference := first_difference(asked, _described(request)):
            detail = f" ({difference})" if record.exists() else ""
            raise UsageError(
                f"{folder} holds a finished run with other settings{detail}; choose a new --output"
            )
        return True
    ours = folder.is_dir() and ((folder / MARKER).exists() or _is_empty(folder))
    if folder.exists() and not ours:
        raise UsageError(f"{folder} is neither empty nor a training run; choose a new --output")
    return False


def _is_empty(folder: Path) -> bool:
    """Tell whether a folder is empty, but for the empty `checkpoints` that a killed `claim` can leave."""
    return all(path.name == "checkpoints" and path.is_dir() for path in folder.rglob("*"))


def claim(request: Request, folder: Path, group: ProcessGroup) -> None:
    """Check that some stage trains each part of the pipeline, and mark `folder` as a training run."""
    names = {stage.name for stage in planned_stages(request.config)}
    for part, trainers in (("localizer", {"localizer"}), ("agents", {"shared", "agents", "joint"})):
        needed = part == "localizer" or request.config.backbone
        if needed and part not in request.kept and not names & trainers:
            raise UsageError(f"no stage has steps for the {part}; set training.{part}.steps")
    if group.is_main and not is_of_version_1(folder):
        (folder / "checkpoints").mkdir(parents=True, exist_ok=True)
        (folder / MARKER).write_text(f"{RUN_VERSION}\n")


def open_data(request: Request, cache: Path) -> Dataset:
    training = request.config.training
    data = request.config.dataset.open(request.data, cache)
    if request.mix is None or training.mix is None:
        return data
    return Mixture(data, training.mix.plugin.open(request.mix, cache), training.mix_share)


class Run:
    def __init__(
        self, request: Request, folder: Path, data: Dataset, group: ProcessGroup, workers: int | None = None
    ) -> None:
        self.request, self.folder, self._data, self._group = request, folder, data, group
        self._workers = (_CUDA_WORKERS if group.device.type == "cuda" else 0) if workers is None else workers
        self.config = fitted(request, data)
        self.stages = planned_stages(self.config)

    def summary(self) -> str:
        data = self._data
        lines = [
            f"{len(data)} cases to train on, and {len(data.validation or ())} to choose the best weights by."
        ]
        if unlabelled := [name for name in self.request.config.structures if name not in data.structures]:
            fate = "stay as they are" if "localizer" in self.request.kept else "are left out of the pipeline"
            lines.append(f"The data labels no {', '.join(unlabelled)}; those {fate}.")
        if self.config.training.derive_rois:
            lines += [f"The {name} ROI is {agent.roi}." for name, agent in self.config.agents.items()]
        return "\n".join(lines)

    def checkpoint(self, stage: str) -> Path:
        return self.folder / "checkpoints" / f"{stage}.pt"

    def budget(self, kind: type[Stage]) -> float | None:
        """The stage's part of `training.minutes`, in seconds."""
        training = self.config.training
        shares = {stage: getattr(training, stage.name).time_share for stage in self.stages}
        return training.minutes and 60 * training.minutes * shares[kind] / sum(shares.values())

    def recipe(self, kind: type[Stage]) -> dict[str, Any]:
        """Collect all that a stage's result depends on.

        A later stage's settings may change until it begins.
        """
        training = ["data", "seed", "mirror_axis", "precision", "validations", kind.name, *kind.needs]
        if self.request.mix:
            training += ["mix", "mix_share"]
        keys = []
        if kind in (LocalizerStage, JointStage):
            keys += ["context", "localizer"]
        if kind is not LocalizerStage:
            keys += ["agents", "scaling", "backbone", "skip"]
        if kind is JointStage:
            keys += ["fuser", "discriminator", "placement"]
        include: dict[str, Any] = {**dict.fromkeys(keys, True), "training": set(training)}
        include["grid"] = {"spacing_mm", "coarse_spacing_mm", "slice_axis"}
        return self.config.model_dump(mode="json", include=include) | {
            "the structures": list(self.config.structures),
            "the data's fingerprint": self._data.fingerprint,
            "--from": _described(self.request)["--from"],
            "the stage's seconds": self.budget(kind),
            "the number of processes": self._group.size,
        }

    def _setup(self) -> Setup:
        torch.manual_seed(self.config.training.seed)
        networks = Networks(self.config, untrained={"localizer", "agents"} - set(self.request.kept))
        networks.to(self._group.device)
        earlier = start_networks(self.request, self.config, networks)
        return Setup(self.config, networks, self._data, self._group, self._workers, earlier)

    @contextmanager
    def _locked(self, stage: str, patience: float) -> Iterator[None]:
        lock = FileLock(self.checkpoint(stage).with_suffix(".lock"), timeout=patience)
        try:
            with lock if self._group.is_main else nullcontext():
                yield
        except Timeout:
            raise StageLocked(f"another process is training the {stage} stage in {self.folder}") from None

    def advance(self, only: Collection[str] | None = None, patience: float = _ORPHANS_SECONDS) -> bool:
        """Take the stages in `only`, or all, to their end. If every stage has ended, write the pipeline."""
        setup, ended, unfinished = self._setup(), {}, set()
        for kind in self.stages:
            wanted = only is None or kind.name in only
            if missing := [name for name in kind.needs if name in unfinished]:
                if wanted:
                    raise UsageError(f"the {kind.name} stage needs the {missing[0]} stage to finish first")
                unfinished.add(kind.name)
                continue
            torch.manual_seed(seeded(self.config.training.seed, f"{kind.name} start", 0).integers(2**31))
            stage, path = kind(setup), self.checkpoint(kind.name)
            with self._locked(kind.name, patience) if wanted else nullcontext():
                state = Checkpoint.open(path, self.recipe(kind))
                loop = Loop(stage, state, path, self.folder / "logs", self.budget(kind))
                if wanted and not state.finished:
                    loop.run()
            if state.finished:
                stage.export_weights()
                ended[kind.name] = state
            else:
                unfinished.add(kind.name)
        if not unfinished and self._group.is_main:
            self._finish(setup.networks, ended)
        return not unfinished

    def _finish(self, networks: Networks, ended: Mapping[str, Checkpoint]) -> None:
        write_text(self.folder / "checkpoints" / _REQUEST, json.dumps(_described(self.request), indent=1))
        card = model_card(self.request, self.config, ended)
        save_pipeline(self.folder, self.request.name, self.config, networks.components(), card)
