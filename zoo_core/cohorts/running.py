"""Running a pipeline over inputs, and writing their results."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from zoo_core.base.defaults import DEFAULT_OUTPUT
from zoo_core.base.errors import InputError, OutputError, UsageError
from zoo_core.base.files import PathLike, recover, require_writable
from zoo_core.cohorts.done_cases import DoneCases
from zoo_core.cohorts.job import Job
from zoo_core.cohorts.local import Todo, run_locally
from zoo_core.evaluation.metrics import dice
from zoo_core.inference.pipeline import Pipeline
from zoo_core.results.cohort import check_cohort, write_cohort
from zoo_core.results.folder import OutputOptions
from zoo_core.results.record import Result
from zoo_core.results.sources import find_sources, source_of

EXAMPLE = "phantom"
LARGE_COHORT = 100
Progress = Callable[[str], object]
Inputs = PathLike | Iterable[PathLike]


def _quiet(_: object) -> None:
    pass


def run_each(
    pipeline: Pipeline,
    inputs: Inputs,
    output: PathLike = DEFAULT_OUTPUT,
    progress: Progress = _quiet,
    *,
    exports: Collection[str] = (),
    reports: str = "auto",
    echo: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Like `run`, but yields each result and keeps none, so that memory does not grow with the cohort."""
    sources = find_sources([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    if reports == "auto":
        reports = "all" if len(sources) <= LARGE_COHORT else "doubtful"
    job = Job(pipeline, Path(output), OutputOptions.of(exports, reports), echo)
    require_writable(job.output)
    check_cohort(job.output)
    recover(job.output)
    done_cases, count, writable = DoneCases(job), 0, True

    def tasks() -> Iterator[Todo]:
        for number, source in enumerate(sources, start=1):
            standing, complete = done_cases.done(source)
            yield from standing
            if not complete:
                if len(sources) > 1:
                    progress(f"[{number}/{len(sources)}] {source.named}")
                yield source, [result.case for result in standing]

    if scheduler is None:
        results = run_locally(job, tasks())
    else:
        from zoo_core.cohorts.distributed import run_on_scheduler

        results = run_on_scheduler(scheduler, job, tasks())
    try:
        for result in results:
            if not result.reused:
                unread = result.status == "failed" and result.stamp is None
                done_cases.settle(source_of(result.case) or "", result.siblings, result if unread else None)
            count += 1
            yield result
    except OutputError:
        writable = False
        raise
    finally:
        results.close()
        if writable:
            write_cohort(job.output)
    if sources and not count:
        raise InputError("no scan was found: the inputs hold only localizers, single images or other files")


def run(
    pipeline: Pipeline,
    inputs: Inputs,
    output: PathLike = DEFAULT_OUTPUT,
    on_result: Callable[[Result], object] = _quiet,
    progress: Progress = _quiet,
    *,
    exports: Collection[str] = (),
    reports: str = "auto",
    echo: int | None = None,
    scheduler: str | None = None,
) -> list[Result]:
    """Write `output/<case>/` for each scan in `inputs`, and `cohort.csv`. A failed case stops no other."""
    results = []
    for result in run_each(
        pipeline, inputs, output, progress, exports=exports, reports=reports, echo=echo, scheduler=scheduler
    ):
        on_result(result)
        results.append(result)
    return results


def run_example(
    pipeline: Pipeline,
    output: PathLike = DEFAULT_OUTPUT,
    progress: Progress = _quiet,
    *,
    exports: Collection[str] = (),
) -> Result:
    """Segment the pipeline's synthetic example into `output/phantom/`, and score it against its truth."""
    if pipeline.config.example is None:
        raise UsageError(f"{pipeline.name} has no built-in example; name a scan")
    job = Job(pipeline, Path(output), OutputOptions.of(exports, "all"))
    require_writable(job.output)
    progress("No input given: rendering the built-in synthetic phantom")
    start = time.perf_counter()
    work = job.begun(EXAMPLE, notes=["This is a synthetic phantom, not a real scan."])
    scan, truth = pipeline.config.example.plugin.example()
    work.timed("read", start)
    progress("Segmenting it")
    work = job.segment(replace(work, scan=scan))
    if work.segmentation:
        labels, agents = work.segmentation.labels.voxels, pipeline.config.agents
        work.result.dice_against_truth = {
            name: dice(labels == agent.label, truth[name].numpy())
            for name, agent in agents.items()
            if name in truth
        }
    return job.finish(work)
