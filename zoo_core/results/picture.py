"""Three planes of a scan, with the outlines of its labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from zoo_core.imaging.volume import Volume

_PANEL = 560  # pixels along the longest side of the field of view
_MARGIN = 30
_WINDOW_PERCENTILES = (0.5, 99.3)
_ALONG_FROM = 1.5  # the multiple of a label's median area above which a slice is penalised
_MOST_EXCESS = 3
_ALONG_PENALTY = 0.2
COLOURS = ((255, 80, 70), (60, 225, 110), (80, 170, 255), (255, 215, 60), (230, 110, 255), (70, 235, 235))
# The letters at a panel's left and top edges. The patient's right is on the left, as radiologists look.
PLANES = (("sagittal", "A", "S"), ("coronal", "R", "S"), ("axial", "R", "A"))


def display_window(image: Volume) -> tuple[float, float]:
    """The values that are shown as black and as white."""
    sample = image.voxels[::4, ::4, ::4]
    finite = sample[np.isfinite(sample)].astype(float)
    dark, bright = np.percentile(finite, _WINDOW_PERCENTILES).tolist() if finite.size else (0, 0)
    return dark, bright if bright > dark else dark + 1


def three_planes(image: Volume, labels: Volume, names: Mapping[int, str]) -> Image.Image:
    """Each plane is a slice that cuts across as many of the labels as can be."""
    image, labels = image.canonical(), labels.canonical()
    extent = image.grid.spacing * image.grid.shape
    pixels = np.maximum(1, np.round(extent * _PANEL / extent.max())).astype(int)
    colours = {label: COLOURS[index % len(COLOURS)] for index, label in enumerate(names)}
    found = np.unravel_index(np.flatnonzero(labels.voxels != 0), labels.voxels.shape)
    values = labels.voxels[found]
    window = display_window(image)

    sizes = [tuple(np.delete(pixels, axis).tolist()) for axis in range(3)]
    picture = Image.new("RGB", (sum(width + _MARGIN for width, _ in sizes) + _MARGIN, _PANEL + 2 * _MARGIN))
    draw, font, left = ImageDraw.Draw(picture), ImageFont.load_default(16), _MARGIN
    for axis, ((width, height), (plane, at_left, at_top)) in enumerate(zip(sizes, PLANES, strict=True)):
        areas = [
            np.bincount(found[axis][values == label], minlength=image.grid.shape[axis]) for label in names
        ]
        index = best_slice(areas)
        grey, marks = (np.moveaxis(v.voxels, axis, 0)[index].T[::-1, ::-1] for v in (image, labels))
        top = _MARGIN + (_PANEL - height) // 2
        picture.paste(
            _panel(np.interp(np.nan_to_num(grey), window, (0, 255)), marks, colours, (width, height)),
            (left, top),
        )
        draw.text((left + 2, 7), plane, "white", font)
        draw.text((left + width / 2, top + 4), at_top, "white", font, "mt")
        draw.text((left + 4, top + height / 2), at_left, "white", font, "lm")
        left += width + _MARGIN
    position = float(_MARGIN)
    for label, name in names.items():
        draw.text((position, _PANEL + _MARGIN + 5), name, colours[label], font)
        position += font.getlength(name) + 24
    return picture


def best_slice(areas: Sequence[np.ndarray]) -> int:
    """Choose the slice that best cuts across the labels, given each label's area in every slice.

    A slice with far more than a label's usual area runs along that label, and scores less.
    """
    count = len(areas[0])
    shares = [area / np.median(area[area > 0]) for area in areas if area.any()]
    if not shares:
        return count // 2

    def merit(share: np.ndarray) -> np.ndarray:
        excess = np.clip(share - _ALONG_FROM, 0, _MOST_EXCESS)
        # A label that spans few slices lies along them too, and counts for less.
        return np.count_nonzero(share) * (np.minimum(share, 1) - _ALONG_PENALTY * excess)

    score = sum(map(merit, shares))
    return int(np.argmax(score + ndimage.uniform_filter1d(score, max(1, count // 10))))


def _panel(
    grey: np.ndarray, labels: np.ndarray, colours: Mapping[int, tuple[int, int, int]], size: tuple[int, int]
) -> Image.Image:
    def enlarged(values: np.ndarray) -> Image.Image:
        return Image.fromarray(values.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)

    panel = np.array(enlarged(grey).convert("RGB"))
    for label, colour in colours.items():
        mask = np.array(enlarged((labels == label) * 255)) > 127
        panel[mask & ~ndimage.binary_erosion(mask)] = colour
    return Image.fromarray(panel)
