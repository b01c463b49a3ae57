"""Running a pipeline over cases, and writing their results."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

import zoo_core
from zoo_core.cases import Case, find_cases
from zoo_core.catalogue import PathLike
from zoo_core.errors import UsageError, described
from zoo_core.evaluation.metrics import dice
from zoo_core.imaging.reading import read_scan
from zoo_core.imaging.volume import Scan
from zoo_core.manifest import plugin_versions
from zoo_core.output.cohort import check_cohort, write_cohort
from zoo_core.output.folder import earlier_files, write_case, write_failure
from zoo_core.output.record import Result
from zoo_core.pipeline import Pipeline
from zoo_core.values import Findings, Segmentation

EXAMPLE = "phantom"
Progress = Callable[[str], object]


def _quiet(_: object) -> None:
    pass


def run(
    pipeline: Pipeline,
    inputs: PathLike | Iterable[PathLike],
    output: PathLike = zoo_core.DEFAULT_OUTPUT,
    on_result: Callable[[Result], object] = _quiet,
    progress: Progress = _quiet,
) -> list[Result]:
    """Write `output/<case>/` for each scan in `inputs`, and `cohort.csv`. A failed case stops no other."""
    cases = find_cases([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    folder = _usable(Path(output))
    check_cohort(folder)
    results = []
    try:
        for number, case in enumerate(cases, start=1):
            if len(cases) > 1:
                progress(f"[{number}/{len(cases)}] {case.path}")
            results.append(_run_case(pipeline, case, folder / case.id))
            on_result(results[-1])
    finally:
        write_cohort(folder)
    return results


def run_example(
    pipeline: Pipeline, output: PathLike = zoo_core.DEFAULT_OUTPUT, progress: Progress = _quiet
) -> Result:
    """Segment the pipeline's synthetic example into `output/phantom/`, and score it against its truth."""
    if pipeline.config.example is None:
        raise UsageError(f"{pipeline.name} has no built-in example; name a scan")
    folder = _usable(Path(output)) / EXAMPLE
    progress("No input given: rendering the built-in synthetic phantom")
    start = time.perf_counter()
    scan, truth = pipeline.config.example.plugin.example()
    progress("Segmenting it")
    result, segmentation, findings = _examine(pipeline, scan, EXAMPLE, None, start)
    result.notes.insert(0, "This is a synthetic phantom, not a real scan.")
    labels = segmentation.labels.voxels
    scored = {name: label for name, label in result.labels.items() if name in truth}
    result.dice_against_truth = {
        name: dice(labels == label, truth[name].numpy()) for name, label in scored.items()
    }
    write_case(folder, result, scan, segmentation, findings)
    return result


def _usable(output: Path) -> Path:
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"the output folder {output} cannot be made: {error.strerror}") from None
    return output


def _run_case(pipeline: Pipeline, case: Case, folder: Path) -> Result:
    start, named = time.perf_counter(), _printable(str(case.path))
    try:
        earlier_files(folder)
        scan = read_scan(case.path)
        result, segmentation, findings = _examine(pipeline, scan, case.id, named, start)
        write_case(folder, result, scan, segmentation, findings)
    except Exception as error:  # whatever one scan does to a reader or a plugin, the others go on
        result = Result(
            case=case.id,
            input=named,
            status="failed",
            reason=_printable(described(error)),
            provenance=_provenance(pipeline),
        )
        write_failure(folder, result)
    return result


def _printable(text: str) -> str:
    """File names need not be valid Unicode; JSON and CSV must be."""
    return text.encode(errors="backslashreplace").decode()


def _examine(
    pipeline: Pipeline, scan: Scan, case: str, named: str | None, start: float
) -> tuple[Result, Segmentation, Findings]:
    read = time.perf_counter()
    segmentation = pipeline.segment(scan)
    segmented = time.perf_counter()
    findings = pipeline.analyse(scan, segmentation)
    seconds = {"read": read - start, "segment": segmented - read, "analyse": time.perf_counter() - segmented}
    structures = segmentation.structures
    result = Result(
        case=case,
        input=named,
        status="rejected" if findings.rejection else "ok",
        reason=findings.rejection,
        side=findings.side,
        measurements=findings.measurements,
        notes=[
            f"The {name} ROI was enlarged to hold all of it."
            for name, s in structures.items()
            if s.roi_enlarged
        ],
        scheme=segmentation.scheme,
        labels={name: structure.label for name, structure in structures.items()},
        acquisition={
            "plane": scan.plane,
            "spacing_mm": scan.volume.grid.spacing.round(4).tolist(),
            "echo_time_ms": scan.echo_time_ms,
        },
        provenance=_provenance(pipeline)
        | {"seconds": {step: round(took, 3) for step, took in seconds.items()}},
    )
    return result, segmentation, findings


def _provenance(pipeline: Pipeline) -> dict[str, Any]:
    return {
        "pipeline": pipeline.name,
        "versions": {
            "zoo": zoo_core.__version__,
            "torch": str(torch.__version__),
            **plugin_versions(pipeline.config),
        },
        "weights_sha256": pipeline.hashes,
        "settings": pipeline.config.model_dump(
            mode="json", include={"grid", "agents", "placement", "analysis"}
        ),
        "device": pipeline.device.type,
        "precision": str(pipeline.dtype).removeprefix("torch."),
    }
