"""Publish a run or a bundled pipeline on the Hugging Face Hub, and print its pinned registry entry."""

import argparse

import zoo_core
from zoo_core.cli.shared import tell


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="RUN|NAME")
    parser.add_argument("repository", metavar="OWNER/NAME")
    parser.add_argument("--public", action="store_true", help="otherwise the repository is private")


def execute(arguments: argparse.Namespace) -> int:
    published = zoo_core.push(arguments.pipeline, arguments.repository, arguments.public)
    tell(f"Published as {published.address}, which is {'private' if published.private else 'public'}.")
    print(published.entry, end="")
    return 0
