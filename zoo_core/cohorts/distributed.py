"""A cohort on the workers of a Dask scheduler, which must see the same files and have the same zoo."""

from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from zoo_core.base.errors import InputError, UsageError, ZooError, one_line
from zoo_core.cohorts.job import Job, Survey
from zoo_core.cohorts.local import Todo
from zoo_core.inference.pipeline import Pipeline
from zoo_core.registry.config import PipelineConfig
from zoo_core.results.folder import OutputOptions
from zoo_core.results.record import Result
from zoo_core.results.sources import Source

_QUEUED_PER_THREAD = 3
_LEAST_QUEUED = 64  # an adaptive cluster adds workers only when it sees waiting tasks


@dataclass(frozen=True)
class _JobSpec:
    """All that a worker needs to make the same job."""

    name: str
    config: str
    folder: Path
    fast: bool
    device: str
    output: Path
    options: OutputOptions
    echo: int | None
    image: str | None
    recipe: str


@lru_cache(1)
def _job_on_worker(order: _JobSpec) -> Job:
    config = PipelineConfig.model_validate_json(order.config)
    pipeline = Pipeline.from_folder(order.name, config, order.folder, order.device, order.fast)
    job = Job(pipeline, order.output, order.options, order.echo, order.image)
    if job.recipe != order.recipe:
        raise UsageError("a worker has other weights, or another version of zoo or of a plugin")
    if not order.output.is_dir():
        raise UsageError(f"a worker cannot see {order.output}; all need the same file system")
    return job


def _on_worker(order: _JobSpec, source: Source, done: Collection[str]) -> list[Result | Survey]:
    job = _job_on_worker(order)
    return [
        item if isinstance(item, Survey) else job.finish(job.segment(item)) for item in job.read(source, done)
    ]


def run_on_scheduler(address: str, job: Job, tasks: Iterable[Todo]) -> Generator[Result | Survey, None, None]:
    """Yield the results in the order in which they finish. A dead worker's task goes to another."""
    try:
        import distributed
    except ImportError:
        raise UsageError('--scheduler needs Dask; in the clone, run: pip install ".[dask]"') from None
    pipeline = job.pipeline
    if pipeline.folder is None:
        raise UsageError("workers load a pipeline from its folder, and this one has none")
    loading = (pipeline.name, pipeline.config.model_dump_json(), pipeline.folder.resolve(), pipeline.fast)
    order = _JobSpec(
        *loading, pipeline.asked_device, job.output.resolve(), job.options, job.echo, job.image, job.recipe
    )
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ZooError(f"no Dask scheduler answers at {address} ({one_line(error)})") from None
    running: dict[Any, Source] = {}

    def is_full() -> bool:
        queued = len(running)
        return queued > _LEAST_QUEUED and queued > _QUEUED_PER_THREAD * sum(client.nthreads().values())

    def next_results() -> list[Result | Survey]:
        future = next(finishing)
        source = running.pop(future)
        try:
            return future.result()
        except distributed.KilledWorker:
            cause = InputError("every worker that was given it died; it may need more memory")
            return [job.finish(job.begun(source.id, source, siblings=[source.id]).failed(cause))]
        except distributed.CancelledError:
            raise ZooError("the scheduler went away; the same command goes on from here") from None

    with client:
        finishing = distributed.as_completed(loop=client.loop)
        for task in tasks:
            if isinstance(task, Result):
                yield task
                continue
            future = client.submit(_on_worker, order, *task, pure=False)
            running[future] = task[0]
            finishing.add(future)
            while is_full():
                yield from next_results()
        while running:
            yield from next_results()
