"""Giving the cases of a data set their schemes, and working through them all."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from zoo_core.base.errors import InputError, UsageError
from zoo_core.base.progress import progress_bar
from zoo_core.imaging.formats import stated_scheme, stem
from zoo_core.imaging.schemes import Scheme
from zoo_core.imaging.slicer import Translator, is_segmentation, scheme_of_segments
from zoo_core.interfaces.items import Item
from zoo_core.registry.schemes import find_scheme, how_to_name

T = TypeVar("T")


def label_map(path: Path) -> Item:
    return Item(stem(path) or path.name, path)


def with_schemes(
    items: Sequence[Item],
    given: str | None,
    option: str,
    fallback: str | None = None,
    translate: Translator = str.lower,
) -> list[Item]:
    """Give each item the scheme that says what its label values mean.

    The first of these counts: the user's scheme, the data set's, the one that the file states, and
    `fallback`. An item with a `reader` always keeps its own scheme. In a file of 3D Slicer, the names of the
    segments count before all of them, since Slicer gives the values as it likes.

    Args:
        items: The cases.
        given: The scheme that the user has named, as `find_scheme` takes it, or None.
        option: The command-line option that names a scheme, for the error message.
        fallback: The scheme to use when nothing else gives one.
        translate: A function from a segment's name to a structure, `background`, or None if it is unclear.

    Returns:
        The items with their schemes. An item that is already known to be unreadable may have none.

    Raises:
        UsageError: If a readable label map is left without a scheme.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import with_schemes
        >>> from zoo_core.interfaces import Item
        >>> (item,) = with_schemes([Item("case1", Path("labels.nii.gz"))], "blob=1", "--scheme")
        >>> item.scheme.structures
        {'blob': (1,)}
    """
    found: dict[str, Scheme] = {}

    def scheme_of(item: Item) -> Scheme | None:
        if item.scheme and (item.reader or not given):
            return item.scheme
        text = given or stated_scheme(item.labels) or fallback
        return (found.get(text) or found.setdefault(text, find_scheme(text))) if text else None

    def with_scheme(item: Item) -> Item:
        scheme = scheme_of(item)
        if not item.reader and is_segmentation(item.labels):
            try:
                scheme = scheme_of_segments(item.labels, translate, scheme)
            except InputError as error:
                return replace(item, problem=item.problem or f"{item.labels}: {error}")
        if not scheme and not item.problem and os.path.exists(item.labels):
            raise UsageError(
                f"{item.labels} does not say what its values mean; with {option}, {how_to_name()}"
            )
        return replace(item, scheme=scheme)

    return [with_scheme(item) for item in items]


def attempt_all(items: Sequence[Item], work: Callable[[Item], T]) -> tuple[list[tuple[Item, T]], list[str]]:
    """Do some work on every item, and collect the failures instead of stopping at the first.

    Args:
        items: The cases.
        work: The function to call on each. It runs in two threads. An `InputError` counts as that item's
            failure; any other error is passed on.

    Returns:
        Each item that succeeded together with its result, and one line for each item that failed. Both lists
            are in the order of `items`.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import attempt_all
        >>> from zoo_core.interfaces import Item
        >>> items = [Item("good", Path("labels.nii.gz")), Item("bad", Path("missing.nii.gz"))]
        >>> done, failures = attempt_all(items, Item.read)
        >>> [item.name for item, _ in done], failures
        (['good'], ['bad: missing.nii.gz: no such file or folder'])
    """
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
