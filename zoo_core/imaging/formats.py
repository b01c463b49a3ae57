"""The file formats that hold a whole volume, known by their suffixes in any letter case."""

import re
from pathlib import Path

from zoo_core.imaging.nifti import nifti_description, read_nifti_scan
from zoo_core.imaging.other_formats import read_metaimage, read_nrrd

READERS = {
    ".nii.gz": read_nifti_scan,
    ".nii": read_nifti_scan,
    ".nrrd": read_nrrd,
    ".nhdr": read_nrrd,
    ".mha": read_metaimage,
    ".mhd": read_metaimage,
}


def suffix(path: Path) -> str | None:
    name = path.name.lower()
    return next((end for end in READERS if name.endswith(end)), None)


def stem(path: Path) -> str | None:
    """The name of a volume's file without its suffix; None for any other file."""
    end = suffix(path)
    return path.name[: -len(end)] if end else None


def companions(path: Path) -> list[Path]:
    """List a file and, if it is only a header, the files of the same name that hold its voxels."""
    if suffix(path) not in (".mhd", ".nhdr"):
        return [path]
    return [path, *filter(Path.exists, map(path.with_suffix, (".raw", ".zraw", ".raw.gz", ".RAW")))]


def stated_scheme(path: Path) -> str | None:
    """The scheme that one of zoo's own label maps names in its header."""
    is_nifti = READERS.get(suffix(path) or "") is read_nifti_scan
    stated = re.fullmatch(r"zoo labels, scheme (\S+)", nifti_description(path)) if is_nifti else None
    return stated[1] if stated else None
