"""Finding the scans under a folder, without reading more than two headers of each."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from zoo_core.imaging.dicom.files import is_archive, is_slice_file
from zoo_core.imaging.formats import stem


def places_under(
    root: Path, is_ours: Callable[[Collection[str]], bool] = lambda _: False
) -> list[list[Path]]:
    """List the scans under `root`: each volume file or archive, and each group of DICOM folders.

    `is_ours` is given the names in each folder, and says whether to skip that folder.
    """
    files, folders = list[Path](), list[Path]()
    for path, is_folder in _walk(root, is_ours, frozenset()):
        (folders if is_folder else files).append(path)
    groups = [[folder] for folder in folders]
    if len(folders) > 1:
        from zoo_core.imaging.dicom.folders import grouped

        groups = grouped(folders)
    return sorted([*groups, *([file] for file in files)])


def _walk(
    folder: Path, is_ours: Callable[[Collection[str]], bool], above: frozenset[Path]
) -> Iterator[tuple[Path, bool]]:
    try:
        with os.scandir(folder) as entries:
            children = {entry.name: entry.is_dir() for entry in entries if not entry.name.startswith(".")}
        if (real := folder.resolve()) in above or is_ours(children):
            return  # a loop of links, or one of our own results
        paths = {folder / name: is_folder for name, is_folder in sorted(children.items())}
        has_slices = any(
            is_slice_file(path) for path, is_folder in paths.items() if not (is_folder or stem(path))
        )
    except OSError:
        yield folder, True  # reading it will say what is wrong
        return
    if has_slices:
        yield folder, True
    for path, is_folder in paths.items():
        if is_folder:
            yield from _walk(path, is_ours, above | {real})
        elif stem(path) or is_archive(path):
            yield path, False
