"""The inputs behind the paths that a user names. Each gives one case, or one for each DICOM series."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.files import printable
from zoo_core.base.tables import path_in, read_table
from zoo_core.imaging.discovery import places_under
from zoo_core.imaging.formats import companions, stem
from zoo_core.results.record import LABELS, RESULT

_MANIFESTS = (".csv", ".tsv", ".txt")
_IMAGE = {"image": ("path", "file", "scan", "input", "image path", "file path", "filename")}
_ID = re.compile(r"(.*-[0-9a-f]{10})(-series[\d.]+)?")


@dataclass(frozen=True)
class Source:
    places: tuple[Path, ...]
    """A file, or the folders that hold one set of DICOM files."""
    named: str
    """The path as the user typed it."""
    met: bool = False
    """Whether it was found by searching a folder tree. Such a source is skipped if it holds no scan."""
    columns: dict[str, str] = field(default_factory=dict)
    """The other cells of its row in a manifest."""

    @classmethod
    def at(cls, *places: Path, met: bool = False) -> "Source":
        return cls(tuple(Path(os.path.abspath(place)) for place in places), printable(str(places[0])), met)

    @cached_property
    def id(self) -> str:
        """The source's name, and a hash of its full path that tells sources of the same name apart."""
        path = self.places[0].resolve()
        name = re.sub(r"[^\w.-]+", "_", stem(path) or path.name).strip("._-")[:48]
        return f"{name or 'scan'}-{hashlib.sha256(bytes(path)).hexdigest()[:10]}"

    def case(self, series: str, siblings: Collection[str]) -> str:
        return self.id if len(siblings) == 1 else f"{self.id}-series{series}"

    def stamp(self) -> str | None:
        """Return a hash of the names, sizes and times of its files, or None if they cannot be listed."""
        try:
            files = [f for p in self.places for f in (sorted(p.iterdir()) if p.is_dir() else companions(p))]
            states = [
                (f.name, (s := f.stat()).st_size, s.st_mtime_ns) for f in files if _counts(f, self.places)
            ]
        except OSError:
            return None
        return hashlib.sha256(ascii(states).encode()).hexdigest()[:16]


def _counts(file: Path, places: Collection[Path]) -> bool:
    return file in places or (not file.name.startswith(".") and file.is_file())


def source_of(case: str) -> str | None:
    """The id of the source that a case's folder is named for."""
    return parts[1] if (parts := _ID.fullmatch(case)) else None


def find_sources(inputs: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """List the named files, the scans in folders at any depth, and the rows of manifests, each once."""
    found: dict[str, Source] = {}
    for path in map(Path, inputs):
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        for source in _listed(path) if path.suffix.lower() in _MANIFESTS and path.is_file() else _under(path):
            earlier = found.get(source.id, source)
            if earlier.columns and source.columns and earlier.columns != source.columns:
                raise UsageError(
                    f"{source.named} is listed twice, with different values in the other columns"
                )
            found[source.id] = replace(
                earlier, met=earlier.met and source.met, columns=earlier.columns or source.columns
            )
    return list(found.values())


def _under(path: Path) -> list[Source]:
    groups = places_under(path, lambda names: RESULT in names and LABELS in names) if path.is_dir() else []
    # A folder without scans stays a source, so that it fails with its reason.
    return [Source.at(*group, met=len(groups) > 1) for group in groups] or [Source.at(path)]


def _listed(table: Path) -> Iterator[Source]:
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
        yield from (replace(source, columns=columns) for source in _under(path_in(table, row["image"])))
