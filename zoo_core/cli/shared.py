"""Options and printing that several commands share."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting that `zoo show` lists",
    )


def overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    from zoo_core.overrides import parse_overrides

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


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=asdict))


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def tell(message: str) -> None:
    print(message, file=sys.stderr)
