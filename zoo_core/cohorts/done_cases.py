"""What an output folder holds already, and so what a run need not do again."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from zoo_core.base.errors import OutputError, ZooError
from zoo_core.cohorts.corrections import analyses_of, remeasured
from zoo_core.cohorts.inputs import Input
from zoo_core.cohorts.job import Job, Survey
from zoo_core.cohorts.label_files import correction_of
from zoo_core.cohorts.recognition import EarlierCases
from zoo_core.results.folder import retire, update_record
from zoo_core.results.page import OVERVIEW
from zoo_core.results.record import FAILURE, REPORT, Result, read_result
from zoo_core.results.sources import Source, source_of

_ONLY_THE_GRID = "An earlier zoo made this case. Its input was recognised by its name and its grid alone."


class DoneCases:
    """The finished cases of an output folder."""

    def __init__(self, job: Job, sources: Sequence[Source]) -> None:
        self._job, self._earlier = job, EarlierCases(job.output, sources)

    def done(self, source: Source) -> tuple[Source, list[Result], bool]:
        """Return the source with its id, its reusable results, and whether they cover all of its cases."""
        input = Input(source)
        input.source = self._earlier.identify(input)
        results, is_untouched = [], True
        for case in self._earlier.cases_of(input.source.id):
            folder = self._job.output / case
            try:
                stored = read_result(folder)
                result = self._reusable(folder, stored, input)
            except OutputError:
                raise
            except ZooError:
                continue  # doing it again will say what is wrong, and overwrite no work
            if result:
                with suppress(OSError):
                    (folder / FAILURE).unlink()
                results.append(result.model_copy(update={"reused": True}))
                is_untouched &= input.is_untouched(stored)
        complete = is_untouched and bool(results) and {r.case for r in results} >= set(results[0].siblings)
        return input.source, results, complete

    def _reusable(self, folder: Path, result: Result, input: Input) -> Result | None:
        """The case's record, brought up to date; or None if the case must be done again."""
        if result.status == "failed":
            return None
        job, files = self._job, dict(result.files)
        correction = correction_of(folder, result)
        if result.files != files:
            update_record(folder, result)
        has_all = all((folder / name).exists() for name in result.files) and job.options.are_satisfied_by(
            result
        )
        is_current = has_all and result.case == folder.name and correction == result.corrected_sha256
        if not (correction or (is_current and result.recipe == job.recipe)) or not input.gave(result, folder):
            return None
        if (seen := _as_seen_now(result, folder, input)) != result:
            update_record(folder, seen)
        if is_current and (OVERVIEW in result.files or REPORT not in result.files):
            return seen
        with_report = job.options.include_page_of(seen)
        return remeasured(folder, seen, analyses_of(seen), input, job.options.exports, with_report)

    def settle(self, survey: Survey) -> None:
        """Take a source's earlier cases out of the cohort's table if the source no longer gives them."""
        for case in self._earlier.cases_of(survey.source_id):
            if case not in survey.cases:
                retire(self._job.output / case, survey.unreadable)


def _as_seen_now(result: Result, folder: Path, input: Input) -> Result:
    """The record of a case whose input may have been moved, renamed or touched."""
    source, before = input.source, source_of(result.case) or ""
    changes = {
        "case": folder.name,
        "siblings": [source.id + sibling.removeprefix(before) for sibling in result.siblings],
        "input": source.named,
        "location": source.location,
        "stamp": input.stamp,
        "columns": source.columns or result.columns,
        "fingerprint": result.fingerprint or input.fingerprint(result),
        "passed_over": result.passed_over if result.input == source.named else {},
    }
    if not result.fingerprint and result.stamp != input.stamp:
        changes["notes"] = [*result.notes, _ONLY_THE_GRID]
    return result.model_copy(update=changes)
