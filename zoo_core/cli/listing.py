"""List the pipelines."""

import argparse

import zoo_core
from zoo_core.cli.shared import add_json, print_json, print_table


def declare(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    pipelines = zoo_core.list_pipelines()
    if arguments.json:
        print_json(pipelines)
    else:
        rows = [
            (p["name"], "", f"ERROR: {p['error']}")
            if p["error"]
            else (p["name"], p["location"] or "train it", p["description"])
            for p in pipelines
        ]
        print_table([("NAME", "WEIGHTS", "DESCRIPTION"), *rows])
    return 0
