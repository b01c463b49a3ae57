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
"""A function that reads the echo with a given number, or the first echo if it is given None."""


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror or error})") from error


def scans_in(places: Sequence[Path]) -> dict[str, Reader]:
    """Return a reader for each scan in one file, or in folders that belong together.

    The keys are the numbers of the DICOM series. The key of a volume file is empty.
    """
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
    """Read one scan from a volume file or from DICOM.

    Args:
        path: A NIfTI, NRRD or MetaImage file; or DICOM in a folder, a zip archive or a multi-frame file.
        echo: Which of several echoes to read, numbered from 1. DICOM echoes are ordered by rising echo time.
            The default is the first.
        series: The number of the DICOM series to read, if there are several.
        all_echoes: Whether to read the other echoes too, into `Scan.all_echoes`.

    Returns:
        The image, and what its files say about how it was acquired.

    Raises:
        InputError: If the files are missing, damaged or without geometry, or if they do not hold exactly one
            series that fits. The message names the cause.

    Examples:
        >>> from zoo_core import read_scan
        >>> scan = read_scan("dicom")
        >>> scan.volume.voxels.shape, scan.echo_time_ms
        ((16, 16, 5), 5.0)
    """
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
    """Read one echo. With `all_echoes`, the scan holds the other echoes too."""
    scan = read(echo)
    if not all_echoes:
        return scan
    numbers = range(1, scan.echoes + 1)
    return replace(
        scan, all_echoes=tuple(scan if number == scan.echo else read(number) for number in numbers)
    )


def as_scan(source: Any, all_echoes: bool = False) -> Scan:
    """Make a scan of a path, a pair of voxels and affine, or any image that `Volume` takes."""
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


def read_volume(path: str | os.PathLike[str]) -> Volume:
    """Read a file that must hold exactly one volume, such as a label map.

    Unlike `read_scan`, it never picks the first of several volumes.

    Args:
        path: Any path that `read_scan` takes.

    Returns:
        The voxels and their affine.

    Raises:
        InputError: If the file cannot be read, or holds several volumes.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import read_volume
        >>> np.unique(read_volume("labels.nii.gz").voxels).tolist()
        [0, 1]
    """
    scan = read_scan(path)
    if scan.echoes > 1:
        raise InputError(f"it holds {scan.echoes} volumes, but a label map is one")
    return scan.volume
