"""Segment and measure scans. With no input, a built-in synthetic phantom."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import zoo_core
from zoo_core.cli.shared import add_device, add_set, count, overrides, print_result, tell
from zoo_core.results import EXPORTS, REPORTS

if TYPE_CHECKING:
    from zoo_core.results.record import Result


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="*", metavar="INPUT", help="volume files, DICOM, folders of them, or CSV manifests"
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
    parser.add_argument("--export", action="append", default=[], choices=EXPORTS, help="write this as well")
    parser.add_argument(
        "--reports",
        choices=REPORTS,
        default="auto",
        help="default: all, but for over 100 inputs the doubtful",
    )
    parser.add_argument(
        "--echo", type=count, metavar="N", help="of several echoes, use this one; default: the first"
    )
    parser.add_argument(
        "--image",
        metavar="KIND",
        help="of several images at each position of a DICOM series, use this one, such as water or in-phase",
    )
    parser.add_argument(
        "--list-passed-over", action="store_true", help="list the files that are no part of a scan, and why"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add_set(parser)
    add_device(parser)


def execute(arguments: argparse.Namespace) -> int:
    pipeline = zoo_core.load_pipeline(arguments.pipeline, overrides(arguments), arguments.device)
    output = Path(arguments.output)
    if not arguments.inputs:
        result = zoo_core.run_example(pipeline, output, tell, exports=arguments.export)
        _show(result, output, in_full=True)
        return int(result.status != "ok")
    counts: Counter[str] = Counter()
    reused, last = 0, None
    options = {name: getattr(arguments, name) for name in ("reports", "echo", "image", "scheduler")}
    options["on_passed_over"] = _list_passed_over if arguments.list_passed_over else _count_passed_over
    for result in zoo_core.run_each(
        pipeline, arguments.inputs, output, tell, exports=arguments.export, **options
    ):
        counts[result.status] += 1
        reused += result.reused
        if last and not last.reused:  # a case is shown once it is known not to be the only one
            _show(last, output, in_full=False)
        last = result
    if last and (counts.total() == 1 or not last.reused):
        _show(last, output, in_full=counts.total() == 1)
    if counts.total() > 1:
        verdicts = ", ".join(f"{number} {status}" for status, number in sorted(counts.items()))
        print(f"{counts.total()} cases: {verdicts}; {reused} were done before. See {output / 'cohort.html'}")
    return int(counts["ok"] < counts.total())


def _count_passed_over(reasons: dict[str, str]) -> None:
    if reasons:
        files = "1 other file was" if len(reasons) == 1 else f"{len(reasons)} other files were"
        tell(f"{files} passed over; --list-passed-over says which, and why")


def _list_passed_over(reasons: dict[str, str]) -> None:
    for path, why in reasons.items():
        tell(f"passed over {path}: {why}")


def _show(result: Result, output: Path, in_full: bool) -> None:
    if result.status == "failed":
        tell(f"zoo: {result.input or result.case}: {result.reason}")
        return
    print_result(str(output / result.case), result, in_full)
    if result.dice_against_truth:
        scores = (
            f"{name} {score:.3f}" for name, score in result.dice_against_truth.items() if score is not None
        )
        print(f"  Dice against the phantom's own truth: {', '.join(scores)}")
