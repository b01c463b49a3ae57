"""Two data sets as one."""

import numpy as np

from zoo_core.interfaces.data import Dataset, Scene


class Mixture(Dataset):
    """`share` of the samples come from `extra`. Validation is on `main`, which the weights are for."""

    def __init__(self, main: Dataset, extra: Dataset, share: float) -> None:
        self._main, self._extra, self._share = main, extra, share
        self.fingerprint = f"{main.fingerprint}+{extra.fingerprint}"
        self.structures = {*main.structures, *extra.structures}
        self.validation = main.validation

    def __len__(self) -> int:
        return len(self._main)

    def draw(self, rng: np.random.Generator) -> Scene:
        return (self._extra if rng.random() < self._share else self._main).draw(rng)

    def extent_mm(self, structure: str) -> np.ndarray:
        sets = [data for data in (self._main, self._extra) if structure in data.structures]
        return np.max([data.extent_mm(structure) for data in sets], axis=0)
