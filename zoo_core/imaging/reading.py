"""The one way from a path to a scan."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, UsageError
from zoo_core.imaging.archives import Member, is_archive
from zoo_core.imaging.dicom.files import File, files_in, is_dicomdir, is_slice_file, slices_among
from zoo_core.imaging.discovery import NO_IMAGE, search
from zoo_core.imaging.formats import READERS, companions, header_of, looks_like_image, suffix
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.slicer import is_segmentation, read_segmentation
from zoo_core.imaging.volume import Volume

Reader = Callable[[int | None, str | None], Scan]
"""A function that reads the echo with a given number, of a given kind of image. None means the default."""


@dataclass
class Contents:
    """What one file holds, or folders that belong together.

    The keys are the numbers of the DICOM series. The key of a volume file is empty.
    """

    scans: dict[str, Reader] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why images beside the scans form no scan."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why each file that is no part of a scan was left out, by its path."""

    def why_empty(self) -> str:
        reasons = sorted(set(self.passed_over.values()) - {NO_IMAGE})
        nothing = f"it holds no scan: {reasons[0]}" if reasons else "it holds no DICOM images"
        return next(iter(self.problems.values()), nothing)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror or error})") from error


def scans_in(places: Sequence[Path]) -> Contents:
    """Find what one file holds, or folders that belong together, without reading any voxels."""
    first = header_of(places[0])
    with _readable():
        if not os.path.exists(first):
            raise InputError(
                "it is a link that leads nowhere" if os.path.islink(first) else "no such file or folder"
            )
        if first.is_file() and suffix(first):
            return Contents({"": partial(_read_file, first)})
        if first.is_dir() or is_archive(first) or is_slice_file(first):
            return _dicom_in(files_in(places))
    raise InputError(f"neither a volume ({', '.join(READERS)}) nor DICOM")


@_readable()
def _read_file(path: Path, echo: int | None, image: str | None) -> Scan:
    if image:
        raise InputError(f"it has no image {image!r}; only DICOM says which kind an image is")
    return READERS[suffix(path) or ""](path, echo)


def _dicom_in(files: Sequence[File]) -> Contents:
    from zoo_core.imaging.dicom.series import read_stack
    from zoo_core.imaging.dicom.sorting import sort_files

    # On disk, volume files and archives are inputs of their own.
    own = [file for file in files if isinstance(file, Path) and (suffix(file) or is_archive(file))]
    elsewhere = {part for file in own for part in companions(file)}
    files = [file for file in files if file not in elsewhere]
    slices = slices_among(files)
    found, others = sort_files(slices), set(files) - set(slices)
    contents = Contents(problems=found.problems)
    for name, stack in found.stacks.items():
        problem = contents.problems.pop(name, None)
        contents.scans[name] = (
            partial(_refuse, problem) if problem else _readable()(partial(read_stack, stack))
        )
    unread = {file for file in others if looks_like_image(file.name) or is_archive(Path(file.name))}
    if packed := sorted(file.name for file in unread if isinstance(file, Member)):
        contents.problems["0.0"] = (
            f"the archive holds {packed[0]}, but only DICOM is read in an archive; unpack it"
        )
    passed_over = found.passed_over | dict.fromkeys(others - unread, NO_IMAGE)
    contents.passed_over = dict(sorted((str(file), why) for file, why in passed_over.items()))
    return contents


def _refuse(problem: str, echo: int | None, image: str | None) -> Scan:
    raise InputError(problem)


def read_scan(
    path: str | os.PathLike[str],
    echo: int | None = None,
    series: int | str | None = None,
    all_echoes: bool = False,
    image: str | None = None,
) -> Scan:
    """Read one scan from a volume file or from DICOM.

    Args:
        path: A NIfTI, NRRD or MetaImage file; or DICOM in a folder, in a zip or tar archive, in a multi-frame
            file, or beside a `DICOMDIR`.
        echo: Which of several echoes to read, numbered from 1. DICOM echoes are ordered by rising echo time.
            The default is the first.
        series: The number of the DICOM series to read, if there are several.
        all_echoes: Whether to read the other echoes too, into `Scan.all_echoes`.
        image: Which kind of image to read, if a DICOM series has several at each position; see `Scan.images`.
            The default is the one that shows tissue best.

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
    path = Path(path).parent if is_dicomdir(Path(path)) else Path(path)
    with _readable():
        groups = [group for group in search(path).places() if group[0].is_dir()] if path.is_dir() else []
    contents = [scans_in(group) for group in groups or [[path]]]
    found = [pair for each in contents for pair in each.scans.items()]
    if not found:
        raise InputError(max(contents, key=lambda each: len(each.problems)).why_empty())
    chosen = [read for name, read in found if series is None or name == str(series)]
    if len(chosen) != 1:
        numbers = ", ".join(name for name, _ in found)
        raise InputError(f"one DICOM series is needed, and its usable series are: {numbers}; choose one")
    return read_echoes(chosen[0], echo, image, all_echoes)


def read_echoes(read: Reader, echo: int | None, image: str | None, all_echoes: bool) -> Scan:
    """Read one echo. With `all_echoes`, the scan holds the other echoes too."""
    scan = read(echo, image)
    if not all_echoes:
        return scan
    numbers = range(1, scan.echoes + 1)
    return replace(
        scan, all_echoes=tuple(scan if number == scan.echo else read(number, image) for number in numbers)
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

    Unlike `read_scan`, it never picks the first of several volumes. A segmentation of 3D Slicer
    (`.seg.nrrd`) has its layers merged, and gets back the margin that Slicer has cropped.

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
    if is_segmentation(Path(path)):
        with _readable():
            return read_segmentation(Path(path))
    scan = read_scan(path)
    if scan.echoes > 1:
        raise InputError(f"it holds {scan.echoes} volumes, but a label map is one")
    return scan.volume
