"""What an output folder holds already, and so what a run need not do again."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from zoo_core.base.errors import OutputError, ZooError
from zoo_core.cohorts.corrections import analyses_of, remeasured
from zoo_core.cohorts.job import Job
from zoo_core.results.folder import corrected_digest, retire, update_record
from zoo_core.results.record import FAILURE, Result, read_result
from zoo_core.results.sources import Source, source_of


class DoneCases:
    """The finished cases of an output folder. The folder is listed once, so each look-up is quick."""

    def __init__(self, job: Job) -> None:
        self._job, self._cases = job, defaultdict(list)
        for name in sorted(os.listdir(job.output)):
            self._cases[source_of(name)].append(name)

    def done(self, source: Source) -> tuple[list[Result], bool]:
        """Return the reusable results of this unchanged input, and whether they cover all of its cases."""
        names = self._cases.get(source.id, ())
        stamp = source.stamp() if names else None
        results = [result for name in names if stamp and (result := self._standing(name, source, stamp))]
        return results, bool(results) and {r.case for r in results} >= set(results[0].siblings)

    def _standing(self, case: str, source: Source, stamp: str) -> Result | None:
        folder, job = self._job.output / case, self._job
        try:
            result = read_result(folder)
            if result.status == "failed" or result.stamp != stamp:
                return None
            if (digest := corrected_digest(folder, result, trust_timestamps=True)) != result.corrected_sha256:
                result = remeasured(folder, result, analyses_of(result))
        except OutputError:
            raise
        except ZooError:
            return None  # doing it again will say what is wrong, and will overwrite nothing of the user's
        whole = all((folder / name).exists() for name in result.files)
        if not digest and not (
            whole and result.recipe == job.recipe and job.options.are_satisfied_by(result)
        ):
            return None
        if source.columns and source.columns != result.columns:
            result.columns = source.columns
            update_record(folder, result)
        with suppress(OSError):
            (folder / FAILURE).unlink()
        return result.model_copy(update={"reused": True})

    def settle(self, source_id: str, cases: Collection[str], failure: Result | None) -> None:
        """Take a source's earlier cases out of the cohort's table if the source no longer gives them."""
        for case in self._cases.get(source_id, ()):
            if case not in cases:
                retire(self._job.output / case, failure.reason if failure else None)
