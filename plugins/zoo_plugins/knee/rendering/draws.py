"""Ranges of random values, and drawing from them. Nothing here needs numpy until something is drawn."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from zoo_core.interfaces import Options

if TYPE_CHECKING:
    import numpy as np


class Between(NamedTuple):
    """With the probability `chance`, a uniform value from `low` to `high`; otherwise 0."""

    low: float
    high: float
    chance: float = 1.0


def chance(probability: float) -> Between:
    """A switch: 1 with that probability, otherwise 0."""
    return Between(1, 1, probability)


def _number_as_range(value: object) -> object:
    return (value, value) if isinstance(value, int | float) else value


def _ordered(values: Between) -> Between:
    if values.low > values.high or not 0 <= values.chance <= 1:
        raise ValueError("give [low, high] or [low, high, chance], with low first and a chance from 0 to 1")
    return values


def _positive(values: Between) -> Between:
    if values.low <= 0 or values.chance < 1:
        raise ValueError("this value must always be above 0, so give [low, high] with low above 0")
    return values


def _below_one(values: Between) -> Between:
    if values.low < 0 or values.high >= 1:
        raise ValueError("this is a share, so it must be at least 0 and below 1")
    return values


Range = Annotated[Between, BeforeValidator(_number_as_range), AfterValidator(_ordered)]
PositiveRange = Annotated[Range, AfterValidator(_positive)]
ShareRange = Annotated[Range, AfterValidator(_below_one)]


class Ranges(Options):
    """The ranges of one tissue, or of one step of imaging."""

    model_config = Options.model_config | {"validate_default": True}


def stream(seed: int, name: str) -> np.random.Generator:
    """The random stream of that name. No other stream changes with what is drawn from it."""
    import numpy as np

    return np.random.default_rng([seed, zlib.crc32(name.encode())])


class Drawn:
    """One value for each range of a group, as an attribute, and the rest of the group's stream as `rng`.

    Every range takes two random numbers whatever its limits, so changing one range changes no other value.
    """

    def __init__(self, ranges: Ranges, seed: int) -> None:
        self.rng = stream(seed, type(ranges).__name__)
        self.values: dict[str, float] = {}
        for name, limits in ranges:
            if isinstance(limits, Between):
                position, luck = self.rng.random(2).tolist()
                value = limits.low + position * (limits.high - limits.low)
                self.values[name] = value if luck < limits.chance else 0.0

    def __getattr__(self, name: str) -> float:
        try:
            return self.__dict__["values"][name]
        except KeyError:
            raise AttributeError(name) from None
