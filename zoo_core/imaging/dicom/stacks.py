"""The geometry of slices: which lie in one stack, and the volume that a stack makes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.dicom.frames import FEWEST_SLICES, Frame

_POSITION_TOLERANCE = 0.1  # of the distance between slices
_SAME_PLACE_MM = 0.03
_PARALLEL_TOLERANCE = 0.015  # the largest difference between direction cosines
_MISSING_SLICE_GAP = 1.5  # as a multiple of the usual gap
_BETWEEN_STACKS_MM = 15.0
_THINNEST_STACK_MM = 50.0  # thinner runs of slices on either side of a gap are one stack that lacks some


def _heights(frames: Sequence[Frame]) -> np.ndarray:
    return np.array([frame.position for frame in frames]) @ np.cross(*frames[0].orientation.reshape(2, 3))


def _runs(frames: Sequence[Frame], coordinates: np.ndarray, gap: float) -> list[list[Frame]]:
    """Order the frames by a coordinate, and part them wherever it jumps by more than `gap`."""
    order = np.argsort(coordinates, kind="stable")
    groups = np.split(order, 1 + np.flatnonzero(np.diff(coordinates[order]) > gap))
    return [[frames[index] for index in group] for group in groups]


def places(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames at each position, in the order of the slices' normal."""
    return _runs(frames, _heights(frames), _SAME_PLACE_MM)


def planes(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Group the frames that are parallel."""
    groups: list[list[Frame]] = []
    for frame in frames:
        parallel = (
            g for g in groups if abs(g[0].orientation - frame.orientation).max() < _PARALLEL_TOLERANCE
        )
        if group := next(parallel, None):
            group.append(frame)
        else:
            groups.append([frame])
    return groups


def stacks(parallel: Sequence[Frame]) -> list[list[Frame]]:
    """Part parallel frames into the stacks that were planned apart, such as one for each of two limbs."""
    by_id = defaultdict(list)
    for frame in parallel:
        by_id[frame.stack_id].append(frame)
    positions = [{tuple(frame.position.round(1)) for frame in group} for group in by_id.values()]
    are_apart = sum(map(len, positions)) == len(set().union(*positions))
    found = list(by_id.values()) if are_apart and _are_whole(list(by_id.values())) else [list(parallel)]
    across, down = parallel[0].orientation.reshape(2, 3)
    for direction in (across, down, np.cross(across, down)):
        found = [part for group in found for part in _parted_along(group, direction)]
    return sorted(found, key=lambda group: np.mean([frame.position for frame in group], axis=0).tolist())


def _parted_along(frames: list[Frame], direction: np.ndarray) -> list[list[Frame]]:
    parts = _runs(frames, np.array([frame.position for frame in frames]) @ direction, _BETWEEN_STACKS_MM)
    return parts if len(parts) > 1 and _are_whole(parts) else [frames]


def _are_whole(parts: Sequence[Sequence[Frame]]) -> bool:
    return all(len(places(p)) >= FEWEST_SLICES and np.ptp(_heights(p)) >= _THINNEST_STACK_MM for p in parts)


def affine_of(ordered: Sequence[Frame]) -> np.ndarray:
    """The affine of an array that is indexed by column, row and slice. The slices must be evenly placed."""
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
    first, affine = ordered[0], np.eye(4)
    across, down = first.orientation.reshape(2, 3)
    affine[:3] = np.column_stack(
        [across * first.spacing[1], down * first.spacing[0], even[1] - even[0], even[0]]
    )
    return LPS_TO_RAS @ affine
