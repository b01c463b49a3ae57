"""What the values of a label map mean. That is always stated, and never guessed from the integers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from zoo_core.base.errors import InputError, UsageError
from zoo_core.imaging.geometry import Box

BACKGROUND = "background"
_LARGEST_VALUE = 65_535
_UNKNOWN = 255  # the number given to a value that the scheme lacks
_WHOLE_NUMBER_TOLERANCE = 0.01
_MOST_LISTED = 5


@dataclass(frozen=True)
class Scheme:
    """What the values of a label map mean.

    The same value is another tissue in another data set, so a scheme is always stated and never guessed.
    `find_scheme` looks one up by its name.

    Examples:
        >>> import numpy as np
        >>> from zoo_core.imaging import Scheme
        >>> scheme = Scheme.of("toy", [("core", 4), ("shell", 7), ("shell", 8), ("background", 9)])
        >>> scheme.numbers
        {'core': 1, 'shell': 2}
        >>> scheme.numbered(np.array([[[0, 4, 7, 8, 9]]])).tolist()
        [[[0, 1, 2, 2, 0]]]
    """

    name: str
    """The scheme's name, as messages show it."""
    structures: dict[str, tuple[int, ...]]
    """For each structure, the values that mark it."""
    background: tuple[int, ...] = ()
    """Values besides 0 that mark none of the structures."""

    @classmethod
    def of(cls, name: str, entries: Iterable[tuple[str, int]]) -> "Scheme":
        """Make a scheme from pairs of a name and a value.

        Args:
            name: The scheme's name.
            entries: Pairs of a structure's name, or `background`, and one value that marks it.

        Returns:
            The scheme, with its structures in the order of their first mention.

        Raises:
            UsageError: If a value has two meanings, or is not between 0 and 65535.
        """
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
        """Renumber a label map so that its structures are 1, 2, ... in the scheme's order.

        Args:
            voxels: A 3D label map with the values of this scheme.

        Returns:
            A uint8 array of the same shape, in which the background is 0.

        Raises:
            InputError: If the map holds a value that the scheme lacks.
        """
        numbers = np.zeros_like(voxels, np.uint8)
        if box := Box.around(voxels != 0):
            part = voxels[box.slices]
            marked = part != 0
            found = part[marked].astype(np.float32)
            # A map saved under an image's header can hold 0.99999 for 1.
            values = np.rint(np.nan_to_num(found, nan=-1).clip(-1, _LARGEST_VALUE + 1)).astype(np.int32)
            table = np.full(_LARGEST_VALUE + 3, _UNKNOWN, np.uint8)
            for number, group in enumerate([(0, *self.background), *self.structures.values()]):
                table[list(group)] = number
            meant = table[values]
            if (unknown := (meant == _UNKNOWN) | ~(abs(found - values) < _WHOLE_NUMBER_TOLERANCE)).any():
                raise InputError(
                    f"it holds {_listed(np.unique(found[unknown]))}, which the scheme {self.name} lacks"
                )
            numbers[box.slices][marked] = meant
        return numbers

    def masks(self, voxels: np.ndarray, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """Split a label map into one boolean mask for each structure.

        Args:
            voxels: A 3D label map with the values of this scheme.
            names: The structures that are wanted. The default is all.

        Returns:
            The masks, by the structures' names.
        """
        numbered = self.numbered(voxels)
        return {name: numbered == self.numbers[name] for name in names or self.structures}


def _listed(values: np.ndarray) -> str:
    shown = ", ".join(f"{value:g}" for value in values[:_MOST_LISTED])
    if len(values) > _MOST_LISTED:
        shown += f" and {len(values) - _MOST_LISTED} more"
    return f"the values {shown}" if len(values) > 1 else f"the value {shown}"
