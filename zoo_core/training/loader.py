"""Drawing numbered samples in order, ahead of time if there are loader processes."""

import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import torch
from torch.utils import data

from zoo_core.base.errors import ZooError, described

T = TypeVar("T")


class _Numbered(data.Dataset[Any]):
    def __init__(self, draw: Callable[[int], Any]) -> None:
        self._draw = draw

    def __getitem__(self, index: int) -> Any:
        try:
            return self._draw(index)
        except Exception as error:  # torch would pass it on with a traceback for a message
            return error if isinstance(error, ZooError) else ZooError(f"a loader failed: {described(error)}")


def _unchanged(sample: T) -> T:
    return sample


class Loader(Generic[T]):
    """Gives `draw(index)`, which must depend on the index alone. It is quickest for consecutive indices."""

    def __init__(self, draw: Callable[[int], T], workers: int) -> None:
        self._draw, self._workers = draw, workers
        self._ahead: Iterator[Any] = iter(())
        self._next = -1

    def __getitem__(self, index: int) -> T:
        if not self._workers:
            return self._draw(index)
        if index != self._next:
            loader = data.DataLoader(
                _Numbered(self._draw),
                batch_size=None,
                sampler=itertools.count(index),
                num_workers=self._workers,
                collate_fn=_unchanged,
                generator=torch.Generator(),  # or it would draw from the networks' random numbers
                multiprocessing_context="fork" if sys.platform == "linux" else None,
            )
            self._ahead = iter(loader)
        sample, self._next = next(self._ahead), index + 1
        if isinstance(sample, ZooError):
            raise sample
        return sample

    def close(self) -> None:
        self._ahead, self._next = iter(()), -1


def is_dead_loader(error: RuntimeError) -> bool:
    """Tell whether an error reports a dead loader. torch raises it from a signal handler, at any line."""
    return str(error).startswith("DataLoader worker")
