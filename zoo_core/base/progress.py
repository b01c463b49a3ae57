"""What zoo says of its progress. As a library it only logs; the command line shows that log."""

import logging
from typing import Any

from tqdm import tqdm

log = logging.getLogger("zoo_core")


def progress_bar(
    items: Any = None,
    desc: str | None = None,
    total: int | None = None,
    disable: bool = False,
    **options: Any,
) -> tqdm:
    """A bar on stderr, which is drawn only if zoo's logger is set to INFO or lower."""
    return tqdm(items, desc, total, disable=disable or not log.isEnabledFor(logging.INFO), **options)
