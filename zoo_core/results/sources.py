"""The inputs behind the paths that a user names. Each gives one case, or one for each DICOM series."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import printable, short_hash
from zoo_core.base.sheets import TABLE_SUFFIXES
from zoo_core.base.tables import path_in, read_table
from zoo_core.imaging.dicom.files import is_dicomdir
from zoo_core.imaging.discovery import search
from zoo_core.imaging.formats import companions, header_of, stem
from zoo_core.imaging.reading import Contents
from zoo_core.imaging.scan import Scan
from zoo_core.results.record import LABELS, RESULT, Result

_IMAGE = {"image": ("path", "file", "scan", "input", "image path", "file path", "filename")}
_ID = re.compile(r"(.*-[0-9a-f]{10})(-series[\d.]+)?")
_LONGEST_NAME = 48


@dataclass(frozen=True)
class Source:
    """Of its path, only what the user has typed and what lies below that may reach an output."""

    places: tuple[Path, ...]
    """A file, or the folders that hold one set of DICOM files."""
    named: str
    """The path as the user typed it."""
    within_study: tuple[str, ...]
    """The end of its path that stays the same when the study is moved."""
    met: bool = False
    """Whether it was found by searching a folder tree. Such a source is passed over if it holds no scan."""
    columns: dict[str, str] = field(default_factory=dict)
    """The other cells of its row in a manifest."""
    given_id: str | None = None
    """Replaces the id that follows from its path, as when its cases were made while it lay elsewhere."""

    @classmethod
    def at(cls, *places: Path, root: Path | None = None, met: bool = False) -> "Source":
        below = places[0].relative_to(root).parts if root else ()
        absolute = tuple(Path(os.path.abspath(place)) for place in places)
        return cls(absolute, printable(str(places[0])), below or places[0].parts[-1:], met)

    @cached_property
    def location(self) -> str:
        """A hash of its full path, which tells sources of the same name apart."""
        return short_hash(os.fsencode(os.path.realpath(self.places[0])), 10)

    @property
    def name(self) -> str:
        typed = Path(self.named)
        return re.sub(r"[^\w.-]+", "_", stem(typed) or typed.name).strip("._-")[:_LONGEST_NAME] or "scan"

    @property
    def id(self) -> str:
        return self.given_id or f"{self.name}-{self.location}"

    def case(self, series: str, contents: Contents) -> str:
        alone = list(contents.scans or contents.problems) == [series]
        return self.id if alone else f"{self.id}-series{series}"

    def as_typed(self, text: str) -> str:
        """Rewrite the full paths in a message as the user has typed them."""
        full, typed = self.places[0], Path(self.named)
        while typed.name == full.name and typed.name:
            full, typed = full.parent, typed.parent
        before = f"{typed}{os.sep}" if typed.parts else ""
        return printable(text if full == typed else text.replace(os.path.join(full, ""), before))

    def stamp(self, with_times: bool = True) -> str | None:
        """Return a hash of the names, sizes and times of its files, or None if they cannot be listed."""
        try:
            states = [(file.name, file.stat()) for place in self.places for file in _files_of(place)]
        except OSError:
            return None
        return short_hash([(name, s.st_size, s.st_mtime_ns if with_times else 0) for name, s in states])


def _files_of(place: Path) -> list[Path]:
    if not os.path.isdir(place):
        return companions(header_of(place))
    return [
        file for file in sorted(place.iterdir()) if not file.name.startswith(".") and os.path.isfile(file)
    ]


def fingerprint(scan: Scan) -> str:
    """A hash of all that a scan's result depends on, however its files are named, packed or dated."""
    voxels = scan.volume.voxels
    digest = hashlib.sha256(
        ascii([voxels.shape, scan.volume.affine.round(3).tolist(), scan.stated_side]).encode()
    )
    digest.update(np.ascontiguousarray(voxels.T).data)
    return digest.hexdigest()[:16]


def source_of(case: str) -> str | None:
    """The id of the source that a case's folder is named for."""
    return parts[1] if (parts := _ID.fullmatch(case)) else None


def location_of(result: Result) -> str:
    """The hash of where a case's input lay when it was last seen."""
    return result.location or (source_of(result.case) or "").rpartition("-")[2]


def find_sources(
    inputs: Iterable[str | os.PathLike[str]], passed_over: dict[str, str] | None = None
) -> list[Source]:
    """List the named files, the scans in folders at any depth, and the rows of manifests, each once.

    `passed_over` gets the reason for each file in those folders that belongs to no source.
    """
    found: dict[str, Source] = {}
    passed_over = {} if passed_over is None else passed_over
    for path in map(Path, inputs):
        if not os.path.exists(path):
            raise UsageError(f"{path}: no such file or folder")
        is_manifest = path.suffix.lower() in TABLE_SUFFIXES and path.is_file()
        for source in _listed(path, passed_over) if is_manifest else _under(path, path, passed_over):
            earlier = found.get(source.location, source)
            if earlier.columns and source.columns and earlier.columns != source.columns:
                raise UsageError(
                    f"{source.named} is listed twice, with different values in the other columns"
                )
            if earlier.places[0] != source.places[0]:
                passed_over[source.named] = f"it is {earlier.named} under another name"
            found[source.location] = replace(
                earlier, met=earlier.met and source.met, columns=earlier.columns or source.columns
            )
    return list(found.values())


def _under(path: Path, study: Path, passed_over: dict[str, str]) -> list[Source]:
    if is_dicomdir(path):
        path = path.parent
    root = study if path.is_relative_to(study) else path
    if not os.path.isdir(path):
        return [Source.at(path, root=root)]
    found = search(path, lambda names: RESULT in names and LABELS in names)
    passed_over |= {printable(str(file)): why for file, why in found.passed_over.items()}
    groups = found.places()
    # A folder without scans stays a source, so that it fails with its reason.
    return [Source.at(*group, root=root, met=len(groups) > 1) for group in groups or [[path]]]


def _listed(table: Path, passed_over: dict[str, str]) -> Iterator[Source]:
    try:
        rows = read_table(table, _IMAGE)
    except InputError as error:
        raise UsageError(str(error)) from None
    if not rows:
        raise UsageError(f"{table} lists no scans")
    if empty := [row.where for row in rows if not row["image"]]:
        raise UsageError(f"{empty[0]} names no image")
    for row in rows:
        columns = {heading: cell for heading, cell in row.cells.items() if heading != "image"}
        for source in _under(path_in(table, row["image"]), table.parent, passed_over):
            yield replace(source, columns=columns)
