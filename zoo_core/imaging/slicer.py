"""Segmentations as 3D Slicer saves them (`.seg.nrrd`): cropped, in layers, and with named segments."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo_core.base.errors import InputError
from zoo_core.imaging.formats import suffix
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.other_formats import nrrd_header, nrrd_voxels
from zoo_core.imaging.schemes import BACKGROUND, Scheme
from zoo_core.imaging.volume import Volume, check_shape

Translator = Callable[[str], str | None]
"""From a label's name to a structure or `background`; None if the name is not understood."""
_REFERENCE = re.compile(r"Reference image geometry\|((?:[-+\d.e]+;){21}[-+\d]+)")
_UNNAMED = re.compile(r"(segment|label)?[ _]?\d*", re.IGNORECASE)
_MARGIN_VOXELS = 2


class Segment(NamedTuple):
    name: str
    layer: int
    value: int
    """In its layer."""
    merged_value: int
    """In the label map of all layers. It differs from `value` if another layer uses that too."""


def is_segmentation(path: Path) -> bool:
    try:
        return suffix(path) in (".seg.nrrd", ".nrrd") and bool(_segments(nrrd_header(path)))
    except (InputError, OSError):
        return False  # reading it will say what is wrong


def _segments(header: Mapping[str, Any]) -> list[Segment]:
    stated: list[tuple[str, int, int]] = []
    try:
        while (name := header.get(f"Segment{len(stated)}_Name")) is not None:
            # Before it had shared layers, Slicer gave each segment its own, with the value 1.
            layer = int(header.get(f"Segment{len(stated)}_Layer", len(stated)))
            stated.append((str(name), layer, int(header.get(f"Segment{len(stated)}_LabelValue", 1))))
    except ValueError:
        raise InputError(f"the layer or the value of its segment {name!r} is no number") from None
    uses = Counter(value for _, _, value in stated)
    unused = (value for value in itertools.count(1) if value not in uses)
    return [Segment(*own, own[2] if uses[own[2]] == 1 else next(unused)) for own in stated]


def read_segmentation(path: Path) -> Volume:
    """Merge the layers into one label map. Where segments overlap, the smaller one wins."""
    header, (voxels, affine) = nrrd_header(path), nrrd_voxels(path)
    layers, segments = voxels.reshape(*voxels.shape[:3], -1), _segments(header)
    if not all(0 <= segment.layer < layers.shape[3] for segment in segments):
        raise InputError("a segment lies in a layer that the file lacks")
    stored = Volume(layers[..., 0], affine)
    if layers.shape[3] > 1:
        masks = [(layers[..., segment.layer] == segment.value, segment.merged_value) for segment in segments]
        stored = Volume(np.zeros(layers.shape[:3], np.uint16), affine)
        for mask, value in sorted(masks, key=lambda pair: -np.count_nonzero(pair[0])):
            stored.voxels[mask] = value
    box = _uncropped(stored, header)
    check_shape(box.shape)
    whole = np.zeros(box.shape, stored.voxels.dtype)
    whole[stored.grid.box.relative_to(box).slices] = stored.voxels
    return Volume(whole, stored.grid.crop(box).affine)


def _uncropped(stored: Volume, header: Mapping[str, Any]) -> Box:
    """The box of the image that was segmented. Without it, labels at the border would seem to be cut off."""
    own = stored.grid.box
    if stated := _REFERENCE.search(str(header.get("Segmentation_ConversionParameters", ""))):
        numbers = np.array(stated[1].split(";"), float)
        first, last = numbers[16:].astype(int).reshape(3, 2).T
        image = Grid((1, 1, 1), numbers[:16].reshape(4, 4)).crop(Box(tuple(first), tuple(last + 1)))
        centres = image.to_world(list(itertools.product(*((0, size - 1) for size in image.shape))))
        corners = np.rint(stored.grid.to_index(centres)).astype(int)
        return Box.hull(
            [own, Box(tuple(corners.min(axis=0).tolist()), tuple((corners.max(axis=0) + 1).tolist()))]
        )
    return own.grow(_MARGIN_VOXELS) if Box.around(stored.voxels != 0) == own else own


def scheme_of_segments(path: Path, translate: Translator, given: Scheme | None) -> Scheme | None:
    """What the values of `read_segmentation` mean: by the segments' names, or else by the `given` scheme."""
    segments = _segments(nrrd_header(path))

    def meaning_of(name: str) -> str | None:
        if given and name.lower() in given.structures:
            return name.lower()
        return None if _UNNAMED.fullmatch(name) else translate(name)

    meanings = [meaning_of(segment.name) for segment in segments]
    names_count = bool(set(meanings) & set(given.structures)) if given else any(meanings)
    if not names_count:
        if any(segment.value != segment.merged_value for segment in segments):
            raise InputError("its segments share values in different layers; name each for its structure")
        return given
    if unclear := [repr(each.name) for each, meaning in zip(segments, meanings, strict=True) if not meaning]:
        raise InputError(
            f"the name of its segment {', '.join(unclear)} is not understood; name each for its structure"
        )
    entries = (
        (meaning or BACKGROUND, each.merged_value) for each, meaning in zip(segments, meanings, strict=True)
    )
    return Scheme.of("of its segments' names", entries)
