"""The tissues that zoo labels, and the names that other people give them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from zoo_core import InputError


@dataclass(frozen=True)
class Tissue:
    """One structure that an agent labels. If it is no plate of cartilage, only its volume is measured."""

    name: str
    most_mm3: float
    """About twice its volume in a large, healthy knee. More than that shows a wrong label scheme."""
    code: tuple[str, str]
    """The SNOMED CT code and meaning of its type of tissue."""
    other_names: tuple[str, ...] = ()
    """Single words that data sets call it by, in small letters."""
    bone: str | None = None
    """For a plate of cartilage: the bone that it lies on."""
    bone_code: tuple[str, str] | None = None


_CARTILAGE = ("309312004", "Cartilage")
TABLE = [
    Tissue("femoral", 45_000, _CARTILAGE, ("fc",), "femur", ("71341001", "Femur")),
    Tissue("tibial", 20_000, _CARTILAGE, ("tc", "mtc", "ltc"), "tibia", ("12611008", "Tibia")),
    Tissue("patellar", 11_000, _CARTILAGE, ("pc",), "patella", ("64234005", "Patella")),
]

CARTILAGES = tuple(tissue.name for tissue in TABLE if tissue.bone)
BONES = tuple(tissue.bone for tissue in TABLE if tissue.bone)
TISSUES = (*CARTILAGES, *BONES)
"""Those that label maps must have for images to be rendered from them."""
FLUID = "fluid"
"""Joint fluid. Only rendered images label it."""

_FILLERS = {"medial", "lateral", "med", "lat", "articular", "distal", "proximal", "left", "right"}
_KINDS = {"cartilage": CARTILAGES, "cart": CARTILAGES, "bone": BONES}
_OTHER_TISSUES = re.compile(r"menisc|fibula|ligament|tendon|muscle|background|\b(acl|pcl|mcl|lcl|fat)\b")


def soft_tissues() -> list[str]:
    """Those of the table that are no plates of cartilage."""
    return [tissue.name for tissue in TABLE if not tissue.bone]


def tissue_named(label: str) -> str | None:
    """A tissue, `background` for a part that zoo does not label, or None if the name is unclear."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).lower())
    own_names = {other: tissue.name for tissue in TABLE for other in tissue.other_names}
    rest = [own_names.get(word, word) for word in words if word not in _FILLERS and word not in _KINDS]
    if len(rest) == 1 and rest[0] in soft_tissues():
        return rest[0]
    if _OTHER_TISSUES.search(" ".join(words)):
        return "background"
    stated = [_KINDS[word] for word in words if word in _KINDS]
    if len(rest) != 1 or rest[0] not in TISSUES or len(stated) > 1:
        return None
    if not stated:
        return rest[0]
    # "Femur cartilage" and "femoral bone" name the pair by one member, and the kind by the other word.
    return stated[0][TISSUES.index(rest[0]) % len(CARTILAGES)]


def dicom_codes(name: str) -> list[tuple[str, str]]:
    """The type of a tissue, and then where it lies. For one that the table lacks, none."""
    return [
        code for tissue in TABLE if tissue.name == name for code in (tissue.code, tissue.bone_code) if code
    ]


def check_tissues(volumes_mm3: Mapping[str, float], scheme: str) -> None:
    """Refuse labels whose sizes show that their values mean something else than `scheme` says."""
    known = (*TISSUES, *soft_tissues())
    if unknown := [name for name in volumes_mm3 if name not in known]:
        raise InputError(f"a knee has no {unknown[0]!r}; choose from: {', '.join(known)}, background")
    for tissue in TABLE:
        volume, of_bone = volumes_mm3.get(tissue.name, 0), volumes_mm3.get(tissue.bone or "")
        if volume > min(tissue.most_mm3, of_bone or tissue.most_mm3):
            title = f"{tissue.name} cartilage" if tissue.bone else tissue.name
            raise InputError(
                f"read in {scheme}, its {title} is as large as a bone "
                f"({volume / 1000:.0f} ml); check the scheme"
            )
