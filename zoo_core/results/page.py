"""A case's self-contained HTML page. The browser draws the outlines, the maps and the 3D view."""

import base64
import io
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo_core.imaging.geometry import Box
from zoo_core.imaging.volume import Volume
from zoo_core.interfaces.values import Findings, Surface
from zoo_core.results.figures import figure_table, main_regions
from zoo_core.results.picture import COLOURS, PLANES, best_slice, display_window, three_planes
from zoo_core.results.record import REPORT, Result
from zoo_core.results.templating import render

OVERVIEW = "overview.png"
_SCANNED_SLICES = 48  # of the plane that was scanned
_OTHER_SLICES = 16
_WHITE = 255
_JPEG_QUALITY = 80
_MARGIN_MM = 14
_MOST_PIXELS = 480


def write_pages(
    folder: Path, result: Result, image: Volume | None, labels: Volume, findings: Findings
) -> None:
    """Write the report and the overview picture. Without the image there are no slices and no picture."""
    (folder / REPORT).write_text(report_page(result, image, labels, findings), "utf-8")
    if image:
        names = {label: name for name, label in result.labels.items()}
        three_planes(image, labels, names).save(folder / OVERVIEW, compress_level=1)


def report_page(result: Result, image: Volume | None, labels: Volume, findings: Findings) -> str:
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(result.labels)}
    data = {
        "colours": colours,
        "labels": result.labels,
        "stacks": _stacks(image.canonical(), labels.canonical(), result.labels.values()) if image else [],
        "surfaces": {name: _packed(surface) for name, surface in findings.surfaces.items()},
    }
    main = main_regions(result)
    subregions = [region for region in result.measurements if region not in main]
    tables = {"main": figure_table(result, main), "subregions": figure_table(result, subregions)}
    return render(
        "report.html", result=result, facts=_facts(result), data=data, headings=findings.headings, **tables
    )


def _facts(result: Result) -> list[str]:
    """The side, the plane, the voxel's size and the echo time, as far as they are known."""
    facts, acquisition = [], result.acquisition
    if result.side:
        facts.append(f"{result.side.capitalize()} side, by {result.side_source}")
    if plane := acquisition.get("plane"):
        facts.append(plane)
    facts.append(" × ".join(f"{step:.3g}" for step in acquisition["spacing_mm"]) + " mm")
    if echo_time := acquisition.get("echo_time_ms"):
        facts.append(f"TE {echo_time:g} ms")
    return facts


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _strip(slices: np.ndarray, kind: str, **options: int) -> str:
    """Encode all slices as one tall picture, in a data URL."""
    file = io.BytesIO()
    Image.fromarray(slices.reshape(-1, slices.shape[2])).save(file, kind, **options)
    return f"data:image/{kind};base64,{_encoded(file.getvalue())}"


def _stacks(image: Volume, labels: Volume, values: Collection[int]) -> list[dict[str, Any]]:
    """For each plane, some slices through the labels."""
    grid, (dark, bright) = image.grid, display_window(image)
    labelled = Box.around(labels.voxels != 0) or grid.box
    view = labelled.grow(np.ceil(_MARGIN_MM / grid.spacing)).intersect(grid.box) or grid.box
    stacks = []
    for axis, (plane, at_left, at_top) in enumerate(PLANES):
        count = _SCANNED_SLICES if axis == grid.spacing.argmax() else _OTHER_SLICES
        evenly = np.linspace(labelled.start[axis], labelled.stop[axis] - 1, count)
        numbers = np.unique(evenly.round().astype(int))
        marks = _slices(labels, view, axis, numbers)
        grey = (_slices(image, view, axis, numbers).astype(np.float32) - dark) * (_WHITE / (bright - dark))
        grey = np.nan_to_num(grey).clip(0, _WHITE)
        areas = [np.count_nonzero(marks == label, axis=(1, 2)) for label in values]
        width, height = np.delete(grid.spacing * view.shape, axis).tolist()
        stacks.append(
            {
                "title": f"{plane} ({at_left} left, {at_top} up)",
                "count": len(numbers),
                "first": best_slice(areas),
                "aspect": width / height,
                "grey": _strip(grey.astype(np.uint8), "jpeg", quality=_JPEG_QUALITY),
                "marks": _strip(marks.astype(np.uint8), "png", compress_level=1),
            }
        )
    return stacks


def _slices(volume: Volume, view: Box, axis: int, numbers: np.ndarray) -> np.ndarray:
    """Cut out slices as pictures (slice, row, column). Rows and columns run against the volume's axes."""
    step = math.ceil(max(np.delete(view.shape, axis)) / _MOST_PIXELS)
    across = np.moveaxis(volume.voxels[view.slices], axis, 0)
    return across[numbers - view.start[axis], ::-step, ::-step].swapaxes(1, 2)


def _packed(surface: Surface) -> dict[str, Any]:
    """Each vertex is a row of float32: its place, its normal, its thickness, and its place on the map."""
    flat = np.zeros((len(surface.normals), 2)) if surface.flat is None else surface.flat
    rows = np.column_stack([surface.mesh.vertices, surface.normals, surface.thickness_mm, flat])
    return {
        "vertices": _encoded(rows.astype("<f4").tobytes()),
        "faces": _encoded(surface.mesh.faces.astype("<u4").tobytes()),
        "caption": None if surface.flat is None else surface.caption,
    }
