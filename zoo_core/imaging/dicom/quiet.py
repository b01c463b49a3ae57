"""Holding back pydicom's warnings while zoo reads or writes, since they may quote a patient's name."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FILTER = ("ignore", None, Warning, re.compile(r"(pydicom|highdicom)\b"), 0)


@contextmanager
def without_warnings() -> Iterator[None]:
    """Ignore the warnings of pydicom and highdicom inside the block.

    `warnings.catch_warnings` is not used, since it would put back a stale list of filters when two threads
    overlap.
    """
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, _FILTER)
    try:
        yield
    finally:
        with suppress(ValueError):  # the program has reset its filters meanwhile
            filters.remove(_FILTER)
