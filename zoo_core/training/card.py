"""The model card of a finished run."""

import json
import re
import shlex
from collections.abc import Mapping

from zoo_core.registry.config import PipelineConfig
from zoo_core.store.manifest import CARD
from zoo_core.training.checkpoint import Checkpoint
from zoo_core.training.plan import Request


def model_card(request: Request, config: PipelineConfig, stages: Mapping[str, Checkpoint]) -> str:
    """It names no path and no case of the training data, since pipeline folders get passed on."""
    labels = ", ".join(f"{agent.label} {structure}" for structure, agent in config.agents.items())
    used = [(config.training.data, request.data)]
    if request.mix:
        used.append((config.training.mix, request.mix))
    data = [data_set.plugin.card(path).strip() for data_set, path in used if data_set]
    lines = [
        f"# {request.name}",
        f"{config.description}. Labels: {labels}.",
        "**For research only. This is not a medical device, and must not guide diagnosis or treatment.**",
        "## Training",
        f"    {_command(request)}",
        "`config.json` holds every setting, the data's too. The Dice is of the kept weights, on samples of "
        "the validation people; it is not one of whole scans.",
        _table(stages),
        "## Data",
        *dict.fromkeys([*data, *_inherited(request)]),
    ]
    return "\n\n".join(lines) + "\n"


def _command(request: Request) -> str:
    command = ["zoo", "train", "--pipeline", request.name]
    if request.start:
        command += ["--from", request.start.name]
    if request.data:
        command += ["--data", "DATA"]
    if request.mix:
        command += ["--mix", "MORE"]
    for key, value in request.overrides.items():
        # A data set's options may hold paths or names of cases. They are in config.json alone.
        if not re.match(r"(example|training\.(data|mix))(\.|$)|training$", key):
            command += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join([*command, "--output", "RUN"])


def _table(stages: Mapping[str, Checkpoint]) -> str:
    rows = ["| Stage | Steps | Minutes | Validation Dice |", "|---|---|---|---|"]
    for name, state in stages.items():
        dice = ", ".join(f"{network} {score:.3f}" for network, score in state.best_dice.items())
        rows.append(f"| {name} | {state.step} | {state.seconds / 60:.1f} | {dice or 'not measured'} |")
    return "\n".join(rows)


def _inherited(request: Request) -> list[str]:
    """The terms of the starting weights hold for the new ones too."""
    if not (request.start and request.start.folder):
        return []
    card = request.start.folder / CARD
    text = card.read_text(encoding="utf-8") if card.exists() else ""
    section = re.search(r"^## Data$(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    title = f"### The data of {request.start.name}, whose weights these started from"
    return [title, section[1].strip() if section else "Its card does not say."]
