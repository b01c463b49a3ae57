"""Segment scans. With no input, segment a built-in synthetic phantom."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import zoo_core
from zoo_core.cli.shared import add_device, add_set, overrides, print_table, tell

if TYPE_CHECKING:
    from zoo_core.output.record import Result


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="NIfTI files, DICOM folders, or folders of them"
    )
    parser.add_argument(
        "--pipeline",
        default=zoo_core.DEFAULT_PIPELINE,
        metavar="NAME|FOLDER|hf://REPO",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--output", default=zoo_core.DEFAULT_OUTPUT, metavar="DIR", help="default: %(default)s"
    )
    add_set(parser)
    add_device(parser)


def execute(arguments: argparse.Namespace) -> int:
    pipeline = zoo_core.load_pipeline(arguments.pipeline, overrides(arguments), arguments.device)
    output = Path(arguments.output)
    if arguments.inputs:
        results = zoo_core.run(pipeline, arguments.inputs, output, lambda result: _show(result, output), tell)
    else:
        results = [zoo_core.run_example(pipeline, output, tell)]
        _show(results[0], output)
    return int(any(result.status != "ok" for result in results))


def _show(result: Result, output: Path) -> None:
    from zoo_core.output.page import measurement_table

    if result.status == "failed":
        tell(f"zoo: {result.input}: {result.reason}")
        return
    print(f"{output / result.case}: {result.status}" + (f": {result.reason}" if result.reason else ""))
    for note in result.notes:
        print(f"  {note}")
    if result.status == "ok" and result.measurements:
        print_table(measurement_table(result), "  ")
    if result.dice_against_truth:
        scores = (
            f"{name} {score:.3f}" for name, score in result.dice_against_truth.items() if score is not None
        )
        print(f"  Dice against the phantom's own truth: {', '.join(scores)}")
