"""Finding the cases in the paths that a user names."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from zoo_core.errors import UsageError
from zoo_core.imaging.dicom import is_slice_file
from zoo_core.imaging.reading import stem
from zoo_core.output.record import LABELS, RESULT


@dataclass(frozen=True)
class Case:
    path: Path

    @property
    def id(self) -> str:
        """The input's name, and a hash of its full path that keeps namesakes apart."""
        path = Path(os.path.abspath(self.path))
        name = re.sub(r"[^\w.-]+", "_", stem(path) or path.name).strip("._-")[:48]
        return f"{name or 'scan'}-{hashlib.sha256(bytes(path.resolve())).hexdigest()[:10]}"


def find_cases(inputs: Iterable[str | os.PathLike[str]]) -> list[Case]:
    """A file is a case. In a folder, at any depth, each NIfTI file and each folder of DICOM files is one."""
    paths: list[Path] = []
    for path in map(Path, inputs):
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        # A folder without scans stays a case, so that it fails with its reason.
        paths += (list(_scans_in(path)) if path.is_dir() else []) or [path]
    return list({path.resolve(): Case(path) for path in paths}.values())


def _scans_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    try:
        children = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        if folder.resolve() in above or {RESULT, LABELS} <= {path.name for path in children}:
            return  # a loop of links, or one of our own results
        has_slices = any(map(is_slice_file, children))
    except OSError:
        children, has_slices = [], True  # reading it will say what is wrong
    if has_slices:
        yield folder
    for path in children:
        if path.is_dir():
            yield from _scans_in(path, above | {folder.resolve()})
        elif stem(path) is not None:
            yield path
