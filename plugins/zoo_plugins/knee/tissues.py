"""The tissues that zoo labels, and the names that other people give them."""

import re
from collections.abc import Mapping

from zoo_core.errors import InputError

CARTILAGES = ("femoral", "tibial", "patellar")
BONES = ("femur", "tibia", "patella")
TISSUES = (*CARTILAGES, *BONES)
FLUID = "fluid"
"""Joint fluid. Only rendered images label it."""

_MOST_CARTILAGE_MM3 = (45_000, 20_000, 11_000)  # about twice that of a large, healthy knee
_ABBREVIATIONS = {"fc": "femoral", "tc": "tibial", "mtc": "tibial", "ltc": "tibial", "pc": "patellar"}
_FILLERS = {"medial", "lateral", "med", "lat", "articular", "distal", "proximal", "left", "right"}
_OTHER_TISSUES = re.compile(r"menisc|fibula|ligament|tendon|muscle|background|\b(acl|pcl|mcl|lcl|fat)\b")


def tissue_named(label: str) -> str | None:
    """A tissue, `background` for a part that zoo does not label, or None if the name is unclear."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", label).lower())
    if _OTHER_TISSUES.search(" ".join(words)):
        return "background"
    kinds = {"cartilage": CARTILAGES, "cart": CARTILAGES, "bone": BONES}
    stated = [kinds[word] for word in words if word in kinds]
    rest = [_ABBREVIATIONS.get(word, word) for word in words if word not in _FILLERS and word not in kinds]
    if len(rest) != 1 or rest[0] not in TISSUES or len(stated) > 1:
        return None
    return stated[0][TISSUES.index(rest[0]) % 3] if stated else rest[0]


def check_tissues(volumes_mm3: Mapping[str, float], scheme: str) -> None:
    """Refuse labels whose sizes show that their values mean something else than `scheme` says."""
    if unknown := [name for name in volumes_mm3 if name not in TISSUES]:
        raise InputError(f"a knee has no {unknown[0]!r}; choose from: {', '.join(TISSUES)}, background")
    for bone, cartilage, most in zip(BONES, CARTILAGES, _MOST_CARTILAGE_MM3, strict=True):
        if volumes_mm3.get(cartilage, 0) > min(most, volumes_mm3.get(bone) or most):
            raise InputError(
                f"read in {scheme}, its {cartilage} cartilage is as large as a bone "
                f"({volumes_mm3[cartilage] / 1000:.0f} ml); check the scheme"
            )
