"""Train or fine-tune a pipeline. The same command resumes an interrupted run."""

import argparse
import os
import shlex

import zoo_core
from zoo_core.cli.shared import add_device, add_set, add_training_data, training_overrides


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipeline", metavar="NAME", help=f"default: that of --from, or {zoo_core.DEFAULT_PIPELINE}"
    )
    add_training_data(parser)
    parser.add_argument(
        "--output", required=True, metavar="RUN", help="the run's folder; it ends as a pipeline"
    )
    parser.add_argument(
        "--from", dest="start", metavar="NAME|FOLDER", help="fine-tune from this pipeline's weights"
    )
    parser.add_argument(
        "--mix", metavar="DATA", help="further data for a share of the samples, such as label maps"
    )
    parser.add_argument("--minutes", type=float, help="fit the training into this time")
    parser.add_argument(
        "--stage",
        action="append",
        default=[],
        help="train only this stage: localizer, shared, agents or joint",
    )
    add_set(parser)
    add_device(parser)


def execute(arguments: argparse.Namespace) -> int:
    changes = training_overrides(arguments)
    if arguments.minutes is not None:
        changes["training.minutes"] = arguments.minutes
    finished = zoo_core.train(
        arguments.pipeline,
        arguments.data,
        arguments.output,
        changes,
        arguments.stage,
        arguments.device,
        start_from=arguments.start,
        mix=arguments.mix,
        workers=arguments.workers,
    )
    if os.environ.get("RANK", "0") != "0":
        return 0
    if finished:
        print(f"Training is finished. Use it with: zoo run --pipeline {shlex.quote(arguments.output)} SCAN")
    else:
        print("Other stages remain. Repeat the command without --stage to finish the run.")
    return 0
