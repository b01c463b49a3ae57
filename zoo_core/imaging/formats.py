"""The file formats that hold a whole volume, known by their suffixes in any letter case."""

import os
import re
from contextlib import suppress
from pathlib import Path

from zoo_core.imaging.nifti import nifti_description, read_nifti_scan
from zoo_core.imaging.other_formats import data_files, read_metaimage, read_nrrd

READERS = {
    ".nii.gz": read_nifti_scan,
    ".nii": read_nifti_scan,
    ".hdr": read_nifti_scan,
    ".hdr.gz": read_nifti_scan,
    ".seg.nrrd": read_nrrd,
    ".nrrd": read_nrrd,
    ".nhdr": read_nrrd,
    ".mha": read_metaimage,
    ".mhd": read_metaimage,
}
_UNREAD = re.compile(
    r"\.(img|mg[hz]|mnc|par|rec|gipl|brik|vff|fdf|h5|hdf5|im|np[yz]|7z|rar|iso)(\.gz)?$"
    r"|\.(nii|nrrd|mha|dcm|tar)\.(gz|bz2|xz|zst)$",
    re.IGNORECASE,
)


def suffix(path: Path) -> str | None:
    name = path.name.lower()
    return next((end for end in READERS if name.endswith(end)), None)


def stem(path: Path) -> str | None:
    """The name of a volume's file without its suffix; None for any other file."""
    end = suffix(path)
    return path.name[: -len(end)] if end else None


def looks_like_image(name: str) -> bool:
    """Whether a file of this name probably holds a scan, even if in a format that zoo does not read."""
    return bool(_UNREAD.search(name) or suffix(Path(name)))


def header_of(path: Path) -> Path:
    """Return the header of a NIfTI pair if `path` is its image, and otherwise `path`."""
    header = _other_of_pair(path, "img", "hdr")
    return header if os.path.isfile(header) else path


def _other_of_pair(path: Path, own: str, other: str) -> Path:
    def swap(found: re.Match[str]) -> str:
        return other.upper() if found[0].isupper() else other

    return path.parent / re.sub(rf"(?<=\.){own}(?=(\.gz)?$)", swap, path.name, flags=re.IGNORECASE)


def companions(path: Path) -> list[Path]:
    """List a file and, if it is only a header, the files that hold its voxels."""
    found = []
    if suffix(path) in (".hdr", ".hdr.gz"):
        found = [_other_of_pair(path, "hdr", "img")]
    elif suffix(path) in (".mhd", ".nhdr"):
        with suppress(OSError):
            found = data_files(path)
    return [path, *filter(os.path.isfile, found)]


def stated_scheme(path: Path) -> str | None:
    """The scheme that one of zoo's own label maps names in its header."""
    is_nifti = READERS.get(suffix(path) or "") is read_nifti_scan
    stated = re.fullmatch(r"zoo labels, scheme (\S+)", nifti_description(path)) if is_nifti else None
    return stated[1] if stated else None
