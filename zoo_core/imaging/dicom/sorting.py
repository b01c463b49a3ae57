"""Sorting files into stacks of slices, so that each is read, fails with its cause, or is passed over."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from zoo_core.imaging.dicom.files import File, name_pattern
from zoo_core.imaging.dicom.frames import FEWEST_SLICES, BadFile, Frame, read_frames
from zoo_core.imaging.dicom.quiet import without_warnings
from zoo_core.imaging.dicom.stacks import places, planes, stacks

_SCOUT_WORDS = re.compile(r"locali[sz]er|scout|survey|(?<![a-z])loc(?![a-z])", re.IGNORECASE)
_MOST_SCOUT_SLICES = 15
_FINEST_SCOUT_PIXEL_MM = 1.0
_SCOUT_PLANES = 3
_SCOUT = "it is a scout"
_NO_SLICE = "it is DICOM, but no slice of a scan"


@dataclass
class Sorted:
    """The names are series numbers, made unique. They are never text from a header."""

    stacks: dict[str, list[Frame]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a stack cannot be read, or why images form none."""
    passed_over: dict[File, str] = field(default_factory=dict)


@dataclass
class _Series:
    frames: list[Frame] = field(default_factory=list)
    bad: list[BadFile] = field(default_factory=list)

    @property
    def number(self) -> int:
        header = self.frames[0].header if self.frames else self.bad[0].header
        text = str(header.get("SeriesNumber", "")) if header else ""
        return int(text) if text.isdecimal() else 0

    def may_lack(self, bad: BadFile) -> bool:
        """Whether a file that is too damaged to name its series may be one of these slices."""
        if name_pattern(bad.file) not in {name_pattern(frame.file) for frame in self.frames}:
            return False
        headers = {id(frame.header): frame.header for frame in self.frames}.values()
        stated = {str(header.get("InstanceNumber", "")) for header in headers}
        expected = str(self.frames[0].header.get("ImagesInAcquisition", ""))
        count = max(len(stated), int(expected) if expected.isdecimal() else 0)
        return stated != {str(number) for number in range(1, count + 1)}


@without_warnings()
def sort_files(files: Sequence[File]) -> Sorted:
    found = Sorted()
    outcomes: list[tuple[int, list[Frame], str | None]] = []
    for series in _series_of(files, found.passed_over):
        pictures = [bad for bad in series.bad if bad.is_picture]
        if len(pictures) < FEWEST_SLICES:
            found.passed_over |= {picture.file: _NO_SLICE for picture in pictures}
            series.bad = [bad for bad in series.bad if bad not in pictures]
        problem = str(series.bad[0]) if series.bad else None
        own, left_over = _stacks_of(series.frames, found.passed_over) if series.frames else ([], None)
        outcomes += [(series.number, stack, problem) for stack in own]
        if left_over or (problem and not own):
            outcomes.append((series.number, [], problem or left_over))
    seen: Counter[int] = Counter()
    for number, stack, problem in sorted(outcomes, key=lambda outcome: (outcome[0], not outcome[1])):
        seen[number] += 1
        name = f"{number}.{seen[number]}".removesuffix(".1")
        if stack:
            found.stacks[name] = stack
        if problem:
            found.problems[name] = problem
    return found


def _series_of(files: Sequence[File], passed_over: dict[File, str]) -> list[_Series]:
    by_uid: dict[str, _Series] = defaultdict(_Series)
    strays: list[BadFile] = []
    for file in files:
        try:
            frames = read_frames(file)
        except BadFile as bad:
            (by_uid[bad.series].bad if bad.series else strays).append(bad)
            continue
        if not frames:
            passed_over[file] = _NO_SLICE
        for frame in frames:
            by_uid[frame.series].frames.append(frame)
    found = _rejoined([by_uid[uid] for uid in sorted(by_uid)])
    unclaimed = _Series()
    for stray in strays:
        for series in [series for series in found if series.may_lack(stray)] or [unclaimed]:
            series.bad.append(stray)
    return [*found, unclaimed] if unclaimed.bad else found


def _rejoined(found: Sequence[_Series]) -> list[_Series]:
    """Join the slices to which an anonymiser has given a series UID each."""
    joined: dict[object, _Series] = defaultdict(_Series)
    for index, series in enumerate(found):
        key: object = index
        if len(series.frames) == 1 and not series.bad:
            (frame,) = series.frames
            stated = (str(frame.header.get(keyword, "")) for keyword in ("PatientID", "SeriesDescription"))
            key = (series.number, *stated, frame.shape)
        joined[key].frames += series.frames
        joined[key].bad += series.bad
    return list(joined.values())


def _stacks_of(frames: Sequence[Frame], passed_over: dict[File, str]) -> tuple[list[list[Frame]], str | None]:
    """The stacks of one series, and what is wrong with it if it has images that belong in none."""
    in_planes = planes([frame for frame in frames if "LOCALIZER" not in frame.image_type])
    found = [stack for plane in in_planes for stack in stacks(plane)]
    whole = [stack for stack in found if len(places(stack)) >= FEWEST_SLICES]
    if not found or _is_scout(frames[0], found, len(in_planes)):
        whole, why = [], _SCOUT
    elif whole and 2 * sum(map(len, whole)) > sum(map(len, found)):
        why = "it lies in another plane than its series"
    elif all(frame.kind == "computed" for frame in frames) and not whole:
        why = "it is a picture that was computed from a scan"
    else:
        return [], _too_few(found)
    used = {frame.file for stack in whole for frame in stack}
    passed_over |= {frame.file: why for frame in frames if frame.file not in used}
    return whole, None


def _is_scout(first: Frame, found: Sequence[Sequence[Frame]], plane_count: int) -> bool:
    """A word in the description is not enough: "loc" may as well stand for the slices' location."""
    has_few_slices = max(len(places(stack)) for stack in found) <= _MOST_SCOUT_SLICES
    if plane_count == _SCOUT_PLANES and has_few_slices:
        return True
    words = _SCOUT_WORDS.findall(str(first.header.get("SeriesDescription", "")))
    is_coarse = first.spacing.min() >= _FINEST_SCOUT_PIXEL_MM or plane_count >= _SCOUT_PLANES
    return bool(words) and (has_few_slices or is_coarse)


def _too_few(found: Sequence[Sequence[Frame]]) -> str:
    if len(found) > 1:
        return f"its slices lie in {len(found)} different planes, so they form no volume"
    if (count := len(places(found[0]))) > 1:
        return f"it holds only {count} slices"
    return "it holds a single slice; name the whole series"
