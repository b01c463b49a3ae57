"""Finding a label scheme by its name, or reading one that the user spells out."""

import re

from zoo_core.base.errors import UsageError
from zoo_core.imaging.schemes import Scheme
from zoo_core.registry.entries import current

_MAPPING = re.compile(r"([a-z][a-z0-9_]*)=(\d+(?:\+\d+)*)")


def find_scheme(text: str) -> Scheme:
    """Look up a label scheme by its name, or read one that is spelled out.

    Args:
        text: The name of a scheme in the registry, a pipeline's own `scheme`, or a mapping such as
            `a=1,b=2+3,background=4`.

    Returns:
        What each label value means.

    Raises:
        UsageError: If the name is unknown, or the mapping is malformed or gives a value two meanings.

    Examples:
        >>> from zoo_core import find_scheme
        >>> scheme = find_scheme("core=1,shell=2+3,background=4")
        >>> scheme.structures, scheme.background
        ({'core': (1,), 'shell': (2, 3)}, (4,))
    """
    if "=" in text:
        parts = [_MAPPING.fullmatch(part) for part in "".join(text.lower().split()).strip(",").split(",")]
        if not all(parts):
            raise UsageError(f"the scheme {text!r} is not of the form name=1,other=2+3,background=4")
        entries = [(part[1], int(value)) for part in parts if part for value in part[2].split("+")]
        return Scheme.of("that you gave", entries)
    known, name = current(), text.strip()
    name = name if name in known.names("schemes") else name.lower()
    if name in known.names("schemes"):
        return Scheme.of(name, known.scheme(name))
    for config in known.configs():
        if config.scheme == name:
            return Scheme.of(name, ((structure, agent.label) for structure, agent in config.agents.items()))
    raise UsageError(f"no scheme is named {text!r}; {how_to_name()}")


def how_to_name() -> str:
    names = ", ".join(current().names("schemes"))
    return f"choose from {names}, or map the values: name=1,other=2+3,background=4"
