"""The slices that a DICOM file holds: one, or in an enhanced file many."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom

from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.dicom.decoding import pixel_array
from zoo_core.imaging.dicom.files import File
from zoo_core.imaging.dicom.kinds import kind_of
from zoo_core.imaging.dicom.parsing import parse
from zoo_core.imaging.volume import MAX_VOXELS

FEWEST_SLICES = 5
_SCANNED = re.compile("(MR|CT|PET|Tomography) Image")
_ORDER = (
    ("TemporalPositionIndex", "TemporalPositionIdentifier"),
    ("FrameAcquisitionNumber", "AcquisitionNumber"),
    ("TriggerTime",),
    ("FrameAcquisitionDateTime", "AcquisitionTime"),
    ("InstanceNumber",),
)
_SERIES_UID = pydicom.tag.Tag("SeriesInstanceUID")


class BadFile(InputError):
    """A file that claims to be a slice, and cannot be used. `header` is as much of it as could be read."""

    def __init__(self, cause: str, file: File, header: pydicom.Dataset | None) -> None:
        super().__init__(f"{file.name} {cause}")
        self.file, self.header = file, header

    @property
    def is_picture(self) -> bool:
        """Whether it never had a place, like a screenshot. Only many of those together are a scan."""
        if not self.header or "Rows" not in self.header or "ImagePositionPatient" in self.header:
            return False
        kind = getattr(self.header.get("SOPClassUID"), "name", "")
        is_single = int(self.header.get("NumberOfFrames") or 1) < FEWEST_SLICES
        return is_single and (
            "SECONDARY" in (self.header.get("ImageType") or ()) or not _SCANNED.search(kind)
        )

    @property
    def series(self) -> str | None:
        """The UID of its series, unless the file ends before or in that."""
        if self.header and _SERIES_UID in self.header and max(self.header.keys()) > _SERIES_UID:
            return str(self.header.SeriesInstanceUID)
        return None


@dataclass(frozen=True, eq=False)
class Frame:
    file: File
    index: int | None
    """The frame's place in a multi-frame file; None in a file with one frame."""
    header: pydicom.Dataset
    position: np.ndarray
    orientation: np.ndarray
    spacing: np.ndarray
    """The distance between rows, and that between columns."""
    shape: tuple[int, int]
    echo: tuple[float, int]
    """The echo's time in milliseconds and its number. Each is 0 if the header does not state it."""
    image_type: frozenset[str]
    rescale: tuple[float, float]
    side: str | None
    kind: str
    """One of `KINDS`, such as water or phase."""
    stack_id: str
    order: tuple[float, ...]
    """Sorts the images that one position has of one kind and echo, by when they were acquired."""

    @property
    def name(self) -> str:
        return self.file.name if self.index is None else f"frame {self.index + 1} of {self.file.name}"

    @property
    def series(self) -> str:
        return str(self.header.get("SeriesInstanceUID", ""))


def read_frames(file: File) -> list[Frame]:
    """Read a file's frames without pixels. A report, a colour screenshot or a segmentation has none."""
    header = None
    try:
        header = parse(file, with_pixels=False)
        if _is_no_slice(header):
            return []
        if groups := header.get("PerFrameFunctionalGroupsSequence"):
            shared = [*header.get("SharedFunctionalGroupsSequence", ())]
            return [_frame(file, n, header, _flat([*shared, group])) for n, group in enumerate(groups)]
        if int(header.get("NumberOfFrames") or 1) > 1:
            raise InputError("has several frames, but does not say where each lies")
        return [_frame(file, None, header, {})]
    except InputError as error:
        raise BadFile(
            str(error) if header is not None else f"cannot be read: {error}", file, header
        ) from error
    except PermissionError as error:
        raise BadFile(f"cannot be read ({error.strerror})", file, header) from error
    except Exception as error:  # a damaged file fails in the parser in a dozen ways
        raise BadFile(f"is truncated or damaged ({type(error).__name__})", file, header) from error


def _is_no_slice(header: pydicom.Dataset) -> bool:
    stated = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    kind = getattr(stated, "name", "")
    if "Segmentation" in kind:
        return True
    if "ImagePositionPatient" in header or header.get("SamplesPerPixel") == 1:
        return False
    return "Rows" in header or (len(header) > 0 and bool(kind) and not _SCANNED.search(kind))


def _flat(groups: list[pydicom.Dataset]) -> dict[str, Any]:
    """Collect the attributes of functional groups by their keywords.

    A public macro overrides a private one, in which Philips repeats the position half a voxel away.
    """
    macros = [element for group in groups for element in group if element.VR == "SQ"]
    macros.sort(key=lambda macro: not macro.is_private)
    return {
        element.keyword: element.value for macro in macros for item in macro.value[:1] for element in item
    }


def _frame(file: File, index: int | None, header: pydicom.Dataset, own: dict[str, Any]) -> Frame:
    def value(*keys: str) -> Any:
        found = (source.get(key) for key in keys for source in (own, header))
        return next((item for item in found if item is not None and item != ""), None)

    def numbers(key: str, count: int) -> np.ndarray:
        stated = np.array(value(key) or (), float).ravel()
        if len(stated) != count or not np.isfinite(stated).all():
            raise InputError(f"has no {key}: it is truncated, or its header holds no geometry")
        return stated

    types = value("FrameType", "ImageType") or ()
    image_type = frozenset(
        [*([types] if isinstance(types, str) else types), value("ComplexImageComponent") or ""]
    )
    return Frame(
        file,
        index,
        header,
        numbers("ImagePositionPatient", 3),
        numbers("ImageOrientationPatient", 6),
        numbers("PixelSpacing", 2),
        (int(numbers("Rows", 1)[0]), int(numbers("Columns", 1)[0])),
        (float(value("EffectiveEchoTime", "EchoTime") or 0), int(np.ravel(value("EchoNumbers") or 0)[0])),
        image_type,
        (float(value("RescaleSlope") or 1), float(value("RescaleIntercept") or 0)),
        _side(value("FrameLaterality", "ImageLaterality", "Laterality"), header),
        kind_of(image_type, header),
        str(value("StackID") or ""),
        (*(_leading_number(value(*keys)) for keys in _ORDER), index or 0),
    )


def _leading_number(value: object) -> float:
    number = re.match(r"\d+(\.\d+)?", str(value))
    return float(number[0]) if number else 0.0


def _description(header: pydicom.Dataset) -> str:
    return str(header.get("SeriesDescription", ""))


def _side(laterality: str | None, header: pydicom.Dataset) -> str | None:
    if stated := {"L": "left", "R": "right"}.get(laterality or ""):
        return stated
    words = set(re.split("[^a-z]+", _description(header).lower())) & {"left", "right"}
    return words.pop() if len(words) == 1 else None


class Pixels:
    """Gives the pixels of frames. A multi-frame file is decoded once for all its frames in a row."""

    def __init__(self) -> None:
        self._file: File | None = None
        self._decoded = np.zeros(0)

    def __call__(self, frame: Frame) -> np.ndarray:
        if frame.file is not self._file:
            self._file, self._decoded = frame.file, _decode(frame)
        pixels = self._decoded.reshape(-1, *frame.shape)[frame.index or 0].astype(np.float32)
        if frame.rescale != (1, 0):
            pixels = pixels * frame.rescale[0] + frame.rescale[1]
        return -pixels if frame.header.get("PhotometricInterpretation") == "MONOCHROME1" else pixels


def _decode(frame: Frame) -> np.ndarray:
    if frame.header.get("SamplesPerPixel", 1) != 1:
        raise InputError(f"{frame.file.name} is a colour image")
    if int(frame.header.get("NumberOfFrames") or 1) * frame.shape[0] * frame.shape[1] > MAX_VOXELS:
        raise InputError(f"{frame.file.name} claims more than the limit of {MAX_VOXELS:,} voxels")
    try:
        return pixel_array(parse(frame.file, with_pixels=True))
    except Exception as error:  # each decoder has errors of its own
        cause = one_line(error)[:200]
        raise InputError(f"{frame.file.name} is truncated or cannot be decoded ({cause})") from error
