"""Reading the files of zip and tar archives, without unpacking them to disk."""

import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from zoo_core.base.errors import InputError, one_line
from zoo_core.base.limits import check_unpacked_size

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_TAR_BYTES = 2_000_000_000
"""A tar archive can only be read from its start, so its files are held in memory."""
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    RuntimeError,
)


@dataclass(frozen=True, eq=False)
class Member:
    """A file in an archive, with as much of `Path` as reading needs."""

    archive: Path
    inside: PurePosixPath
    opener: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return self.inside.name

    def __str__(self) -> str:
        return f"{self.archive}{os.sep}{self.inside}"

    def is_file(self) -> bool:
        return True

    @contextmanager
    def open(self, mode: str = "rb") -> Iterator[IO[bytes]]:
        with _intact(), self.opener() as stream:
            yield stream


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and not os.path.isdir(path)


@contextmanager
def _intact() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"the archive is truncated, damaged or encrypted ({one_line(error)})") from error


def members(archive: Path) -> list[Member]:
    with _intact():
        found = _of_zip(archive) if archive.suffix.lower() == ".zip" else _of_tar(archive)
        return sorted(found, key=lambda member: member.inside)


def _of_zip(path: Path) -> Iterator[Member]:
    archive = zipfile.ZipFile(path)
    check_unpacked_size(sum(info.file_size for info in archive.infolist()), path.stat().st_size)
    for info in archive.infolist():
        if not info.is_dir():
            yield Member(path, PurePosixPath(info.filename), partial(archive.open, info))


def _of_tar(path: Path) -> Iterator[Member]:
    unpacked, packed = 0, path.stat().st_size
    with tarfile.open(path) as archive:
        for info in archive:
            unpacked += tarfile.BLOCKSIZE + info.size
            check_unpacked_size(unpacked, packed, MAX_TAR_BYTES)
            if info.isfile() and (stream := archive.extractfile(info)):
                yield Member(path, PurePosixPath(info.name), partial(io.BytesIO, stream.read()))
        # tarfile takes an archive that is cut off between two files for a whole one.
        assert archive.fileobj
        if not archive.fileobj.read(1):
            raise EOFError("it lacks its end")
