"""The data set of image and label pairs of any organ."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from zoo_core import BadCases, InputError, UsageError
from zoo_core.interfaces import Dataset, DatasetPlugin, Reference

if TYPE_CHECKING:
    import numpy as np

    from zoo_core.datasets import StoredPair
    from zoo_core.imaging import Scan
    from zoo_core.interfaces import Item

Transform = Literal[
    "RandomAnisotropy",
    "RandomBiasField",
    "RandomBlur",
    "RandomElasticDeformation",
    "RandomGamma",
    "RandomGhosting",
    "RandomMotion",
    "RandomNoise",
    "RandomSpike",
]


class Pairs(DatasetPlugin):
    """Images with their labels: a CSV manifest, or a folder of nnU-Net or the Decathlon."""

    interface_version = 1
    scheme: str | None = None
    subject_pattern: re.Pattern[str] | None = None
    val_share: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    test_share: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    rotation_degrees: Annotated[float, Field(ge=0, le=90)] = 10.0
    scale: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    mirror_axis: Literal[0, 1, 2] | None = None
    augmentation: dict[Transform, dict[str, Any] | None] = Field(default_factory=dict)

    def layout(self, folder: Path) -> list[Item]:
        """List the cases of a further layout. A subclass that knows one overrides this."""
        return []

    def check(self, pair: StoredPair) -> StoredPair:
        """Raise an `InputError` if the labels cannot be what their scheme says."""
        return pair

    def items(self, path: Path, scheme: str | None) -> Sequence[Item]:
        from zoo_core.datasets import (
            is_nnunet,
            label_maps,
            named,
            read_manifest,
            read_nnunet,
            with_people,
            with_split_table,
        )

        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
        manifests = [path] if path.is_file() else named(path, "manifest.csv") + named(path, "manifest.xlsx")
        if manifests:
            found = read_manifest(manifests[0])
        elif is_nnunet(path):
            found = read_nnunet(path, None if scheme else self.structure_named)
            found = with_split_table(found, path)
        else:
            found = self.layout(path)
            found = with_split_table(found, path) if found else label_maps(path)
        return with_people(found, self.subject_pattern and self.subject_pattern.pattern)

    def prepared(self, path: Path | None, fallback: str | None = None) -> tuple[list[Item], list[str]]:
        """List the cases with their people, schemes and splits, and the problems of the splits.

        `fallback` is the scheme for label maps that come without images and state none.
        """
        from zoo_core.datasets import with_schemes, with_splits

        if path is None:
            raise UsageError("name the training data with --data")
        items = self.items(path, self.scheme)
        if not items:
            raise InputError(f"{path} holds no labelled cases in a layout that zoo knows; see docs/data.md")
        fallback = None if any(item.image for item in items) else fallback
        return with_splits(
            with_schemes(items, self.scheme, "--scheme", fallback, self.structure_named),
            self.val_share,
            self.test_share,
        )

    def open(self, path: Path | None, cache: Path) -> Dataset:
        return self.open_items(*self.prepared(path), cache)

    def open_items(self, items: Sequence[Item], problems: Sequence[str], cache: Path) -> Dataset:
        """Open listed pairs for training, with this plugin's variation and check."""
        from zoo_core.datasets import Augmentation, Variation, open_pairs

        if not any(item.image for item in items):
            raise InputError("it holds no pairs of image and labels; list them in a CSV manifest")
        transforms: dict[str, dict[str, Any]] = {n: o for n, o in self.augmentation.items() if o is not None}
        augmentation = Augmentation(transforms) if transforms else None
        variation = Variation(self.rotation_degrees, self.scale, self.mirror_axis, augmentation)
        return open_pairs(items, problems, cache, variation, self.check)

    def references(self, path: Path | None, split: str) -> Sequence[Reference]:
        items, problems = self.prepared(path)
        if problems:
            raise BadCases(problems)
        chosen = (item for item in items if item.split == split)
        return [Reference(item.name, item.person or item.name, partial(self.load, item)) for item in chosen]

    def load(self, item: Item) -> tuple[Scan, dict[str, np.ndarray]]:
        """Read a case's scan, and a mask for each structure that it labels."""
        from zoo_core.imaging import Scan

        image, labels = item.read()
        assert image
        return Scan(image), item.masks(labels)

    def public_options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"subject_pattern"})

    def card(self, path: Path | None) -> str:
        return (
            "Real images with labels, held by whoever trained these weights. Their source and terms are not "
            "recorded here; the terms of the data may bind the weights too."
        )
