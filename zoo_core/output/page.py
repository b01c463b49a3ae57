"""A case's self-contained HTML page. The browser draws the outlines, the maps and the 3D view."""

import base64
import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo_core.imaging.geometry import Box
from zoo_core.imaging.volume import Volume
from zoo_core.output.figures import figure_table, main_regions
from zoo_core.output.markup import DOCTYPE, Markup, asset, head, table, tag
from zoo_core.output.picture import COLOURS, PLANES, best_slice, display_window, three_planes
from zoo_core.output.record import REPORT, Result
from zoo_core.values import Findings, Surface

_SLICES = 48  # of the plane that was scanned, and a third as many of each other
_MARGIN_MM = 14
_MOST_PIXELS = 480


def write_pages(
    folder: Path, result: Result, image: Volume | None, labels: Volume, findings: Findings
) -> None:
    """Without the image there are no slices to show."""
    (folder / REPORT).write_text(report_page(result, image, labels, findings), "utf-8")
    if image:
        names = {label: name for name, label in result.labels.items()}
        three_planes(image, labels, names).save(folder / "overview.png", compress_level=1)


def report_page(result: Result, image: Volume | None, labels: Volume, findings: Findings) -> str:
    colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(result.labels)}
    data = {
        "colours": colours,
        "labels": result.labels,
        "stacks": _stacks(image.canonical(), labels.canonical(), result.labels.values()) if image else [],
        "surfaces": {name: _packed(surface) for name, surface in findings.surfaces.items()},
    }
    verdict = "ok, but look at it" if result.status == "ok" and result.doubts else result.status
    main = main_regions(result.measurements)
    finer = [region for region in result.measurements if region not in main]
    legend = (tag("span", f"■ {name} ", style=f"color: rgb{colour}") for name, colour in colours.items())
    body = [
        tag("h1", result.case, " ", tag("b", verdict, class_="doubtful" if result.doubts else result.status)),
        tag("p", _facts(result), class_="facts"),
        *(
            tag("p", text[:1].upper() + text[1:], class_="doubt")
            for text in [result.reason, *result.doubts]
            if text
        ),
        *(tag("p", note, class_="facts") for note in result.notes),
        tag("noscript", "The pictures need JavaScript. overview.png shows three planes."),
        tag("section", id="slices") + tag("p", *legend, class_="legend") + tag("section", id="plates"),
    ]
    if result.status == "ok" and main:
        body.append(table(figure_table(result.measurements, main, findings.headings)))
    if result.status == "ok" and finer:
        body.append(
            tag(
                "details",
                tag("summary", "Subregions"),
                table(figure_table(result.measurements, finer, findings.headings)),
            )
        )
    edited = ", then edited" if result.corrected_sha256 else ""
    made = f"Model-labelled by {result.provenance['pipeline']}{edited}"
    body += [
        tag("p", f"{made}. For research only; not a medical device.", class_="facts"),
        tag("script", Markup(json.dumps(data).replace("<", "\\u003c")), id="data", type="application/json"),
        tag("script", asset("report.js")),
    ]
    return "\n".join([DOCTYPE + head(result.case), *body, "</html>\n"])


def _facts(result: Result) -> str:
    taken = result.acquisition
    facts = [
        result.side and f"{result.side.capitalize()} side, by {result.side_source}",
        taken.get("plane"),
        " × ".join(f"{step:.3g}" for step in taken["spacing_mm"]) + " mm",
        taken.get("echo_time_ms") and f"TE {taken['echo_time_ms']:g} ms",
    ]
    return " · ".join(filter(None, facts))


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _strip(slices: np.ndarray, kind: str, **options: int) -> str:
    """All slices as one tall picture."""
    file = io.BytesIO()
    Image.fromarray(slices.reshape(-1, slices.shape[2])).save(file, kind, **options)
    return f"data:image/{kind};base64,{_encoded(file.getvalue())}"


def _stacks(image: Volume, labels: Volume, values: Collection[int]) -> list[dict[str, Any]]:
    grid, (dark, bright) = image.grid, display_window(image)
    labelled = Box.around(labels.voxels != 0) or grid.box
    view = labelled.grow(np.ceil(_MARGIN_MM / grid.spacing)).intersect(grid.box) or grid.box
    stacks = []
    for axis, (plane, at_left, at_top) in enumerate(PLANES):
        count = _SLICES if axis == grid.spacing.argmax() else _SLICES // 3
        numbers = np.unique(
            np.linspace(labelled.start[axis], labelled.stop[axis] - 1, count).round().astype(int)
        )
        step = -(-max(np.delete(view.shape, axis)) // _MOST_PIXELS)
        grey, marks = (
            np.moveaxis(volume.voxels[view.slices], axis, 0)[
                numbers - view.start[axis], ::-step, ::-step
            ].swapaxes(1, 2)
            for volume in (image, labels)
        )
        grey = np.nan_to_num((grey.astype(np.float32) - dark) * (255 / (bright - dark))).clip(0, 255)
        width, height = np.delete(grid.spacing * view.shape, axis).tolist()
        stacks.append(
            {
                "title": f"{plane} ({at_left} left, {at_top} up)",
                "count": len(numbers),
                "first": best_slice([np.count_nonzero(marks == label, axis=(1, 2)) for label in values]),
                "aspect": width / height,
                "grey": _strip(grey.astype(np.uint8), "jpeg", quality=80),
                "marks": _strip(marks.astype(np.uint8), "png", compress_level=1),
            }
        )
    return stacks


def _packed(surface: Surface) -> dict[str, Any]:
    """Each vertex is a row of float32: its place, its normal, its thickness, and its place on the map."""
    flat = np.zeros((len(surface.normals), 2)) if surface.flat is None else surface.flat
    rows = np.column_stack([surface.mesh.vertices, surface.normals, surface.thickness_mm, flat])
    return {
        "vertices": _encoded(rows.astype("<f4").tobytes()),
        "faces": _encoded(surface.mesh.faces.astype("<u4").tobytes()),
        "caption": None if surface.flat is None else surface.caption,
    }
