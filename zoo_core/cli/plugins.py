"""List the installed plugins."""

import argparse

import zoo_core
from zoo_core.cli.shared import add_json, print_json, print_table


def declare(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    plugins = zoo_core.list_plugins()
    if arguments.json:
        print_json([vars(plugin) for plugin in plugins])
    else:
        rows = [
            (p.kind, p.name, f"{p.package} {p.version}", f"ERROR: {p.error}" if p.error else p.summary)
            for p in plugins
        ]
        print_table([("KIND", "NAME", "PACKAGE", "SUMMARY"), *rows])
    return 0
