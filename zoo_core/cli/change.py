"""Tabulate each region's change from a person's first visit, over regions that stay the same."""

import argparse
import itertools
import sys
from pathlib import Path

import zoo_core
from zoo_core.cli.shared import add_scheme, tell


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "visits",
        metavar="DIR|TABLE",
        help="zoo run's output, or a CSV with the columns labels, subject, visit",
    )
    add_scheme(parser)
    parser.add_argument(
        "--csv",
        metavar="FILE",
        type=Path,
        help="write the table to this file, which is new or an earlier such table",
    )


def execute(arguments: argparse.Namespace) -> int:
    from zoo_core.base.tables import has_header, print_rows, write_table

    problems: list[str] = []

    def report(problem: str) -> None:
        problems.append(problem)
        tell(f"zoo: left out {problem}")

    rows = zoo_core.change(arguments.visits, arguments.scheme, arguments.pipeline, report)
    first = next(rows, None)
    if first is None:
        raise zoo_core.InputError("no subject has the same side measured at two visits")
    if arguments.csv:
        if arguments.csv.exists() and not has_header(arguments.csv, list(first)):
            raise zoo_core.UsageError(
                f"{arguments.csv} exists, and has other columns than this table; name a new file"
            )
        write_table(arguments.csv, list(first), itertools.chain([first], rows))
    else:
        print_rows(sys.stdout, list(first), itertools.chain([first], rows))
    return int(bool(problems))
