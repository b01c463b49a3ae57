"""The kinds of image that one series can hold at each position, and how the vendors mark them."""

from collections.abc import Collection

import pydicom

_MARKS = {
    "phase": {"P", "PHASE", "PHASE MAP", "PHASE_MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in-phase": {"IP", "IN_PHASE", "INPHASE"},
    "opposed-phase": {"OP", "OUT_OF_PHASE", "OUT_PHASE", "OPP_PHASE", "OUTPHASE"},
    "computed": {"DERIVED"},
}
KINDS = ("water", "magnitude", "in-phase", "opposed-phase", "computed", "fat", "real", "imaginary", "phase")
"""From the one that shows tissue best to the one that shows it worst."""
_GE_KIND = (0x0043, 0x102F)
_GE_KINDS = {1: "phase", 2: "real", 3: "imaginary"}


def kind_of(image_type: Collection[str], header: pydicom.Dataset) -> str:
    marked = (kind for kind, marks in _MARKS.items() if not marks.isdisjoint(image_type))
    return _kind_by_ge(header) or next(marked, "magnitude")


def _kind_by_ge(header: pydicom.Dataset) -> str | None:
    """GE gives all kinds one ImageType, and tells them apart in a private attribute."""
    creator = header.get((_GE_KIND[0], 0x0010))
    is_by_ge = str(creator.value if creator else header.get("Manufacturer", "")).startswith("GE")
    if _GE_KIND not in header or not is_by_ge:
        return None
    value = header[_GE_KIND].value
    number = int.from_bytes(value, "little") if isinstance(value, bytes) else value
    return _GE_KINDS.get(number) if isinstance(number, int) else None
