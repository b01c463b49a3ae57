"""Errors whose message is written for the user: one line that names the cause."""

from collections.abc import Sequence


class ZooError(Exception):
    """The base of every error that the user can put right.

    Its message names the cause and is written to be shown as it is, without a traceback.

    Examples:
        >>> import zoo_core
        >>> try:
        ...     zoo_core.read_scan("missing.nii.gz")
        ... except zoo_core.ZooError as error:
        ...     print(error)
        no such file or folder
    """


class UsageError(ZooError):
    """A name, setting or argument is wrong. The command line exits with status 2.

    Examples:
        >>> import zoo_core
        >>> try:
        ...     zoo_core.load_pipeline("my-run", device="tpu")
        ... except zoo_core.UsageError as error:
        ...     print(error)
        no device is named 'tpu'; choose from: auto, cpu, cuda
    """


class WrongType(UsageError, TypeError):
    """An argument has a type that zoo cannot take. The message lists the types that it can.

    It is both a `UsageError` and a `TypeError`.

    Examples:
        >>> import zoo_core
        >>> try:
        ...     zoo_core.Volume([1, 2, 3])
        ... except zoo_core.WrongType as error:
        ...     print(error)
        an object of type list is no image; give a path; a zoo_core.Volume; a nibabel, ...
    """


class InputError(ZooError):
    """A scan or label map cannot be used. The command line exits with status 1.

    Examples:
        >>> import zoo_core
        >>> try:
        ...     zoo_core.read_scan("scan.nii.gz", echo=2)
        ... except zoo_core.InputError as error:
        ...     print(error)
        it has no echo 2, but 1 in all
    """


class OutputError(ZooError):
    """The output folder is full or read-only, which stops the whole run."""


class BadCases(InputError):
    """A data set has problems. The message lists them all, one on each line.

    Args:
        problems: One description for each problem. They are kept in the attribute `problems`.

    Examples:
        >>> from zoo_core import BadCases
        >>> print(BadCases(["case1: its label map is empty", "case2: no such file"]))
        the data has 2 problems:
          case1: its label map is empty
          case2: no such file
    """

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(list(problems))
        self.problems = list(problems)

    def __str__(self) -> str:
        noun = "problems" if len(self.problems) > 1 else "problem"
        title = f"the data has {len(self.problems)} {noun}:"
        return "\n  ".join([title, *(" ".join(problem.split()) for problem in self.problems)])


class Stopped(ZooError):
    """SIGTERM ended a training run at a checkpoint. The command line exits with status 143."""


def one_line(error: BaseException) -> str:
    """Return the message of an exception without line breaks.

    Args:
        error: Any exception.

    Returns:
        Its message on one line, or the name of its type if it has no message.

    Examples:
        >>> from zoo_core import one_line
        >>> message = '''too many
        ...     slices'''
        >>> one_line(ValueError(message))
        'too many slices'
        >>> one_line(EOFError())
        'EOFError'
    """
    return " ".join(str(error).split()) or type(error).__name__


def described(error: BaseException) -> str:
    """Return an error's message on one line, after its type unless it is a `ZooError`."""
    return one_line(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {one_line(error)}"
