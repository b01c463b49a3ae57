"""Score label maps against references: DSC, VOE, ASD and HD95."""

import argparse
from dataclasses import asdict

import zoo_core
from zoo_core.cli.shared import add_csv, add_json, print_json, print_table, tell


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "predicted", metavar="PREDICTED", help="a label map, a folder of them, or zoo run's output"
    )
    parser.add_argument("reference", metavar="REFERENCE", help="a label map, a folder of them, or a data set")
    parser.add_argument("--scheme", metavar="NAME", help="of PREDICTED; zoo's own label maps state theirs")
    parser.add_argument("--reference-scheme", metavar="NAME", help="a name, or a mapping such as a=1,b=2+3")
    parser.add_argument(
        "--pipeline",
        default=zoo_core.DEFAULT_PIPELINE,
        metavar="NAME",
        help="whose layouts REFERENCE may have",
    )
    add_csv(parser, "write each case's scores to this new file")
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    from zoo_core.base.tables import write_rows
    from zoo_core.evaluation.summary import case_table, summarise, table_1

    found = zoo_core.evaluate(
        arguments.predicted,
        arguments.reference,
        arguments.scheme,
        arguments.reference_scheme,
        arguments.pipeline,
    )
    if arguments.csv:
        write_rows(arguments.csv, [case.row() for case in found.cases])
    if arguments.json and found.single:
        print_json({"metrics": asdict(found.cases[0])["metrics"]})
    elif arguments.json:
        lists = {"cases": found.cases, "problems": found.problems, "unpredicted": found.unpredicted}
        print_json({"summary": summarise(found.cases), **lists})
    elif found.cases:
        print_table(case_table(found.cases))
        if not found.single:
            print()
            print_table(table_1({f"{len(found.cases)} cases": found.cases}))
    for problem in found.problems:
        tell(f"zoo: {problem}")
    if found.unpredicted:
        tell(f"zoo: references without a prediction, which are left out: {len(found.unpredicted)}")
    return int(bool(found.problems))
