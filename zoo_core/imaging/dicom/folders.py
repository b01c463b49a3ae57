"""Folders that hold parts of one series, as some archives export them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.dicom.files import is_slice_file, slice_files
from zoo_core.imaging.dicom.frames import Frame, read_frames
from zoo_core.imaging.dicom.quiet import without_warnings

_MOST_SIDEWAYS_MM = 0.5  # how far the slices of one stack may lie from the normal through its first slice


@without_warnings()
def grouped(folders: Sequence[Path]) -> list[list[Path]]:
    """Group the folders that continue one another's stack of slices. Two copies of a series stay apart."""
    if len(folders) < 2:
        return [list(folders)] if folders else []
    by_series = defaultdict(list)
    for folder in folders:
        for series in _series_at_the_ends(folder):
            by_series[series].append(folder)
    group_of = {folder: [folder] for folder in folders}
    for series, members in by_series.items():
        if len(members) > 1 and _continue_each_other(series, members):
            joined = sorted({folder for member in members for folder in group_of[member]})
            group_of |= dict.fromkeys(joined, joined)
    return list({group[0]: group for group in group_of.values()}.values())


def _series_at_the_ends(folder: Path) -> set[str]:
    """Name the series of a folder's first and last file. Reading more would make the search slow."""
    found: set[str] = set()
    with suppress(InputError, OSError):
        children = sorted(folder.iterdir())
        for order in (children, children[::-1]):
            file = next(filter(is_slice_file, order), None)
            found |= {frame.series for frame in (read_frames(file) if file else ())}
    return found


def _frames(folder: Path, series: str) -> Iterator[Frame]:
    for file in slice_files([folder]):
        with suppress(InputError, OSError):
            yield from (frame for frame in read_frames(file) if frame.series == series)


def _continue_each_other(series: str, folders: Sequence[Path]) -> bool:
    line: tuple[np.ndarray, np.ndarray] | None = None
    seen: set[tuple[object, ...]] = set()
    for folder in folders:
        frames = list(_frames(folder, series))
        if not frames:
            continue
        line = line or (frames[0].position, np.cross(*frames[0].orientation.reshape(2, 3)))
        aside = np.linalg.norm(np.cross([frame.position - line[0] for frame in frames], line[1]), axis=1)
        own = {(*frame.position.round(1).tolist(), frame.echo, frame.kind) for frame in frames}
        is_copy = len(own) > 2 and 2 * len(own & seen) > len(own)
        if np.median(aside) > _MOST_SIDEWAYS_MM or is_copy:
            return False
        seen |= own
    return True
