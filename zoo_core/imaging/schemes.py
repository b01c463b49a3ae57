"""What the values of a label map mean. That is always stated, and never guessed from the integers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from zoo_core.base.errors import InputError, UsageError
from zoo_core.imaging.geometry import Box

BACKGROUND = "background"
_LARGEST_VALUE = 65_535


@dataclass(frozen=True)
class Scheme:
    name: str
    structures: dict[str, tuple[int, ...]]
    background: tuple[int, ...] = ()
    """Values besides 0 that mark none of the structures."""

    @classmethod
    def of(cls, name: str, entries: Iterable[tuple[str, int]]) -> "Scheme":
        """From (structure or `background`, value) pairs."""
        meaning: dict[int, str] = {0: BACKGROUND}
        for structure, value in entries:
            if not 0 <= value <= _LARGEST_VALUE:
                raise UsageError(
                    f"the scheme {name} has the value {value}; they run from 0 to {_LARGEST_VALUE}"
                )
            if meaning.setdefault(value, structure) != structure:
                raise UsageError(f"in the scheme {name}, {value} is both {meaning[value]} and {structure}")
        values = {s: tuple(v for v in meaning if v and meaning[v] == s) for s in meaning.values()}
        return cls(name, {s: v for s, v in values.items() if s != BACKGROUND}, values[BACKGROUND])

    @property
    def numbers(self) -> dict[str, int]:
        """Each structure's value in what `numbered` returns."""
        return {name: number for number, name in enumerate(self.structures, start=1)}

    def numbered(self, voxels: np.ndarray) -> np.ndarray:
        """uint8 in which the structures are 1, 2, ... in the scheme's order. Other values are refused."""
        numbers = np.zeros_like(voxels, np.uint8)
        if box := Box.around(voxels != 0):
            part = voxels[box.slices]
            marked = part != 0
            found = part[marked].astype(np.float32)
            # A map saved under an image's header can hold 0.99999 for 1.
            values = np.rint(np.nan_to_num(found, nan=-1).clip(-1, _LARGEST_VALUE + 1)).astype(np.int32)
            table = np.full(_LARGEST_VALUE + 3, 255, np.uint8)
            for number, group in enumerate([(0, *self.background), *self.structures.values()]):
                table[list(group)] = number
            meant = table[values]
            if (unknown := (meant == 255) | ~(abs(found - values) < 0.01)).any():
                raise InputError(
                    f"it holds {_listed(np.unique(found[unknown]))}, which the scheme {self.name} lacks"
                )
            numbers[box.slices][marked] = meant
        return numbers

    def masks(self, voxels: np.ndarray, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        numbered = self.numbered(voxels)
        return {name: numbered == self.numbers[name] for name in names or self.structures}


def _listed(values: np.ndarray) -> str:
    shown = ", ".join(f"{value:g}" for value in values[:5])
    return f"the value{'s' * (len(values) > 1)} {shown}" + f" and {len(values) - 5} more" * (len(values) > 5)
