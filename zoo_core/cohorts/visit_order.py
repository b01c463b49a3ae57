"""The order of visits, from their names: numbers, numbered labels such as V01, or dates."""

import calendar
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime

from zoo_core.base.errors import InputError

_FIRST_VISITS = ("baseline", "bl", "screening", "pre")
_MONTH = "|".join(name.lower() for name in calendar.month_abbr[1:])
_LOOKS_LIKE_DATE = re.compile(
    rf"(?<![a-z])({_MONTH})[a-z]*\W*\d|\d\W*({_MONTH})|\d[./-]\d+[./-]\d|\d/\d|^\d\d?[.-]\d{{4}}$|^\d{{8}}$"
)
_YEAR_FIRST = re.compile(r"\D*(19|20)\d\d[./-]\d\d?(\D|$)")
_NUMBER = re.compile(r"^-\d+(?:[.,]\d+)?|\d+(?:[.,]\d+)?")
_YEARS = range(1950, 2100)
_WITH_YEAR = (
    *("%d/%m/{}", "%m/%d/{}", "%d-%m-{}", "%m-%d-{}", "%d.%m.{}"),
    *("%d %b {}", "%b %d {}", "%b {}", "%d%b{}"),
)
_FORMATS = (
    *(pattern.format(year) for pattern in _WITH_YEAR for year in ("%Y", "%y")),
    *("%y-%m-%d", "%y/%m/%d", "%m/%Y", "%m-%Y", "%m.%Y", "%Y %b %d", "%Y %b", "%Y%m%d", "%d%m%Y", "%m%d%Y"),
)
Place = tuple[float, ...]


class VisitOrder:
    """It knows the names of all subjects' visits, since one date can show how the others are written."""

    def __init__(self, names: Collection[str]) -> None:
        dated = {name for name in map(str.lower, names) if _is_date(name)}
        readings = [{name: _as_date(name, pattern) for name in dated} for pattern in _FORMATS]
        self._readings = [reading for reading in readings if all(reading.values())]

    def places(self, names: Collection[str]) -> Mapping[str, Place]:
        """A key to sort each of one subject's visits by."""
        later = {name.lower() for name in names} - set(_FIRST_VISITS)
        found = dict.fromkeys(later, ()) if len(later) < 2 else self._by_date(later) or _by_numbers(later)
        if not found and later:
            raise InputError(
                f"the visits {', '.join(sorted(later))} have no clear order; "
                "number them, or write their dates as 2020-03-31"
            )
        return {name: (1, *found[name.lower()]) if name.lower() in later else (0,) for name in names}

    def _by_date(self, names: Collection[str]) -> dict[str, Place]:
        if not all(map(_is_date, names)):
            return {}
        meanings = {tuple(reading[name] for name in names) for reading in self._readings}
        return dict(zip(names, meanings.pop(), strict=True)) if len(meanings) == 1 else {}


def _is_date(name: str) -> bool:
    """A date that begins with its year is not counted, since its numbers sort as they stand."""
    return bool(_LOOKS_LIKE_DATE.search(name)) and not _YEAR_FIRST.match(name)


def _as_date(name: str, pattern: str) -> Place:
    if " " in pattern:
        name = re.sub(rf"({_MONTH})[a-z]*", r"\1", re.sub(r"[\s,./-]+", " ", name))
    with suppress(ValueError):
        if (date := datetime.strptime(name, pattern)).year in _YEARS:
            return (date.toordinal(),)
    return ()


def _by_numbers(names: Collection[str]) -> dict[str, Place]:
    """The names must follow one pattern, such as 00m and 96m."""
    if any(map(_is_date, names)):
        return {}
    number = re.compile(r"\d+") if all(map(_YEAR_FIRST.match, names)) else _NUMBER
    if len({number.sub("0", name) for name in names}) > 1:
        return {}
    return {name: tuple(float(n.replace(",", ".")) for n in number.findall(name)) for name in names}
