"""Options and printing that several commands share."""

import argparse
import json
import sys
from collections.abc import Sequence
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
    from zoo_core.registry import parse_overrides

    return parse_overrides(arguments.set)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: CUDA if present"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def tell(message: str) -> None:
    print(message, file=sys.stderr)
