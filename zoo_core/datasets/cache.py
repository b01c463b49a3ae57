"""Files that a data set derives once, and keeps in the cache folder of a run."""

import zlib
from collections.abc import Callable
from pathlib import Path

from zoo_core.base.files import atomic, sha256
from zoo_core.interfaces.items import Item

_KEY_DIGITS = 24


def cached(item: Item, cache: Path, write: Callable[[Path], object]) -> Path:
    """The folder for what is derived from an item's label map. If it is new, `write` fills it."""
    assert item.scheme
    meaning = zlib.crc32(ascii(sorted(item.scheme.structures.items())).encode())
    folder = cache / f"{sha256(item.labels)[:_KEY_DIGITS]}-{meaning:08x}"
    if not folder.exists():
        with atomic(folder) as new:
            new.mkdir()
            write(new)
    return folder
