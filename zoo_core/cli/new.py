"""Write an installable package with a working plugin and its test."""

import argparse
import shlex

import zoo_core
from zoo_core.authoring import NETWORK_KINDS


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=NETWORK_KINDS, metavar="KIND", help=", ".join(NETWORK_KINDS))
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--output", metavar="DIR", help="default: ./NAME")


def execute(arguments: argparse.Namespace) -> int:
    folder = zoo_core.new_plugin(arguments.kind, arguments.name, arguments.output)
    path = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    print(f"Wrote {folder}. Next:\n\n  pip install -e {path}\n  zoo check {arguments.name}")
    print(f"  zoo train --data DATA --output RUN --set {arguments.kind}={arguments.name}")
    return 0
