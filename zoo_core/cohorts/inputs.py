"""Whether an input is the one that a case was made from, and reading it again."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from zoo_core.base.errors import ZooError
from zoo_core.cohorts.label_files import read_label_files
from zoo_core.imaging.reading import Contents, scans_in
from zoo_core.imaging.scan import Scan
from zoo_core.imaging.volume import on_grid_of
from zoo_core.results.record import Result
from zoo_core.results.sources import Source, fingerprint, location_of, source_of


class Input:
    """A source that is compared with earlier cases. Each of its scans is read once for that."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._fingerprints: dict[tuple[object, ...], str | None] = {}

    @cached_property
    def stamp(self) -> str | None:
        return self.source.stamp()

    @cached_property
    def _contents(self) -> Contents:
        with suppress(ZooError):
            return scans_in(self.source.places)
        return Contents()

    def _choice(self, result: Result) -> tuple[str | None, int | None, str | None]:
        """The series, the echo and the kind of image that a case was made from."""
        series = result.case.removeprefix(source_of(result.case) or "").removeprefix("-series")
        if not series and len(self._contents.scans) == 1:
            (series,) = self._contents.scans
        return series, result.acquisition.get("echo"), result.acquisition.get("image")

    def read(self, result: Result) -> Scan | None:
        series, echo, image = self._choice(result)
        with suppress(ZooError):
            return self._contents.scans[series](echo, image) if series in self._contents.scans else None
        return None

    def fingerprint(self, result: Result) -> str | None:
        if (choice := self._choice(result)) not in self._fingerprints:
            scan = self.read(result)
            self._fingerprints[choice] = fingerprint(scan) if scan else None
        return self._fingerprints[choice]

    @property
    def known_fingerprints(self) -> set[str | None]:
        """Those that comparisons have needed so far."""
        return set(self._fingerprints.values())

    def is_untouched(self, result: Result) -> bool:
        """Whether it lies where it lay for that case, and its files have the same sizes and times."""
        return self.source.location == location_of(result) and bool(self.stamp) and self.stamp == result.stamp

    def gave(self, result: Result, folder: Path) -> bool:
        """Whether the case in `folder` was made from this input, wherever that lay."""
        if result.status == "failed":
            return result.fingerprint in (None, self.source.stamp(with_times=False))
        if self.is_untouched(result):
            return True
        if result.fingerprint:
            return result.fingerprint == self.fingerprint(result)
        # zoo 0.1.0 recorded no fingerprint. No two acquisitions have the same grid, though.
        with suppress(ZooError):
            if scan := self.read(result):
                on_grid_of(
                    scan.volume, read_label_files(folder, result).labels, "they"
                )  # raises if they differ
                return True
        return False
