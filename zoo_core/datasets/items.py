"""Giving the cases of a data set their schemes, and working through them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.progress import progress_bar
from zoo_core.imaging.formats import stated_scheme, stem
from zoo_core.imaging.schemes import Scheme
from zoo_core.interfaces.items import Item
from zoo_core.registry.schemes import find_scheme, how_to_name

T = TypeVar("T")


def label_map(path: Path) -> Item:
    return Item(stem(path) or path.name, path)


def with_schemes(
    items: Sequence[Item], given: str | None, option: str, fallback: str | None = None
) -> list[Item]:
    """Give each item its scheme: the user's, its data set's, the one that its file states, or `fallback`."""
    found: dict[str, Scheme] = {}

    def scheme_of(item: Item) -> Scheme | None:
        if item.scheme and (item.reader or not given):
            return item.scheme
        if text := given or stated_scheme(item.labels) or fallback:
            return found.get(text) or found.setdefault(text, find_scheme(text))
        if item.problem or not item.labels.exists():
            return None
        raise UsageError(f"{item.labels} does not say what its values mean; with {option}, {how_to_name()}")

    return [replace(item, scheme=scheme_of(item)) for item in items]


def attempt_all(items: Sequence[Item], work: Callable[[Item], T]) -> tuple[list[tuple[Item, T]], list[str]]:
    """Each item for which `work` succeeds, with its result; and a line for each of the others."""
    failures: dict[int, str] = {}

    def attempt(index: int) -> list[tuple[Item, T]]:
        try:
            return [(items[index], work(items[index]))]
        except InputError as error:
            failures[index] = f"{items[index].name}: {error}"
            return []

    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(attempt, range(len(items)))
        shown = progress_bar(outcomes, "reading", len(items), unit="case", delay=2, mininterval=1)
        done = [pair for outcome in shown for pair in outcome]
    return done, [failures[index] for index in sorted(failures)]
