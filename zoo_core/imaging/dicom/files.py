"""Which files are DICOM, in folders and in zip archives. Imports no pydicom."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from zoo_core.base.errors import InputError, one_line

File = Path | zipfile.Path
MAX_ARCHIVE_BYTES = 16_000_000_000
_PREAMBLE_BYTES = 128
_OPENING_BYTES = _PREAMBLE_BYTES + len(b"DICM")
ARCHIVE_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def is_slice_file(file: File) -> bool:
    """Tell whether a file is DICOM by its content, or claims to be by the suffix `.dcm`.

    Args:
        file: A path on disk or in a zip archive.

    Returns:
        True for a DICOM file. Hidden files, folders and a `DICOMDIR` give False.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.imaging import is_slice_file
        >>> is_slice_file(Path("dicom/slice0")), is_slice_file(Path("scan.nii.gz"))
        (True, False)
    """
    if file.name.startswith(".") or file.name.upper() == "DICOMDIR" or not file.is_file():
        return False
    if file.name.lower().endswith(".dcm"):
        return True
    return _opening(file)[_PREAMBLE_BYTES:] == b"DICM"


def _opening(file: File) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_OPENING_BYTES)


def slice_files(places: Sequence[Path]) -> list[File]:
    """List the DICOM files among `places`, directly in its folders, and at any depth in its archives."""
    found: list[File] = []
    for place in places:
        if is_archive(place):
            found += _in_archive(place)
        else:
            found += _slices_among(sorted(place.iterdir()) if place.is_dir() else [place])
    return found


def _slices_among(files: Sequence[File]) -> list[File]:
    """Pick the DICOM files, and any file that is named like them but cut off before its DICM mark."""
    pattern = {file: re.sub(r"\d+", "0", str(file)) for file in files}
    slices = set(filter(is_slice_file, files))
    usual = {pattern[file] for file in slices}
    return [
        f
        for f in files
        if f in slices or (pattern[f] in usual and f.is_file() and len(_opening(f)) < _OPENING_BYTES)
    ]


def _in_archive(path: Path) -> list[File]:
    try:
        archive = zipfile.ZipFile(path)
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_ARCHIVE_BYTES:
            raise InputError(
                f"the archive unpacks to {size:,} bytes, over the limit of {MAX_ARCHIVE_BYTES:,}"
            )
        root = zipfile.Path(archive)
        return _slices_among([root / name for name in sorted(archive.namelist())])
    except ARCHIVE_DAMAGE as error:
        raise InputError(f"the archive is truncated, damaged or encrypted ({one_line(error)})") from error
