"""Finding an input's earlier cases in an output folder, even after the study was moved or copied."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from pathlib import Path

from zoo_core.base.errors import ZooError
from zoo_core.base.files import short_hash, writing_to
from zoo_core.cohorts.inputs import Input
from zoo_core.results.record import read_result, standing_result
from zoo_core.results.sources import Source, location_of, source_of


@dataclass(eq=False)
class _Earlier:
    """The cases of one input."""

    id: str
    cases: list[str] = field(default_factory=list)
    location: str = ""
    typed: tuple[str, ...] = ()
    fingerprint: str | None = None
    """That of its only scan, if it has exactly one."""


class EarlierCases:
    """Each earlier input is given to at most one source, so that two copies of a scan stay two cases."""

    def __init__(self, output: Path, sources: Sequence[Source]) -> None:
        self._output, self._by_id = output, dict[str, _Earlier]()
        for case in sorted(os.listdir(output)):
            if id := source_of(case):
                self._note(self._by_id.setdefault(id, _Earlier(id, location=id.rpartition("-")[2])), case)
        self._by_location = {earlier.location: earlier for earlier in self._by_id.values()}
        named = {source.location for source in sources}
        self._free = {earlier for earlier in self._by_id.values() if earlier.location not in named}
        self._by_ending: dict[tuple[str, ...], list[_Earlier]] = defaultdict(list)
        for earlier in sorted(self._free, key=lambda earlier: earlier.id):
            for start in range(len(earlier.typed) or 1):
                self._by_ending[earlier.typed[start:]].append(earlier)
        newcomers = [source for source in sources if source.location not in self._by_location]
        awaited = {
            earlier for source in newcomers for earlier in self._by_ending.get(source.within_study, ())
        }
        # An input that is gone may have been renamed.
        self._gone = [e for e in self._free - awaited if newcomers and not os.path.exists(Path(*e.typed))]

    def _note(self, earlier: _Earlier, case: str) -> None:
        earlier.cases.append(case)
        with suppress(ZooError):
            result = standing_result(self._output / case)
            earlier.location, earlier.typed = location_of(result), Path(result.input or "").parts
            is_only_scan = case == earlier.id and result.status != "failed"
            earlier.fingerprint = result.fingerprint if is_only_scan else earlier.fingerprint

    def cases_of(self, source_id: str) -> list[str]:
        return self._by_id[source_id].cases if source_id in self._by_id else []

    def identify(self, input: Input) -> Source:
        """Return the source with the id of its earlier cases, or with an id that no other input has."""
        source = input.source
        earlier = self._by_location.get(source.location) or next(self._moved(input), None)
        self._free.discard(earlier)
        if earlier and earlier.id.rpartition("-")[0] == source.name:
            return replace(source, given_id=earlier.id)
        while source.id in self._by_id:
            source = replace(source, given_id=f"{source.name}-{short_hash(source.id, len(source.location))}")
        if earlier:
            self._rename(earlier, source.id)
        return source

    def _moved(self, input: Input) -> Iterator[_Earlier]:
        source = input.source
        alike = self._by_ending.get(source.within_study, [])
        typed = Path(source.named).parts[::-1]

        def shared_ending(earlier: _Earlier) -> int:
            return len(list(takewhile(bool, map(eq, reversed(earlier.typed), typed))))

        candidates = [earlier for earlier in (*alike, *self._gone) if earlier in self._free]
        candidates.sort(key=lambda earlier: (-shared_ending(earlier), earlier.id))
        for earlier in candidates:
            # There can be thousands, so a record is not read once it is known to be of another image.
            known = input.known_fingerprints
            if known and earlier.fingerprint and earlier.fingerprint not in known:
                continue
            if any(self._gave(input, case, earlier in alike) for case in earlier.cases):
                yield earlier

    def _gave(self, input: Input, case: str, is_named_alike: bool) -> bool:
        with suppress(ZooError):
            result = read_result(self._output / case)
            has_image = result.status != "failed"
            if (
                result.fingerprint is None or not has_image
            ):  # the evidence is weak, so the name must agree too
                is_gone = result.input == input.source.named or not os.path.exists(result.input or "")
                if not is_named_alike or not (has_image or result.fingerprint or is_gone):
                    return False
            return input.gave(result, self._output / case)
        return False

    def _rename(self, earlier: _Earlier, id: str) -> None:
        """An input has a new name, which may be meant to hide the old one."""
        cases = [id + case.removeprefix(earlier.id) for case in earlier.cases]
        with writing_to(self._output):
            for old, new in zip(earlier.cases, cases, strict=True):
                (self._output / old).rename(self._output / new)
        del self._by_id[earlier.id]
        earlier.id, earlier.cases, self._by_id[id] = id, cases, earlier
