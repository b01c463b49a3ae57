"""From one stack of slices, with all its echoes and kinds of image, to a scan."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.dicom.files import slice_files
from zoo_core.imaging.dicom.frames import FEWEST_SLICES, Frame, Pixels, read_frames
from zoo_core.imaging.dicom.kinds import KINDS
from zoo_core.imaging.dicom.quiet import without_warnings
from zoo_core.imaging.dicom.stacks import affine_of, places
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import Volume, check_shape, pick_echo


@without_warnings()
def read_stack(stack: Sequence[Frame], echo: int | None = None, image: str | None = None) -> Scan:
    """Read the echo with this number, counted by rising echo time, of one kind of image.

    The default is the first echo, which is the brightest, and the kind that shows tissue best.
    """
    pixels, by_kind = Pixels(), _by_kind(stack)
    kind = next((kind for kind in by_kind if (image or "").lower().rstrip("-0123456789") == kind), None)
    kind = kind or next(iter(by_kind))
    echoes = _echoes(by_kind[kind])
    index = pick_echo(echo, len(echoes))
    repeats = _repeats(echoes[index], pixels)
    named = {f"{kind}-{number}".removesuffix("-1"): own for number, own in enumerate(repeats, start=1)}
    images = tuple(name for other in by_kind for name in (named if other == kind else [other]))
    image = (image or kind).lower()
    if image not in named:
        raise InputError(f"it has no image {image!r}; choose from: {', '.join(images)}")
    frames, first = named[image], named[image][0]
    if (most := max(len(places(other)) for other in echoes)) > len(frames):
        raise InputError(f"a slice is missing: echo {index + 1} has {len(frames)}, and another has {most}")
    affine = affine_of(frames)
    voxels = np.empty((len(frames), *first.shape), np.float32)
    for number, frame in enumerate(frames):
        voxels[number] = pixels(frame)
    volume, echo_time = Volume(voxels.T, affine), first.echo[0] or None
    return Scan(volume, echo_time, first.side, index + 1, len(echoes), frames, image=image, images=images)


def _by_kind(stack: Sequence[Frame]) -> dict[str, list[Frame]]:
    """The frames of each kind, the best first. A kind with only a few, such as a preview, is left out."""
    found = {kind: frames for kind in KINDS if (frames := [frame for frame in stack if frame.kind == kind])}
    whole = {kind: frames for kind, frames in found.items() if len(places(frames)) >= FEWEST_SLICES}
    return whole or {next(iter(found)): list(stack)}


def _echoes(frames: Sequence[Frame]) -> list[list[Frame]]:
    if all(len({frame.echo for frame in place}) == 1 for place in places(frames)):
        return [list(frames)]  # one echo, though its stated time may vary from slice to slice
    return [[frame for frame in frames if frame.echo == echo] for echo in sorted({f.echo for f in frames})]


def _repeats(frames: Sequence[Frame], pixels: Pixels) -> list[list[Frame]]:
    """The slices in order, for each time that the stack was acquired."""
    first, at_places = frames[0], places(frames)
    for frame in frames:
        if frame.shape != first.shape or not np.allclose(frame.spacing, first.spacing, rtol=1e-3):
            raise InputError(
                f"{frame.name} and {first.name} differ in size or spacing, so they form no volume"
            )
    check_shape((len(at_places), *first.shape))
    distinct = [_without_copies(place, pixels) for place in at_places]
    fullest = max(distinct, key=len)
    # A blank slice is alike in every repeat.
    distinct = [
        sorted(place, key=lambda frame: frame.order) if len(own) < len(place) == len(fullest) else own
        for place, own in zip(at_places, distinct, strict=True)
    ]
    if min(map(len, distinct)) < len(fullest):
        raise _clash(
            fullest[0], fullest[1], ", but other positions have fewer: slices are missing or do not belong"
        )
    return [list(repeat) for repeat in zip(*distinct, strict=True)]


def _without_copies(place: Sequence[Frame], pixels: Pixels) -> list[Frame]:
    kept: list[Frame] = []
    for frame in sorted(place, key=lambda frame: frame.order):
        if not any(np.array_equal(pixels(frame), pixels(other)) for other in kept):
            if kept and kept[-1].order == frame.order:
                raise _clash(kept[-1], frame, ", and their headers do not tell them apart")
            kept.append(frame)
    return kept


def _clash(one: Frame, other: Frame, why: str) -> InputError:
    return InputError(f"{one.name} and {other.name} are different images at the same position{why}")


@without_warnings()
def slices_of_files(folder: Path, grid: Grid) -> list[int]:
    """Find which slice of a volume each file of a DICOM series holds.

    This pairs a series with labels that are stored in the order of its files.

    Args:
        folder: The folder or the archive of one series.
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
