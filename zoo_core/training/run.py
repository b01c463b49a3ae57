"""A training run: its stages in order, in a folder that ends as a pipeline."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from zoo_core.catalogue import PathLike
from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.manifest import MANIFEST, read_manifest
from zoo_core.networks import Networks
from zoo_core.registry import Overrides, builtin, override
from zoo_core.runtime import pick_device
from zoo_core.training.card import model_card
from zoo_core.training.joint import JointStage
from zoo_core.training.loop import Progress
from zoo_core.training.patches import seeded
from zoo_core.training.stages import AgentStage, LocalizerStage, SharedStage, Stage
from zoo_core.weights import save_pipeline

STAGES: tuple[type[Stage], ...] = (LocalizerStage, SharedStage, AgentStage, JointStage)
_MARKER = ".zoo-run"


def planned_stages(config: PipelineConfig) -> list[type[Stage]]:
    possible = STAGES if config.backbone else (LocalizerStage,)
    return [stage for stage in possible if getattr(config.training, stage.name).steps]


def _untrained(config: PipelineConfig, stages: list[str]) -> str | None:
    if "localizer" not in stages:
        return "localizer"
    return "agents" if config.backbone and len(stages) == 1 else None


def _recipe(config: PipelineConfig, stage: type[Stage], data: str) -> dict[str, Any]:
    """The settings that a stage's result depends on. Those of later stages may change until they begin."""
    training = dict.fromkeys(("data", "seed", "mirror_axis", stage.name, *stage.needs), True)
    keys = ["agents", "context", "localizer", "backbone", "skip"]
    keys += ["fuser", "discriminator", "placement"] if stage is JointStage else []
    include: dict[str, Any] = {**dict.fromkeys(keys, True), "training": training}
    include["grid"] = {"spacing_mm", "coarse_spacing_mm", "slice_axis"}
    return config.model_dump(mode="json", include=include) | {"the data's fingerprint": data}


def train(
    pipeline: str,
    data: PathLike | None,
    output: PathLike,
    overrides: Overrides | None = None,
    stages: Collection[str] = (),
    device: str = "auto",
) -> bool:
    """Train a pipeline of the registry from scratch, or resume that. True if `output` is now a pipeline.

    With `stages`, only those are trained; stages that do not need each other can run in several processes.
    """
    config, folder = override(builtin().entry(pipeline).config, overrides), Path(output)
    if (folder / MANIFEST).exists():
        if read_manifest(folder).pipeline != config:
            raise UsageError(f"{folder} holds a finished run with other settings; choose a new --output")
        return True
    if folder.exists() and not (folder.is_dir() and _is_run_or_empty(folder)):
        raise UsageError(f"{folder} is neither empty nor a training run; choose a new --output")
    networks = _run_stages(config, None if data is None else Path(data), folder, stages, device)
    if networks is None:
        return False
    save_pipeline(
        folder, pipeline, config, networks, model_card(pipeline, config, data is not None, overrides)
    )
    shutil.rmtree(folder / "cache", ignore_errors=True)
    return True


def _is_run_or_empty(folder: Path) -> bool:
    return (folder / "checkpoints" / _MARKER).exists() or not any(folder.iterdir())


def _run_stages(
    config: PipelineConfig, data: Path | None, folder: Path, only: Collection[str], device: str
) -> Networks | None:
    """Take the stages in `only`, or all, to their end. Return the networks if every stage has ended."""
    stages = planned_stages(config)
    names = [stage.name for stage in stages]
    if unknown := [name for name in only if name not in names]:
        raise UsageError(f"this pipeline has no stage {unknown[0]!r}; choose from: {', '.join(names)}")
    if untrained := _untrained(config, names):
        raise UsageError(f"no stage has steps for the {untrained}; set training.{untrained}.steps")
    torch.manual_seed(config.training.seed)
    networks = Networks(config).to(pick_device(device))
    checkpoints = folder / "checkpoints"
    checkpoints.mkdir(parents=True, exist_ok=True)
    (checkpoints / _MARKER).touch()
    dataset = config.training.data.plugin.open(data, folder / "cache")
    unfinished: list[str] = []
    for kind in stages:
        wanted = not only or kind.name in only
        if missing := [name for name in kind.needs if name in unfinished]:
            if wanted:
                raise UsageError(f"the {kind.name} stage needs the {missing[0]} stage to finish first")
            unfinished.append(kind.name)
            continue
        torch.manual_seed(seeded(config.training.seed, f"{kind.name} start", 0).integers(2**31))
        stage, recipe = kind(config, networks, dataset), _recipe(config, kind, dataset.fingerprint)
        progress = Progress(stage, checkpoints, recipe)
        if wanted and not progress.finished:
            try:
                with FileLock(checkpoints / f"{kind.name}.lock", timeout=0):
                    progress.run()
            except Timeout:
                raise UsageError(f"another process is training the {kind.name} stage in {folder}") from None
        if progress.finished:
            stage.hand_over()
        else:
            unfinished.append(kind.name)
    return None if unfinished else networks
