"""Errors whose message is written for the user: one line that names the cause."""


class ZooError(Exception):
    """Something that the user can put right."""


class UsageError(ZooError):
    """A wrong name, setting or argument. The command line exits with status 2."""


class InputError(ZooError):
    """A scan or label map that cannot be used. The command line exits with status 1."""


def one_line(error: BaseException) -> str:
    """The message of any exception, without line breaks."""
    return " ".join(str(error).split()) or type(error).__name__
