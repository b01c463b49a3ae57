"""The model card of a finished run."""

import json
import shlex

from zoo_core.config import PipelineConfig
from zoo_core.registry import Overrides


def model_card(name: str, config: PipelineConfig, has_data: bool, overrides: Overrides | None) -> str:
    """It names no path of the training machine, since pipeline folders get passed on."""
    command = ["zoo", "train", "--pipeline", name, *["--data", "DATA"] * has_data, "--output", "RUN"]
    for key, value in (overrides or {}).items():
        command += ["--set", f"{key}={json.dumps(value)}"]
    labels = ", ".join(f"{agent.label} {structure}" for structure, agent in config.agents.items())
    return (
        f"# {name}\n\n{config.description}. Labels: {labels}.\n\n"
        "**For research only. This is not a medical device, and must not guide diagnosis or treatment.**\n\n"
        f"## Training\n\n    {shlex.join(command)}\n\n`config.json` holds every setting.\n\n"
        f"## Data\n\n{config.training.data.plugin.card().strip()}\n"
    )
