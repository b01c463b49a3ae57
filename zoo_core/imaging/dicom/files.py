"""Which files are DICOM, in folders and in archives. Imports no pydicom."""

import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path

from zoo_core.imaging.archives import Member, is_archive, members

File = Path | Member
_PREAMBLE_BYTES = 128
_OPENING_BYTES = _PREAMBLE_BYTES + len(b"DICM")
_FIRST_GROUPS = (0x0002, 0x0008)  # a file without a preamble begins with an attribute of one of these
_LAST_FIRST_ELEMENT = 0x0020
_LONGEST_FIRST_VALUE = 256
_FIRST_VALUE_TYPES = (b"UL", b"OB", b"CS", b"DA", b"UI")


def is_dicomdir(file: File) -> bool:
    return file.name.upper() == "DICOMDIR" and file.is_file()


def is_slice_file(file: File) -> bool:
    """Tell whether a file is DICOM by its content, or claims to be by the suffix `.dcm`.

    Args:
        file: A path on disk, or a member of an archive.

    Returns:
        True for a DICOM file, with or without its preamble, and for a file that cannot be opened to see.
            Hidden files, folders and a `DICOMDIR` give False.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.imaging import is_slice_file
        >>> is_slice_file(Path("dicom/slice0")), is_slice_file(Path("scan.nii.gz"))
        (True, False)
    """
    if file.name.startswith(".") or not file.is_file() or is_dicomdir(file):
        return False
    if file.name.lower().endswith(".dcm"):
        return True
    try:
        opening = _opening(file)
    except OSError:
        return True  # reading it will say what is wrong
    return opening[_PREAMBLE_BYTES:] == b"DICM" or begins_with_attribute(opening)


def begins_with_attribute(opening: bytes) -> bool:
    if len(opening) < _OPENING_BYTES:
        return False
    group, element, length = struct.unpack_from("<HHL", opening)
    has_value = opening[4:6] in _FIRST_VALUE_TYPES or 0 < length <= _LONGEST_FIRST_VALUE
    return group in _FIRST_GROUPS and element <= _LAST_FIRST_ELEMENT and has_value


def _opening(file: File) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_OPENING_BYTES)


def files_in(places: Sequence[Path]) -> list[File]:
    """List the files among `places`, directly in its folders, and at any depth in its archives."""
    found: list[File] = []
    for place in places:
        if is_archive(place):
            found += members(place)
        else:
            paths = sorted(place.iterdir()) if place.is_dir() else [place]
            found += [path for path in paths if os.path.isfile(path)]
    return [file for file in found if not file.name.startswith(".")]


def name_pattern(file: File) -> str:
    """What the names of a series' files mostly have in common."""
    return re.sub(r"\d+", "0", str(file))


def slices_among(files: Sequence[File]) -> list[File]:
    """Pick the DICOM files, and any file that is named like them but cut off before its DICM mark."""
    slices = set(filter(is_slice_file, files))
    usual = set(map(name_pattern, slices))
    return [
        f for f in files if f in slices or (name_pattern(f) in usual and len(_opening(f)) < _OPENING_BYTES)
    ]


def slice_files(places: Sequence[Path]) -> list[File]:
    return slices_among(files_in(places))
