"""Writing that leaves either the whole result or none of it."""

import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _partial(target: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(target.name)):08x}-"


def sweep(target: Path) -> None:
    """Remove what killed writers of `target` have left. The caller must be its only writer."""
    for scratch in target.parent.glob(f"{_partial(target)}*"):
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.parent / f"{_partial(target)}{uuid.uuid4().hex}"
    scratch.mkdir()
    previous = scratch / f"{target.name}.previous"
    try:
        yield scratch / target.name
        if target.is_dir() and (scratch / target.name).is_dir():
            os.replace(target, previous)
        os.replace(scratch / target.name, target)
    finally:
        if previous.exists() and not target.exists():
            os.replace(previous, target)
        shutil.rmtree(scratch, ignore_errors=True)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as path:
        path.write_text(text, encoding="utf-8", newline="")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
