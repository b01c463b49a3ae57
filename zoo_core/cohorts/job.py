"""What is done to one source: read, segment, analyse and write. Each step can run in a thread of its own."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from zoo_core.base.defaults import VERSION
from zoo_core.base.errors import InputError, OutputError, described
from zoo_core.base.files import printable, short_hash
from zoo_core.imaging.reading import read_echoes, scans_in
from zoo_core.imaging.scan import Scan
from zoo_core.inference.pipeline import Pipeline
from zoo_core.interfaces.values import Findings, Segmentation
from zoo_core.results.folder import OutputOptions, earlier_files, write_case, write_failure
from zoo_core.results.record import Result
from zoo_core.results.sources import Source, fingerprint
from zoo_core.store.manifest import plugin_versions

_MOST_SHEAR_DEGREES = 0.1


@dataclass(frozen=True)
class PendingCase:
    """A case between two steps of a job. After a failure, it keeps only its `result`."""

    result: Result
    scan: Scan | None = None
    segmentation: Segmentation | None = None
    source: Source | None = None

    def failed(self, error: Exception) -> "PendingCase":
        source, reason = self.source, described(error)
        failure = {
            "status": "failed",
            "reason": source.as_typed(reason) if source else printable(reason),
            "fingerprint": source and source.stamp(with_times=False),
        }
        return PendingCase(self.result.model_copy(update=failure))

    def timed(self, step: str, start: float) -> None:
        self.result.provenance["seconds"][step] = round(time.perf_counter() - start, 3)


@dataclass(frozen=True)
class Survey:
    """What was found in a source that has been looked through."""

    source_id: str
    cases: list[str]
    passed_over: dict[str, str]
    unreadable: str | None = None
    """Why the source as a whole cannot be read."""


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    output: Path
    options: OutputOptions
    echo: int | None = None
    image: str | None = None

    @cached_property
    def provenance(self) -> dict[str, Any]:
        pipeline = self.pipeline
        versions = {"zoo": VERSION, "torch": str(torch.__version__)}
        return {
            "pipeline": pipeline.name,
            "versions": versions | plugin_versions(pipeline.config),
            "weights_sha256": pipeline.hashes,
            "settings": pipeline.config.model_dump(
                mode="json", exclude={"description", "training", "example"}
            ),
            "device": pipeline.device.type,
            "precision": str(pipeline.dtype).removeprefix("torch."),
        }

    @cached_property
    def recipe(self) -> str:
        """A hash that changes with the weights, the settings, and the versions of zoo and its plugins."""
        versions = self.provenance["versions"] | {"torch": None}
        parts = [versions, self.pipeline.hashes, self.provenance["settings"], self.echo, self.image]
        return short_hash(json.dumps(parts, sort_keys=True).encode())

    def begun(self, case: str, source: Source | None = None, **more: Any) -> PendingCase:
        facts: dict[str, Any] = {"input": None}
        if source:
            facts = {"input": source.named, "columns": source.columns, "location": source.location}
        provenance: dict[str, Any] = self.provenance | {"seconds": {}}
        result = Result(case=case, status="ok", recipe=self.recipe, provenance=provenance, **facts, **more)
        return PendingCase(result, source=source)

    def read(self, source: Source, done: Collection[str] = ()) -> Iterator[PendingCase | Survey]:
        """Read each case of the source that is not in `done`. A case that fails to read stops no other."""
        start, stamp = time.perf_counter(), source.stamp()
        try:
            contents = scans_in(source.places)
            if not (contents.scans or contents.problems or source.met):
                raise InputError(contents.why_empty())
        except Exception as error:
            work = self.begun(source.id, source, siblings=[source.id]).failed(error)
            yield from (Survey(source.id, [source.id], {}, work.result.reason), work)
            return
        cases = {source.case(series, contents): series for series in (*contents.scans, *contents.problems)}
        passed_over = {source.as_typed(path): why for path, why in contents.passed_over.items()}
        yield Survey(source.id, list(cases), passed_over)
        for case, series in ((case, series) for case, series in cases.items() if case not in done):
            work = self.begun(case, source, stamp=stamp, siblings=list(cases), passed_over=passed_over)
            try:
                if series in contents.problems:
                    raise InputError(contents.problems[series])
                earlier_files(self.output / case)
                all_echoes = self.pipeline.analyses.need_all_echoes
                scan = read_echoes(contents.scans[series], self.echo, self.image, all_echoes)
                work.result.fingerprint = fingerprint(scan)
                work = replace(work, scan=scan)
            except Exception as error:
                work = work.failed(error)
            work.timed("read", start)
            yield work
            start = time.perf_counter()

    def segment(self, work: PendingCase) -> PendingCase:
        start = time.perf_counter()
        try:
            work = replace(work, segmentation=self.pipeline.segment(work.scan)) if work.scan else work
        except Exception as error:
            return work.failed(error)
        work.timed("segment", start)
        return work

    def finish(self, work: PendingCase) -> Result:
        """Analyse the case and write its folder. It raises only if the output folder cannot be written."""
        folder = self.output / work.result.case
        if work.scan and work.segmentation:
            try:
                start = time.perf_counter()
                findings = self.pipeline.analyse(work.scan, work.segmentation)
                work.timed("analyse", start)
                result = _completed(work.result, work.scan, work.segmentation, findings)
                analyses = self.pipeline.analyses
                write_case(folder, result, work.scan, work.segmentation, findings, self.options, analyses)
                return result
            except OutputError:
                raise
            except Exception as error:
                work = work.failed(error)
        write_failure(folder, work.result)
        return work.result


def _completed(begun: Result, scan: Scan, segmentation: Segmentation, findings: Findings) -> Result:
    structures = segmentation.structures
    notes = [
        f"The {name} ROI was enlarged to hold all of it." for name, s in structures.items() if s.roi_enlarged
    ]
    facts = {
        "notes": [*begun.notes, *notes, *_notes_on(scan)],
        "scan_doubts": list(findings.scan_doubts),
        "first_rejection": findings.rejection,
        "scheme": segmentation.scheme,
        "labels": {name: structure.label for name, structure in structures.items()},
        "views": {name: structure.view for name, structure in structures.items()} | findings.views,
        "context": list(segmentation.context_names),
        "context_file": next(
            (f"{n}.nii.gz" for n, v in findings.label_maps.items() if v is segmentation.context), None
        ),
        "stated_side": scan.stated_side,
        "acquisition": {
            "plane": scan.plane,
            "spacing_mm": scan.volume.grid.spacing.round(4).tolist(),
            "echo_time_ms": scan.echo_time_ms,
            "echo": scan.echo,
            "echoes": scan.echoes,
            "image": scan.image,
        },
    }
    return begun.model_copy(update=facts).with_findings(findings)


def _notes_on(scan: Scan) -> list[str]:
    notes = []
    if len(scan.images) > 1:
        others = ", ".join(image for image in scan.images if image != scan.image)
        notes.append(f"The {scan.image} image was used. With --image, the series also gives: {others}.")
    if (shear := scan.volume.grid.shear_degrees) > _MOST_SHEAR_DEGREES:
        notes.append(
            f"The slices are sheared by {shear:.1f}°. The labels' sform says so, but ITK cannot hold a "
            "shear, so programs such as 3D Slicer may show the scan and its labels out of place."
        )
    elif scan.nifti_forms:
        notes.append(
            f"The scan's qform and sform lie up to {scan.nifti_forms.apart_mm:.1f} mm apart. zoo went by the "
            "sform, and the labels have both, so they lie on the scan in any program."
        )
    if scan.echoes > 1:
        notes.append(f"Echo {scan.echo} of {scan.echoes} was used.")
    return notes
