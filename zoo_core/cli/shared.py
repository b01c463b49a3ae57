"""Options and printing that several commands share."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo_core.results.record import Result


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting that `zoo show` lists",
    )


def overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    from zoo_core.registry.overrides import parse_overrides

    return parse_overrides(arguments.set)


def add_training_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", help="a manifest, or a folder of images with labels or of label maps")
    parser.add_argument(
        "--scheme", metavar="NAME", help="what its labels mean: a name, or a mapping such as a=1,b=2+3"
    )
    parser.add_argument("--derive-rois", action="store_true", help="size the ROIs by the training labels")
    parser.add_argument(
        "--workers", type=count, metavar="N", help="loader processes; default: 4 with CUDA, else 0"
    )


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no count")
    return int(text)


def training_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    flags = {"training.data.options.scheme": arguments.scheme, "training.derive_rois": arguments.derive_rois}
    return overrides(arguments) | {key: value for key, value in flags.items() if value}


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: CUDA if present"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_scheme(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheme", metavar="NAME", help="a name, or a mapping such as a=1,b=2+3; zoo's own maps state theirs"
    )
    parser.add_argument(
        "--pipeline",
        metavar="NAME",
        help="measure with its analysis; default: that of the case, or of the pipeline that has the scheme",
    )


def add_csv(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--csv", metavar="FILE", type=_new_file, help=purpose)


def _new_file(text: str) -> Path:
    if Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} exists; name a new file")
    return Path(text)


def print_result(title: str, result: Result, in_full: bool) -> None:
    from zoo_core.interfaces.values import Quantity
    from zoo_core.results.figures import figure_table, main_regions

    side = f", {result.side} side" if result.side else ""
    print(f"{title}: {result.status}" + (f": {result.reason}" if result.reason else side))
    for remark in (*result.doubts, *result.notes) if in_full else result.doubts:
        print(f"  {remark}")
    if in_full and result.status == "ok" and result.measurements:
        table = figure_table(result, main_regions(result))
        shown = [result.quantities.get(key) or Quantity(key, "", 0) for key in table.keys]
        names, units = ["", *(each.name for each in shown)], ["region", *(each.unit for each in shown)]
        print_table([names, units, *table.rows], "  ")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=asdict))


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def tell(message: str) -> None:
    print(message, file=sys.stderr)
