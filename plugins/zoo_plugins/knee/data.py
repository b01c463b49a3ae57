"""The knee's data sets as plugins: their options are here, their work in the modules beside this."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from zoo_core import UsageError
from zoo_core.interfaces import Dataset, DatasetPlugin, Reference
from zoo_plugins.knee.rendering.ranges import Rendering
from zoo_plugins.knee.tissues import check_tissues, tissue_named
from zoo_plugins.pairs import Pairs

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from zoo_core.datasets import StoredPair
    from zoo_core.imaging import Scan
    from zoo_core.interfaces import Item

_EXAMPLE_IMAGE = 1  # a seed whose fluid is as bright as in a usual DESS scan
_RENDERED = (
    "Images rendered from label maps, with random contrast, resolution and artefacts. Rendered images differ "
    "from real ones, so a score on them overstates the accuracy on real scans."
)


class KneeData(Pairs):
    """Knee images with labels in any known layout, or label maps alone, from which images are rendered."""

    interface_version = 1
    map_scheme: str | None = None
    subject_pattern: re.Pattern[str] | None = re.compile(r"(?<!\d)9\d{6}(?!\d)|sub-[A-Za-z0-9]+")
    mirror_axis: Literal[0, 1, 2] | None = 0
    rendering: Rendering = Field(default_factory=Rendering)

    def structure_named(self, label: str) -> str | None:
        return tissue_named(label)

    def layout(self, folder: Path) -> list[Item]:
        from zoo_plugins.knee import layouts

        return layouts.find(folder)[1]

    def check(self, pair: StoredPair) -> StoredPair:
        check_tissues(pair.volumes_mm3, "its scheme")
        return pair

    def items(self, path: Path, scheme: str | None) -> Sequence[Item]:
        from zoo_plugins.knee import layouts

        return [layouts.with_reader(item) if item.image else item for item in super().items(path, scheme)]

    def prepared(self, path: Path | None, fallback: str | None = None) -> tuple[list[Item], list[str]]:
        return super().prepared(path, self.map_scheme)

    def open_items(self, items: Sequence[Item], problems: Sequence[str], cache: Path) -> Dataset:
        from zoo_plugins.knee.label_maps import open_label_maps

        if any(item.image for item in items):
            return super().open_items(items, problems, cache)
        return open_label_maps(items, problems, cache, self.rendering)

    def load(self, item: Item) -> tuple[Scan, dict[str, np.ndarray]]:
        from zoo_plugins.knee.label_maps import fixed_image

        return super().load(item) if item.image else fixed_image(item)

    def card(self, path: Path | None) -> str:
        from zoo_plugins.knee import layouts

        assert path
        if any(item.image for item in self.items(path, self.scheme)):
            return f"{super().card(path)} {layouts.find(path)[0] if path.is_dir() else ''}"
        if (self.scheme or self.map_scheme) == "oai-uq":
            return Path(__file__).with_name("card-oai-uq.md").read_text(encoding="utf-8")
        return _RENDERED


class Phantoms(DatasetPlugin):
    """Procedural knees that need no files: for trying things out, not for real scans."""

    interface_version = 1
    count: PositiveInt = 2
    spacing_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.7, 0.365, 0.365)

    def open(self, path: Path | None, cache: Path) -> Dataset:
        from zoo_plugins.knee.phantom import phantom_anatomy
        from zoo_plugins.knee.rendering.scene import RenderedKnees

        if path is not None:
            raise UsageError("the knee-phantom data set reads no files; leave out --data")
        knees = [partial(phantom_anatomy, seed + 1) for seed in range(self.count + 1)]
        return RenderedKnees(knees[:-1], knees[-1:], Rendering())

    def references(self, path: Path | None, split: str) -> Sequence[Reference]:
        def load(seed: int) -> tuple[Scan, dict[str, np.ndarray]]:
            scan, truth = self._scan(seed, seed)
            return scan, {name: mask.numpy() for name, mask in truth.items()}

        seeds = [self.count + 1] if split == "val" else [self.count + 2, self.count + 3]
        return [Reference(f"phantom-{seed}", f"phantom-{seed}", partial(load, seed)) for seed in seeds]

    def card(self, path: Path | None) -> str:
        return "Procedural phantoms only. These weights are of no use on real scans."

    def public_options(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def example(self) -> tuple[Scan, dict[str, Tensor]]:
        return self._scan(0, _EXAMPLE_IMAGE)

    def _scan(self, knee: int, image: int) -> tuple[Scan, dict[str, Tensor]]:
        from zoo_plugins.knee.phantom import phantom_anatomy
        from zoo_plugins.knee.rendering.fixed import dess_like_scan

        return dess_like_scan(phantom_anatomy(knee), seed=image, spacing=self.spacing_mm)
