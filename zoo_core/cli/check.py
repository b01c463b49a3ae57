"""Check a network plugin against its contract, and measure it on one ROI."""

import argparse

import zoo_core
from zoo_core.cli.shared import add_json, count, overrides, print_json, print_table


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="[KIND:]NAME")
    parser.add_argument(
        "--set", action="append", default=[], metavar="OPTION=VALUE", help="an option of the plugin"
    )
    parser.add_argument("--roi", nargs=3, type=count, metavar="N", help="the size to measure on, in voxels")
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.roi and not all(arguments.roi):
        raise zoo_core.UsageError("--roi needs three sizes above 0")
    report = zoo_core.check_plugin(
        arguments.name, overrides(arguments), arguments.roi and tuple(arguments.roi)
    )
    if arguments.json:
        print_json(report)
    else:
        print_table([("ok" if v.passed else "FAILED", v.check, v.remark or "") for v in report.verdicts])
        if cost := report.cost:
            size = "×".join(map(str, cost.roi))
            print(f"\n{cost.parameters:,} parameters. One ROI of {size} voxels on this CPU:", end=" ")
            print(f"{cost.seconds:.2f} s, and {cost.peak_megabytes:.0f} MB of tensors at the peak.")
    return int(not all(verdict.passed for verdict in report.verdicts))
