"""The one way from a path to a scan."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, NoScan, UsageError
from zoo_core.imaging.dicom.files import is_archive, is_slice_file
from zoo_core.imaging.discovery import places_under
from zoo_core.imaging.formats import READERS, suffix
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume

Reader = Callable[[int | None], Scan]
"""From the number of an echo, or None for the first, to its scan."""


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror or error})") from error


def scans_in(places: Sequence[Path]) -> dict[str, Reader]:
    """Of one file, or of folders that belong together. DICOM series go by their numbers."""
    first = places[0]
    with _readable():
        if not first.exists():
            raise InputError("no such file or folder")
        if first.is_file() and (end := suffix(first)):
            return {"": _readable()(partial(READERS[end], first))}
        if first.is_dir() or is_archive(first) or is_slice_file(first):
            from zoo_core.imaging.dicom.series import find_series

            return {series.name: _readable()(series.read) for series in find_series(places)}
    raise InputError(f"neither a volume ({', '.join(READERS)}) nor DICOM")


def read_scan(
    path: str | os.PathLike[str],
    echo: int | None = None,
    series: int | str | None = None,
    all_echoes: bool = False,
) -> Scan:
    """Read a volume file, or DICOM in a folder, a zip archive or a multi-frame file."""
    path, found = Path(path), list[tuple[str, Reader]]()
    with _readable():
        groups = [group for group in places_under(path) if group[0].is_dir()] if path.is_dir() else []
    for group in groups or [[path]]:
        try:
            found += scans_in(group).items()
        except NoScan:
            if len(groups) < 2:
                raise
    chosen = [read for name, read in found if series is None or name == str(series)]
    if len(chosen) != 1:
        numbers = ", ".join(name for name, _ in found) or "none"
        raise InputError(f"one DICOM series is needed, and its usable series are: {numbers}; choose one")
    return read_echoes(chosen[0], echo, all_echoes)


def read_echoes(read: Reader, echo: int | None, all_echoes: bool) -> Scan:
    """The scan of one echo, which with `all_echoes` holds the others too."""
    scan = read(echo)
    if not all_echoes:
        return scan
    numbers = range(1, scan.echoes + 1)
    return replace(
        scan, all_echoes=tuple(scan if number == scan.echo else read(number) for number in numbers)
    )


def as_scan(source: Any, all_echoes: bool = False) -> Scan:
    """From a scan, a path, a pair of voxels and affine, or any image that `Volume` takes."""
    if isinstance(source, str | os.PathLike):
        return read_scan(source, all_echoes=all_echoes)
    is_pair = isinstance(source, tuple) and len(source) == 2
    scan = source if isinstance(source, Scan) else Scan(Volume(*source) if is_pair else Volume(source))
    if all_echoes and not scan.all_echoes:
        if scan.echoes > 1:
            raise UsageError(
                "an analysis needs every echo; read the scan with read_scan(path, all_echoes=True)"
            )
        return replace(scan, all_echoes=(scan,))
    return scan


def read_volume(path: Path) -> Volume:
    """A label map: one volume, never the first of several."""
    scan = read_scan(path)
    if scan.echoes > 1:
        raise InputError(f"it holds {scan.echoes} volumes, but a label map is one")
    return scan.volume
