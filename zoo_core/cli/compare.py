"""Repeat the paper's comparison on a data set: train every arm, then score all on the test people."""

import argparse

import zoo_core
from zoo_core.cli.shared import (
    add_device,
    add_json,
    add_set,
    add_training_data,
    print_json,
    print_table,
    training_overrides,
)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("comparison", nargs="?", default="paper", metavar="NAME", help="default: %(default)s")
    add_training_data(parser)
    parser.add_argument(
        "--output", required=True, metavar="DIR", help="gets a run for each arm, and the scores"
    )
    parser.add_argument("--arm", action="append", default=[], help="train only this arm, and score nothing")
    parser.add_argument("--split", choices=("val", "test"), default="test", help="default: %(default)s")
    add_set(parser)
    add_device(parser)
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    from zoo_core.evaluation.summary import difference_table, table_1

    outcome = zoo_core.compare(
        arguments.data,
        arguments.output,
        arguments.comparison,
        training_overrides(arguments),
        arguments.arm,
        arguments.split,
        arguments.device,
        arguments.workers,
    )
    if outcome is None:
        print("Trained. Repeat the command without --arm for the other arms and the table.")
    elif arguments.json:
        print_json(outcome.as_json())
    else:
        print_table(table_1(outcome.scores))
        print(f"\nEach arm less {outcome.baseline}, paired by person, with 95% intervals")
        for metric in ("dsc", "asd_mm"):
            print_table(difference_table(outcome.differences, metric))
            print()
        steps = {
            arm: ", ".join(f"{s} {n}" for s, n in stages.items()) for arm, stages in outcome.steps.items()
        }
        print_table([("", "minutes", "steps"), *((a, f"{outcome.minutes[a]:.1f}", steps[a]) for a in steps)])
    return 0
