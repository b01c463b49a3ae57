"""From slices to series, and from one echo of a series to a scan."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError, NoScan
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.dicom.files import slice_files
from zoo_core.imaging.dicom.frames import Frame, Pixels, read_frames
from zoo_core.imaging.dicom.quiet import without_warnings
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, check_shape, pick_echo

_POSITION_TOLERANCE = 0.1  # of the distance between slices
_SAME_PLACE_MM = 0.03
_FEWEST_SLICES = 5
_PARALLEL_TOLERANCE = 0.015  # the largest difference between direction cosines
_MISSING_SLICE_GAP = 1.5  # as a multiple of the usual gap


@dataclass(frozen=True)
class Series:
    name: str
    """The series number, made unique among the series found together. It is never text from the header."""
    frames: Sequence[Frame]

    @without_warnings()
    def read(self, echo: int | None = None) -> Scan:
        """Read the echo with this number, counted by rising echo time.

        The default is the first, the brightest.
        """
        best = min(frame.rank for frame in self.frames)
        echoes = _echoes([frame for frame in self.frames if frame.rank == best])
        pixels, index = Pixels(), pick_echo(echo, len(echoes))
        frames, affine = _stack(echoes[index], pixels)
        if (most := max(len(_places(other)) for other in echoes)) > len(frames):
            raise InputError(
                f"a slice is missing: echo {index + 1} has {len(frames)}, and another has {most}"
            )
        voxels = np.empty((len(frames), *frames[0].shape), np.float32)
        for number, frame in enumerate(frames):
            voxels[number] = pixels(frame)
        first = frames[0]
        return Scan(
            Volume(voxels.T, affine), first.echo[0] or None, first.side, index + 1, len(echoes), frames
        )


@without_warnings()
def find_series(places: Sequence[Path]) -> list[Series]:
    """Find the series in some folders or archives that may be volumes: no localizers or single images."""
    by_series = defaultdict(list)
    for file in slice_files(places):
        for frame in read_frames(file):
            by_series[frame.series].append(frame)
    stacks = [stack for frames in by_series.values() if (stack := _main_stack(frames))]
    usable = [stack for stack in stacks if len(_places(stack)) >= _FEWEST_SLICES]
    if not usable:
        most = max((len(_places(stack)) for stack in stacks), default=0)
        if not by_series:
            raise NoScan("it holds no DICOM images")
        if not stacks:
            raise NoScan("it holds only localizers")
        if most == 1:
            raise NoScan("it holds a single slice; name the whole series")
        raise NoScan(f"it holds only {most} slices")
    numbered = sorted(((_number(stack[0]), stack) for stack in usable), key=lambda p: (p[0], p[1][0].series))
    seen: Counter[int] = Counter()
    series = []
    for number, stack in numbered:
        seen[number] += 1
        series.append(Series(f"{number}.{seen[number]}".removesuffix(".1"), stack))
    return series


def _number(frame: Frame) -> int:
    text = str(frame.header.get("SeriesNumber", ""))
    return int(text) if text.isdecimal() else 0


def _parallel(one: Frame, other: Frame) -> bool:
    return bool(abs(one.orientation - other.orientation).max() < _PARALLEL_TOLERANCE)


def _main_stack(frames: Sequence[Frame]) -> list[Frame]:
    """Drop localizers, and the few images in another plane that some scanners put in a series."""
    frames = [frame for frame in frames if not frame.is_localizer]
    if not frames:
        return []
    probes = frames[:: max(1, len(frames) // 5)]
    stack = max(([frame for frame in frames if _parallel(frame, probe)] for probe in probes), key=len)
    return stack if 2 * len(stack) > len(frames) else []


def _heights(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.position for frame in frames]) @ np.cross(*frames[0].orientation.reshape(2, 3))


def _places(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames at each position, in the order of the slices' normal."""
    heights = _heights(frames)
    order = np.argsort(heights, kind="stable")
    groups = np.split(order, 1 + np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM))
    return [[frames[index] for index in group] for group in groups]


def _echoes(frames: Sequence[Frame]) -> list[list[Frame]]:
    if all(len({frame.echo for frame in place}) == 1 for place in _places(frames)):
        return [list(frames)]  # one echo, though its stated time may vary from slice to slice
    return [[frame for frame in frames if frame.echo == echo] for echo in sorted({f.echo for f in frames})]


def _stack(frames: Sequence[Frame], pixels: Pixels) -> tuple[list[Frame], np.ndarray]:
    """The slices in order, without copies, and the affine of an array indexed by column, row and slice."""
    first, places = frames[0], _places(frames)
    for frame in frames:
        if frame.shape != first.shape or not np.allclose(frame.spacing, first.spacing, rtol=1e-3):
            raise InputError(
                f"{frame.name} and {first.name} differ in size or spacing, so they form no volume"
            )
    check_shape((len(places), *first.shape))
    for one, *others in places:
        for other in others:
            if not np.array_equal(pixels(one), pixels(other)):
                raise InputError(f"{one.name} and {other.name} are different images at the same position")
    ordered = [place[0] for place in places]
    positions, gaps = np.array([frame.position for frame in ordered]), np.diff(_heights(ordered))
    usual, even = np.median(gaps), np.linspace(positions[0], positions[-1], len(positions))
    if abs(positions - even).max() > _POSITION_TOLERANCE * usual:
        worst = int(abs(gaps - usual).argmax())
        cause = (
            f"slice {worst + 2} is missing"
            if gaps[worst] > _MISSING_SLICE_GAP * usual
            else "the slices are unevenly placed"
        )
        raise InputError(
            f"{cause}: {ordered[worst].name} and {ordered[worst + 1].name} are {gaps[worst]:.2f} mm apart, "
            f"the others {usual:.2f} mm"
        )
    across, down = first.orientation.reshape(2, 3)
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [across * first.spacing[1], down * first.spacing[0], even[1] - even[0], even[0]]
    )
    return ordered, LPS_TO_RAS @ affine


@without_warnings()
def slices_of_files(folder: Path, grid: Grid) -> list[int]:
    """Find which slice of a volume each file of a DICOM series holds.

    This pairs a series with labels that are stored in the order of its files.

    Args:
        folder: The folder of one series.
        grid: The grid of the volume that `read_scan` has read from it.

    Returns:
        For each file, its index along the grid's last axis. The files are ordered by the length of their
            names and then alphabetically, so that `2` comes before `10`.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import read_scan
        >>> from zoo_core.imaging import slices_of_files
        >>> slices_of_files(Path("dicom"), read_scan("dicom").volume.grid)
        [3, 4, 0, 2, 1]
    """
    files = sorted(slice_files([folder]), key=lambda file: (len(file.name), file.name))
    corners = np.array([frame.position for file in files for frame in read_frames(file)]) @ LPS_TO_RAS[:3, :3]
    return np.rint(grid.to_index(corners)[:, 2]).astype(int).tolist()
