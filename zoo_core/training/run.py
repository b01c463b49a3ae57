"""A training run: its stages in order, in a folder that ends as a pipeline."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from zoo_core.config import PipelineConfig
from zoo_core.errors import UsageError
from zoo_core.networks import Networks
from zoo_core.runtime import pick_device
from zoo_core.training.joint import JointStage
from zoo_core.training.loop import Progress
from zoo_core.training.patches import seeded
from zoo_core.training.stages import AgentStage, LocalizerStage, SharedStage, Stage

STAGES: tuple[type[Stage], ...] = (LocalizerStage, SharedStage, AgentStage, JointStage)


def planned_stages(config: PipelineConfig) -> list[type[Stage]]:
    possible = STAGES if config.backbone else (LocalizerStage,)
    return [stage for stage in possible if getattr(config.training, stage.name).steps]


def _recipe(config: PipelineConfig, stage: type[Stage], data: str) -> dict[str, Any]:
    """The settings that a stage's result depends on. Those of later stages may change until they begin."""
    training = dict.fromkeys(("data", "seed", "mirror_axis", stage.name, *stage.needs), True)
    keys = ["grid", "agents", "context", "localizer", "backbone", "skip"]
    keys += ["fuser", "discriminator", "placement"] if stage is JointStage else []
    include: dict[str, Any] = {**dict.fromkeys(keys, True), "training": training}
    return config.model_dump(mode="json", include=include) | {"the data's fingerprint": data}


def run_stages(
    config: PipelineConfig, data: Path | None, folder: Path, only: Collection[str], device: str
) -> Networks | None:
    """Take the stages in `only`, or all, to their end. Return the networks if every stage has ended."""
    stages = planned_stages(config)
    names = [stage.name for stage in stages]
    if unknown := [name for name in only if name not in names]:
        raise UsageError(f"this pipeline has no stage {unknown[0]!r}; choose from: {', '.join(names)}")
    torch.manual_seed(config.training.seed)
    networks = Networks(config).to(pick_device(device))
    dataset = config.training.data.plugin.open(data, folder / "cache")
    checkpoints = folder / "checkpoints"
    checkpoints.mkdir(parents=True, exist_ok=True)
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
