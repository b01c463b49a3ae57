"""Errors whose message is written for the user: one line that names the cause."""

from collections.abc import Sequence


class ZooError(Exception):
    """Something that the user can put right."""


class UsageError(ZooError):
    """A wrong name, setting or argument. The command line exits with status 2."""


class WrongType(UsageError, TypeError):
    """An argument of a type that zoo cannot take. The message lists the types that it can."""


class InputError(ZooError):
    """A scan or label map that cannot be used. The command line exits with status 1."""


class NoScan(InputError):
    """A folder or archive that holds nothing to segment. Met on the way through a tree, it is passed over."""


class OutputError(ZooError):
    """The output folder is full or read-only, which stops the whole run."""


class BadCases(InputError):
    """Everything that is wrong with a data set, a line for each problem."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(list(problems))
        self.problems = list(problems)

    def __str__(self) -> str:
        title = f"the data has {len(self.problems)} problem{'s' * (len(self.problems) > 1)}:"
        return "\n  ".join([title, *(" ".join(problem.split()) for problem in self.problems)])


class Stopped(ZooError):
    """SIGTERM ended a training run at a checkpoint. The command line exits with status 143."""


def one_line(error: BaseException) -> str:
    """The message of any exception, without line breaks."""
    return " ".join(str(error).split()) or type(error).__name__


def described(error: BaseException) -> str:
    """One line, with the type of an error that was not written for the user."""
    return one_line(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {one_line(error)}"
