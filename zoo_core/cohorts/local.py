"""A cohort on this machine: the next scan is read, and the last one written, while the networks run."""

from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from zoo_core.cohorts.job import Job, PendingCase, Survey
from zoo_core.results.record import Result
from zoo_core.results.sources import Source

Todo = Result | tuple[Source, Collection[str]]
"""A result that can be reused; or a source to work on, with the names of its cases that are done."""


def run_locally(job: Job, tasks: Iterable[Todo]) -> Generator[Result | Survey, None, None]:
    """Yield the results in the order of `tasks`. At most three scans are in memory at a time."""

    surveys: deque[Survey] = deque()

    def reading() -> Iterator[Result | PendingCase]:
        for task in tasks:
            for item in [task] if isinstance(task, Result) else job.read(*task):
                if isinstance(item, Survey):
                    surveys.append(item)  # it must not take the place of the scan that is read ahead
                else:
                    yield item

    ahead = reading()
    writing: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(1, "zoo-reader") as reader, ThreadPoolExecutor(1, "zoo-writer") as writer:
        coming = reader.submit(next, ahead, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, ahead, None)
            while surveys:
                yield surveys.popleft()
            item = job.segment(item) if isinstance(item, PendingCase) else item
            if writing:
                yield writing.pop().result()
            if isinstance(item, PendingCase):
                writing.append(writer.submit(job.finish, item))
            else:
                yield item
            del item
        yield from surveys
        if writing:
            yield writing.pop().result()
