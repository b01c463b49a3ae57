"""Show every setting of a pipeline."""

import argparse

import zoo_core
from zoo_core.cli.shared import add_json, add_set, overrides, print_json


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="NAME|FOLDER")
    add_set(parser)
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    import yaml

    description = zoo_core.describe_pipeline(arguments.pipeline, overrides(arguments))
    if arguments.json:
        print_json(description)
    else:
        print(yaml.safe_dump(description, sort_keys=False, default_flow_style=None, width=110), end="")
    return 0
