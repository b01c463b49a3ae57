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


def with_people(items: Sequence[Item], pattern: str | None) -> list[Item]:
    """Where the data set names no person, it is what `pattern` finds in the case's name, or that name."""

    def person(name: str) -> str:
        found = re.search(pattern, name) if pattern else None
        return found[0] if found else name

    return [replace(item, person=item.person or person(item.name)) for item in items]


def with_splits(
    items: Sequence[Item], val_share: float, test_share: float = 0.0
) -> tuple[list[Item], list[str]]:
    """Every item with its split, and what is wrong with the splits.

    A case without one follows its person. An empty `test` or `val` gets a share of the training people.
    """
    stated: dict[str | Path | None, dict[str, str]] = defaultdict(dict)
    problems = []
    for item in items:
        if item.split:
            split = _OTHER_NAMES.get(item.split.lower(), item.split.lower())
            if split not in SPLITS:
                problems.append(f"{item.name}: its split is {item.split!r}; choose from: {', '.join(SPLITS)}")
                continue
            for key in (item.person, (item.image or item.labels).resolve()):
                stated[key].setdefault(split, item.name)
    for key, splits in stated.items():
        if len(splits) > 1:
            places = " and ".join(f"{split} ({name})" for split, name in splits.items())
            problems.append(f"{'the person ' * isinstance(key, str)}{key} is in both {places}")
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
