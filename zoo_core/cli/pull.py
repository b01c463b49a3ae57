"""Fetch a pipeline from the Hugging Face Hub and verify it, so that it works offline."""

import argparse

import zoo_core


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="NAME|hf://OWNER/NAME[@REVISION]")
    parser.add_argument("--output", metavar="DIR", help="also copy it to this new folder, to carry elsewhere")


def execute(arguments: argparse.Namespace) -> int:
    print(zoo_core.pull(arguments.pipeline, arguments.output))
    return 0
