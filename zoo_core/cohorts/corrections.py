"""Reading a case's label maps back, and bringing its record up to date when the user has edited them."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from zoo_core.base.errors import InputError, ZooError
from zoo_core.base.files import atomic, sha256, writing_to
from zoo_core.imaging.reading import read_volume, scans_in
from zoo_core.imaging.schemes import Scheme
from zoo_core.imaging.structures import Structures, structures_of
from zoo_core.imaging.volume import Volume, on_grid_of, pasted_into
from zoo_core.interfaces.values import Findings
from zoo_core.registry.analyses import Analyses
from zoo_core.results.exports import write_meshes
from zoo_core.results.folder import corrected_digest, update_record
from zoo_core.results.page import write_pages
from zoo_core.results.record import LABELS, REPORT, SHARES, Result
from zoo_core.results.sources import Source


def analyses_of(result: Result) -> Analyses:
    """Return the analyses that the case was made with."""
    return Analyses.recorded(result.provenance.get("settings", {}))


def read_case(folder: Path, result: Result) -> tuple[Volume, Structures]:
    """Read a case's labels onto the scan's grid, even if an editor has cropped them, and its structures."""
    if result.status == "failed":
        raise InputError(f"it has no labels, since it failed: {result.reason}")
    name = LABELS
    try:
        labels = read_volume(folder / LABELS)
        Scheme.of(result.scheme or "", result.labels.items()).numbered(labels.voxels)
        labels = Volume(labels.voxels.round().astype("uint8"), labels.affine)
        name = result.context_file or LABELS
        context = read_volume(folder / name) if result.context_file else labels
        name = SHARES
        shares = read_volume(folder / name) if name in result.files and (folder / name).exists() else None
    except InputError as error:
        raise InputError(f"{folder / name}: {error}") from None
    whole = max(context, labels, key=lambda volume: volume.voxels.size)
    labels, context = (
        v if v is whole else pasted_into(whole, v, "its label maps") for v in (labels, context)
    )
    names = result.context if result.context_file else ()
    shares = shares and pasted_into(labels, shares, f"its labels and {SHARES}")
    structures = structures_of(labels, result.labels, context, names, result.views, shares)
    return labels, replace(structures, image_quality=result.quality)


def remeasured(folder: Path, result: Result, analyses: Analyses) -> Result:
    """Measure edited labels, and renew the record and any pictures and meshes that were not edited."""
    digest = corrected_digest(folder, result)
    labels, structures = read_case(folder, result)
    findings = analyses.measure(structures, result.stated_side)
    for name in analyses.needing_the_scan:
        doubt = f"the {name} analysis needs the scan, so it has given no figures for the corrected labels"
        findings = replace(findings, doubts=(*findings.doubts, doubt))
    # The recipe is dropped so that, if the edit is undone, the case is segmented again and gets its first
    # verdict back.
    result = result.with_findings(findings).model_copy(update={"corrected_sha256": digest, "recipe": None})
    with writing_to(folder.parent), tempfile.TemporaryDirectory() as scratch:
        for path in _derived_files(Path(scratch), result, labels, findings):
            target = folder / path.name
            if not target.exists() or sha256(target) == result.files.get(path.name):
                with atomic(target) as new:
                    shutil.copyfile(path, new)
                result.files[path.name] = sha256(path)
    update_record(folder, result)
    return result


def _derived_files(folder: Path, result: Result, labels: Volume, findings: Findings) -> list[Path]:
    if "meshes" in result.exports:
        write_meshes(folder, findings.surfaces)
    if REPORT in result.files:
        image = _image_of(result, labels)
        write_pages(folder, result, image, labels, findings)
    return list(folder.iterdir())


def _image_of(result: Result, labels: Volume) -> Volume | None:
    """Read the case's image again, if its input has been neither moved nor changed."""
    source = Source.at(Path(result.input or ""))
    with suppress(ZooError):
        if result.input and source.stamp() == result.stamp:
            readers = scans_in(source.places)
            for series, read in readers.items():
                if source.case(series, readers) == result.case:
                    return on_grid_of(labels, read(result.acquisition.get("echo")).volume, "they")
    return None
