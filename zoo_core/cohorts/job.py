"""What is done to one source: read, segment, analyse and write. Each step can run in a thread of its own."""

import hashlib
import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from zoo_core.base.defaults import VERSION
from zoo_core.base.errors import NoScan, OutputError, described
from zoo_core.base.files import printable
from zoo_core.imaging.reading import read_echoes, scans_in
from zoo_core.imaging.scan import Scan
from zoo_core.inference.pipeline import Pipeline
from zoo_core.interfaces.values import Findings, Segmentation
from zoo_core.results.folder import OutputOptions, earlier_files, write_case, write_failure
from zoo_core.results.record import Result
from zoo_core.results.sources import Source
from zoo_core.store.manifest import plugin_versions


@dataclass(frozen=True)
class PendingCase:
    """A case between two steps of a job. After a failure, it keeps only its `result`."""

    result: Result
    scan: Scan | None = None
    segmentation: Segmentation | None = None

    def failed(self, error: Exception) -> "PendingCase":
        return PendingCase(
            self.result.model_copy(update={"status": "failed", "reason": printable(described(error))})
        )

    def timed(self, step: str, start: float) -> None:
        self.result.provenance["seconds"][step] = round(time.perf_counter() - start, 3)


@dataclass(frozen=True)
class Job:
    pipeline: Pipeline
    output: Path
    options: OutputOptions
    echo: int | None = None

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
        parts = [versions, self.pipeline.hashes, self.provenance["settings"], self.echo]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    def begun(self, case: str, source: Source | None = None, **more: Any) -> PendingCase:
        facts = {"input": source.named, "columns": source.columns} if source else {"input": None}
        provenance: dict[str, Any] = self.provenance | {"seconds": {}}
        return PendingCase(
            Result(case=case, status="ok", recipe=self.recipe, provenance=provenance, **facts, **more)
        )

    def read(self, source: Source, done: Collection[str] = ()) -> Iterator[PendingCase]:
        """Read each case of the source that is not in `done`. A case that fails to read stops no other."""
        start, stamp = time.perf_counter(), source.stamp()
        try:
            readers = scans_in(source.places)
        except Exception as error:
            if not (source.met and isinstance(error, NoScan)):
                yield self.begun(source.id, source, siblings=[source.id]).failed(error)
            return
        cases = {source.case(series, readers): read for series, read in readers.items()}
        for case in (case for case in cases if case not in done):
            work = self.begun(case, source, stamp=stamp, siblings=list(cases))
            try:
                earlier_files(self.output / case)
                work = replace(
                    work, scan=read_echoes(cases[case], self.echo, self.pipeline.analyses.need_all_echoes)
                )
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
                analysis = self.pipeline.config.analysis
                codes = analysis.plugin.dicom_codes if analysis else None
                write_case(folder, result, work.scan, work.segmentation, findings, self.options, codes)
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
    if scan.echoes > 1:
        notes.append(f"Echo {scan.echo} of {scan.echoes} was used.")
    facts = {
        "notes": [*begun.notes, *notes],
        "scheme": segmentation.scheme,
        "labels": {name: structure.label for name, structure in structures.items()},
        "views": {name: structure.view for name, structure in structures.items()},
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
        },
    }
    return begun.model_copy(update=facts).with_findings(findings)
