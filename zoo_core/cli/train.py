"""Train a pipeline from scratch. The same command resumes an interrupted run."""

import argparse
import shlex

import zoo_core
from zoo_core.cli.shared import add_device, add_set, overrides


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipeline", default=zoo_core.DEFAULT_PIPELINE, metavar="NAME", help="default: %(default)s"
    )
    parser.add_argument("--data", help="the folder that the pipeline's data set reads")
    parser.add_argument(
        "--output", required=True, metavar="RUN", help="the run's folder; it ends as a pipeline"
    )
    parser.add_argument(
        "--stage",
        action="append",
        default=[],
        help="train only this stage: localizer, shared, agents or joint",
    )
    add_set(parser)
    add_device(parser)


def execute(arguments: argparse.Namespace) -> int:
    finished = zoo_core.train(
        arguments.pipeline,
        arguments.data,
        arguments.output,
        overrides(arguments),
        arguments.stage,
        arguments.device,
    )
    if finished:
        print(f"Training is finished. Use it with: zoo run --pipeline {shlex.quote(arguments.output)} SCAN")
    else:
        print("Other stages remain. Repeat the command without --stage to finish the run.")
    return 0
