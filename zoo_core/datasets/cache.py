"""Files that a data set derives once, and keeps in the cache folder of a run."""

import zlib
from collections.abc import Callable
from pathlib import Path

from zoo_core.base.files import atomic, sha256
from zoo_core.imaging.formats import companions
from zoo_core.interfaces.items import Item

_KEY_DIGITS = 24


def cached(item: Item, cache: Path, write: Callable[[Path], object]) -> Path:
    """Return the cache folder for files that are derived from a label map, filling it on first use.

    The folder is named for the content of the label file and for its scheme, so a change to either gives a
    new folder.

    Args:
        item: A case that has a scheme.
        cache: The cache folder that `DatasetPlugin.open` was given.
        write: A function that fills the empty folder which it is given. If it fails, nothing is kept.

    Returns:
        The filled folder.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import find_scheme
        >>> from zoo_core.datasets import cached
        >>> from zoo_core.interfaces import Item
        >>> item = Item("case1", Path("labels.nii.gz"), scheme=find_scheme("blob=1"))
        >>> first = cached(item, Path("cache"), lambda folder: print("deriving"))
        deriving
        >>> cached(item, Path("cache"), lambda folder: print("deriving")) == first
        True
    """
    assert item.scheme
    meaning = zlib.crc32(ascii(sorted(item.scheme.structures.items())).encode())
    content, *of_data_files = (sha256(file)[:_KEY_DIGITS] for file in companions(item.labels))
    if of_data_files:
        content += f"-{zlib.crc32(ascii(of_data_files).encode()):08x}"
    folder = cache / f"{content}-{meaning:08x}"
    if not folder.exists():
        with atomic(folder) as new:
            new.mkdir()
            write(new)
    return folder
