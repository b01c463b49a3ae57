"""Measure label maps, also those of other tools, or a case's folder after its labels were corrected."""

import argparse
from pathlib import Path

import zoo_core
from zoo_core.cli.shared import add_csv, add_json, add_scheme, print_json, print_result, tell

_SHOWN = {"input", "status", "reason", "doubts", "side", "side_source", "measurements", "quality"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", nargs="+", type=Path, metavar="LABELS|CASE")
    add_scheme(parser)
    add_csv(parser, "write a row for each input to this new file")
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    from zoo_core.base.tables import write_rows
    from zoo_core.results.cohort import figures_of
    from zoo_core.results.record import Result

    several, records, rows = len(arguments.labels) > 1, [], []
    for path in arguments.labels:
        try:
            result = zoo_core.measure(path, arguments.scheme, arguments.pipeline)
        except zoo_core.InputError as error:
            tell(f"zoo: {path}: {str(error).removeprefix(f'{path}: ')}")
            result = Result(case=path.name, input=str(path), status="failed", reason=str(error))
        if result.status != "failed" and not arguments.json:
            print_result(str(path), result, in_full=not several)
        records.append(result.model_dump(include=_SHOWN))
        rows.append(
            {
                "labels": str(path),
                **result.model_dump(include={"status", "reason", "side"}),
                **figures_of(result),
            }
        )
    if arguments.csv:
        write_rows(arguments.csv, rows)
    if arguments.json:
        print_json(records if several else records[0])
    return int(any(record["status"] != "ok" for record in records))
