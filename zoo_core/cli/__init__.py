"""The `zoo` command. Each subcommand is a module with `declare(parser)` and `execute(arguments)`."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import zoo_core
from zoo_core.base.errors import BadCases, Stopped, UsageError, ZooError, one_line
from zoo_core.cli import (
    change,
    check,
    compare,
    evaluate,
    listing,
    measure,
    new,
    plugins,
    pull,
    push,
    run,
    show,
    train,
)

_FAILED, _WRONG_USAGE = 1, 2
_INTERRUPTED, _BROKEN_PIPE, _TERMINATED = 130, 141, 143  # as a shell reports SIGINT, SIGPIPE and SIGTERM
_COMMANDS = {
    "run": run,
    "measure": measure,
    "change": change,
    "train": train,
    "evaluate": evaluate,
    "compare": compare,
    "list": listing,
    "show": show,
    "plugins": plugins,
    "new": new,
    "check": check,
    "pull": pull,
    "push": push,
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="zoo", description="Segment 3D scans with collaborating agents.")
    parser.add_argument("--version", action="version", version=f"zoo {zoo_core.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.declare(command)
        command.add_argument(
            "--registry", action="append", default=[], metavar="FILE", help="a registry file of your own"
        )
        command.set_defaults(execute=module.execute)
    return parser


@contextmanager
def _showing_the_log() -> Iterator[None]:
    log, handler = logging.getLogger(zoo_core.__name__), logging.StreamHandler()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    It is 0 if all is done, 1 if some case failed or was rejected, and 2 for wrong usage.
    """
    arguments = _parser().parse_args(argv)
    try:
        with zoo_core.using_registry(*arguments.registry), _showing_the_log():
            return arguments.execute(arguments)
    except BrokenPipeError:
        return _BROKEN_PIPE
    except (ZooError, OSError) as error:
        print(f"zoo: {error if isinstance(error, BadCases) else one_line(error)}", file=sys.stderr)
        if isinstance(error, UsageError):
            return _WRONG_USAGE
        return _TERMINATED if isinstance(error, Stopped) else _FAILED
    except KeyboardInterrupt:
        print("zoo: interrupted", file=sys.stderr)
        return _INTERRUPTED


def console() -> NoReturn:
    # Huge pages spare large tensors most of their page faults. torch reads this when it is imported.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    gc.set_threshold(100_000)  # importing torch makes many objects and little garbage
    status = main()
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    os._exit(status)  # every file is closed, and tearing torch down would take a second
