"""Finding the scans under a folder, without reading more than two headers of each."""

import errno
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from zoo_core.imaging.archives import is_archive
from zoo_core.imaging.dicom.files import is_slice_file
from zoo_core.imaging.formats import companions, looks_like_image, stem

NO_IMAGE = "it is no image"
IsOurs = Callable[[Collection[str]], bool]


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    """Volume files, archives, and whatever else may hold a scan. Reading them says what is wrong."""
    folders: list[Path] = field(default_factory=list)
    """Those that hold DICOM files, or cannot be listed."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    """Why each other file was left out."""

    def places(self) -> list[list[Path]]:
        """Each file alone, and the folders in groups that hold the same series."""
        groups = [[folder] for folder in self.folders]
        if len(groups) > 1:
            from zoo_core.imaging.dicom.folders import grouped

            groups = grouped(self.folders)
        return sorted([*groups, *([file] for file in self.files)])


def search(root: Path, is_ours: IsOurs = lambda _: False) -> Found:
    """Search at every depth. `is_ours` is given the names in each folder, and says whether to skip it."""
    found = Found()
    _walk(root, is_ours, frozenset(), found)
    return found


def _walk(folder: Path, is_ours: IsOurs, above: frozenset[str], found: Found) -> None:
    try:
        with os.scandir(folder) as entries:
            children = {entry.name: _is_folder(entry) for entry in entries}
    except OSError:
        found.folders.append(folder)
        return
    if (real := os.path.realpath(folder)) in above:
        found.passed_over[folder] = "it is a link to a folder above it"
        return
    if is_ours(children):
        return
    files = [folder / name for name, is_folder in sorted(children.items()) if not is_folder]
    _sort_out(folder, [file for file in files if not file.name.startswith(".")], found)
    for name in sorted(name for name, is_folder in children.items() if is_folder):
        if name.startswith("."):
            found.passed_over[folder / name] = "it is a hidden folder"
        else:
            _walk(folder / name, is_ours, above | {real}, found)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _sort_out(folder: Path, files: list[Path], found: Found) -> None:
    volumes = [file for file in files if stem(file) or is_archive(file)]
    taken = {part for file in volumes for part in companions(file)}
    unreadable = [
        file
        for file in files
        if file not in taken and (looks_like_image(file.name) or _is_lost_folder(file))
        if not is_slice_file(file)
    ]
    found.files += [*volumes, *unreadable]
    taken.update(unreadable)
    others = [file for file in files if file not in taken]
    if any(map(is_slice_file, others)):
        found.folders.append(folder)  # reading it will sort its files out
    else:
        found.passed_over |= dict.fromkeys(others, NO_IMAGE)


def _is_lost_folder(path: Path) -> bool:
    """Whether it is a link without a suffix whose target is gone, as when a drive is not mounted."""
    if path.suffix or not path.is_symlink():
        return False
    try:
        path.stat()
    except OSError as error:
        return error.errno != errno.ELOOP
    return False
