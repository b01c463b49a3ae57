"""Writing that leaves either the whole result or none of it."""

import hashlib
import os
import platform
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zoo_core.base.errors import OutputError

_PARTIAL = ".partial-"
_PREVIOUS = ".previous"
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_ABANDONED_SECONDS = 3600
_PROBE_BYTES = 4096


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.parent / f"{_PARTIAL}{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:12]}"
    scratch.mkdir()
    try:
        yield scratch / target.name
        if target.is_dir() and (scratch / target.name).is_dir():
            os.replace(target, scratch / f"{target.name}{_PREVIOUS}")
        os.replace(scratch / target.name, target)
    finally:
        _clear(scratch)


def _clear(scratch: Path) -> None:
    """Remove a scratch folder, but first put back a folder that was moved aside and never replaced."""
    for previous in scratch.glob(f"*{_PREVIOUS}"):
        if not (target := scratch.parent / previous.name.removesuffix(_PREVIOUS)).exists():
            os.replace(previous, target)
    shutil.rmtree(scratch, ignore_errors=True)


def recover(folder: Path) -> None:
    """Undo what writers that were killed have left in `folder`."""
    for scratch in folder.glob(f"{_PARTIAL}*-*-*"):
        with suppress(OSError, ValueError):
            if _is_abandoned(scratch):
                _clear(scratch)


def _is_abandoned(scratch: Path) -> bool:
    host, process, _ = scratch.name.removeprefix(_PARTIAL).split("-")
    if host == _HOST and os.name == "posix":
        try:
            os.kill(int(process), 0)  # signal 0 only asks whether the process exists
        except ProcessLookupError:
            return True
    return time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"the output folder {folder} cannot be written: {error.strerror or error}"
        ) from error


def require_writable(folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(_PROBE_BYTES))


def write_text(target: Path, text: str) -> None:
    with atomic(target) as path:
        path.write_text(text, encoding="utf-8", newline="")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_hash(content: object, digits: int = 16) -> str:
    """The first digits of the sha256 of some bytes, or of any other value as `ascii` writes it."""
    encoded = content if isinstance(content, bytes) else ascii(content).encode()
    return hashlib.sha256(encoded).hexdigest()[:digits]


PathLike = str | os.PathLike[str]


def printable(text: str) -> str:
    """Escape what is not valid Unicode. File names may hold such bytes, but JSON and CSV may not."""
    return text.encode(errors="backslashreplace").decode()
