"""Which person each case shows, and which split each person is in."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoo_core.interfaces.items import Item

SPLITS = ("train", "val", "test")
_OTHER_NAMES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_FEWEST_PEOPLE_TO_HOLD_OUT = 4


def split_named(text: str) -> str:
    return _OTHER_NAMES.get(text.lower(), text.lower())


def with_people(items: Sequence[Item], pattern: str | None) -> list[Item]:
    """Give a person to each item whose data set names none.

    Args:
        items: The cases.
        pattern: A regular expression that finds the person in a case's name. If it is None or does not match,
            the whole name is the person.

    Returns:
        The items, each with a person.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import with_people
        >>> from zoo_core.interfaces import Item
        >>> items = [Item(name, Path(f"{name}.nii.gz")) for name in ("p01_left", "p01_right", "other")]
        >>> [item.person for item in with_people(items, "p[0-9]+")]
        ['p01', 'p01', 'other']
    """

    def person(name: str) -> str:
        found = re.search(pattern, name) if pattern else None
        return found[0] if found else name

    return [replace(item, person=item.person or person(item.name)) for item in items]


def with_splits(
    items: Sequence[Item], val_share: float, test_share: float = 0.0
) -> tuple[list[Item], list[str]]:
    """Put every item into the `train`, `val` or `test` split, keeping each person in one.

    Stated splits are kept. A case without one follows its person's other cases, or else goes to `train`. An
    empty `test` or `val` split gets a share of the training people, if there are at least four of those. They
    are chosen by a hash of their names, so the choice is always the same.

    Args:
        items: The cases, each with a person; see `with_people`.
        val_share: The share of the training people that an empty `val` split gets.
        test_share: The share that an empty `test` split gets. It is taken first.

    Returns:
        The items with their splits, and one line for each problem, such as a person in two splits.

    Examples:
        >>> from pathlib import Path
        >>> from zoo_core.datasets import with_splits
        >>> from zoo_core.interfaces import Item
        >>> items = [Item(f"case{n}", Path(f"case{n}.nii.gz"), person=f"person{n}") for n in range(5)]
        >>> items, problems = with_splits(items, val_share=0.2)
        >>> sorted(item.split for item in items), problems
        (['train', 'train', 'train', 'train', 'val'], [])
    """
    stated: dict[str | Path | None, dict[str, str]] = defaultdict(dict)
    problems = []
    for item in items:
        if item.split:
            split = split_named(item.split)
            if split not in SPLITS:
                problems.append(f"{item.name}: its split is {item.split!r}; choose from: {', '.join(SPLITS)}")
                continue
            for key in (item.person, (item.image or item.labels).resolve()):
                stated[key].setdefault(split, item.name)
    for key, splits in stated.items():
        if len(splits) > 1:
            places = " and ".join(f"{split} ({name})" for split, name in splits.items())
            who = f"the person {key}" if isinstance(key, str) else key
            problems.append(f"{who} is in both {places}")
    split_of = {item.person: next(iter(stated[item.person]), "train") for item in items}
    for split, share in (("test", test_share), ("val", val_share)):
        if split not in split_of.values():
            split_of |= dict.fromkeys(
                _held_out([p for p, s in split_of.items() if s == "train"], share), split
            )
    if "train" not in split_of.values():
        problems.append("no case is in the train split")
    return [replace(item, split=split_of[item.person]) for item in items], problems


def _held_out(people: Sequence[str | None], share: float) -> list[str | None]:
    if not share or len(people) < _FEWEST_PEOPLE_TO_HOLD_OUT:
        return []
    shuffled = sorted(people, key=lambda person: hashlib.sha256(ascii(person).encode()).digest())
    return shuffled[: max(1, round(share * len(people)))]
