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
from zoo_core.cohorts.job import Job, Survey
from zoo_core.cohorts.local import Todo, run_locally
from zoo_core.evaluation.metrics import dice
from zoo_core.inference.pipeline import Pipeline
from zoo_core.results.cohort import COHORT, PAGE, check_cohort, write_cohort
from zoo_core.results.folder import OutputOptions
from zoo_core.results.record import RESULT, Result
from zoo_core.results.sources import find_sources

EXAMPLE = "phantom"
LARGE_COHORT = 100
Progress = Callable[[str], object]
PassedOver = Callable[[dict[str, str]], object]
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
    image: str | None = None,
    on_passed_over: PassedOver | None = None,
) -> Iterator[Result]:
    """Do what `run` does, but yield each result and keep none, so that memory does not grow.

    Nothing happens until the first result is taken. `cohort.csv` is written when the iteration ends.

    Args:
        pipeline: A loaded pipeline.
        inputs: One path or several: volume files, DICOM, folders of them at any depth, or CSV manifests.
        output: The folder for the results.
        progress: A function that is called with a line of text as each of several inputs is begun.
        exports: What else to write, out of `meshes`, `seg` (DICOM SEG) and `probabilities`.
        reports: Which cases get a `report.html`; see `run`.
        echo: Which of several echoes to segment, numbered from 1. The default is the first.
        scheduler: The address of a Dask scheduler whose workers do the work.
        image: Which kind of image to segment where a DICOM series has several, such as `water`. The default
            is the one that shows tissue best.
        on_passed_over: A function that is called at the end, with the reason for each file that was no part
            of a scan, by its path.

    Yields:
        Each case's result, once its folder is written.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import load_pipeline, run_each
        >>> for result in run_each(load_pipeline("my-run"), "data/images", reports="none"):
        ...     print(Path(result.input).name, result.status)
        case1.nii.gz ok
        case2.nii.gz ok
        case3.nii.gz ok
        case4.nii.gz ok
    """
    passed_over: dict[str, str] = {}
    sources = find_sources([inputs] if isinstance(inputs, str | os.PathLike) else inputs, passed_over)
    if reports == "auto":
        reports = "all" if len(sources) <= LARGE_COHORT else "doubtful"
    job = Job(pipeline, Path(output), OutputOptions.of(exports, reports), echo, image)
    require_writable(job.output)
    check_cohort(job.output)
    recover(job.output)
    done_cases, count, writable = DoneCases(job, sources), 0, True

    def tasks() -> Iterator[Todo]:
        for number, found in enumerate(sources, start=1):
            source, standing, complete = done_cases.done(found)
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
            passed_over |= result.passed_over
            if isinstance(result, Survey):
                done_cases.settle(result)
            else:
                count += 1
                yield result
    except OutputError:
        writable = False
        raise
    finally:
        results.close()
        if writable:
            write_cohort(job.output)
    if on_passed_over:
        ours = os.path.join(os.path.abspath(output), "")
        on_passed_over({path: why for path, why in sorted(passed_over.items()) if not _is_ours(path, ours)})
    if sources and not count:
        raise InputError("no scan was found: the inputs hold only scouts and files that are no images")


def _is_ours(path: str, output: str) -> bool:
    """Whether a file is one of zoo's own, in an output folder that lies among the inputs."""
    return os.path.abspath(path).startswith(output) and os.path.basename(path) in (COHORT, PAGE, RESULT)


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
    image: str | None = None,
    on_passed_over: PassedOver | None = None,
) -> list[Result]:
    """Segment and measure scans, and write their results, like `zoo run`.

    Each scan gets a folder `output/<case>/`, and a row in `output/cohort.csv`. A failed case stops no other.
    A case that is already done with the same input, weights and settings is not done again.

    Args:
        pipeline: A loaded pipeline.
        inputs: One path or several: volume files, DICOM, folders of them at any depth, or CSV manifests.
        output: The folder for the results.
        on_result: A function that is called with each result as soon as it is ready.
        progress: A function that is called with a line of text as each of several inputs is begun.
        exports: What else to write, out of `meshes`, `seg` (DICOM SEG) and `probabilities`.
        reports: Which cases get a `report.html`: `all`, `doubtful` (those that need a look) or `none`. `auto`
            means all for up to 100 inputs, and the doubtful ones above that.
        echo: Which of several echoes to segment, numbered from 1. The default is the first.
        scheduler: The address of a Dask scheduler whose workers do the work. They must see the same files.
        image: Which kind of image to segment where a DICOM series has several, such as `water`. The default
            is the one that shows tissue best.
        on_passed_over: A function that is called at the end, with the reason for each file that was no part
            of a scan, by its path.

    Returns:
        One result for each case, whether its status is `ok`, `rejected` or `failed`.

    Raises:
        UsageError: If an input does not exist, or an option is unknown.
        InputError: If the inputs hold no scan at all.
        ZooError: If the output folder cannot be written.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core import load_pipeline, run
        >>> (result,) = run(load_pipeline("my-run"), "scan.nii.gz", "results")
        >>> result.status
        'ok'
        >>> sorted(path.name for path in Path("results", result.case).iterdir())
        ['labels.nii.gz', 'overview.png', 'report.html', 'result.json', 'shares.nii.gz']
    """
    results = []
    for result in run_each(
        pipeline,
        inputs,
        output,
        progress,
        exports=exports,
        reports=reports,
        echo=echo,
        scheduler=scheduler,
        image=image,
        on_passed_over=on_passed_over,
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
    """Segment the pipeline's synthetic example, and score it against its true masks.

    This is what `zoo run` does without an input.

    Args:
        pipeline: A loaded pipeline whose settings name an `example`.
        output: The folder for the results. The case is written to `output/phantom/`.
        progress: A function that is called with a line of text at each step.
        exports: What else to write, as in `run`.

    Returns:
        The result, with each structure's Dice score in `dice_against_truth`.

    Raises:
        UsageError: If the pipeline has no example.

    Examples:
        >>> from zoo_core import load_pipeline, run_example
        >>> pipeline = load_pipeline("coarse-knee", {"example.options.spacing_mm": [3, 3, 3]})
        >>> result = run_example(pipeline, "results")
        >>> result.case, result.notes[0]
        ('phantom', 'This is a synthetic phantom, not a real scan.')
    """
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
