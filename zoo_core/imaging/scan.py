"""An image together with what is known of its acquisition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from zoo_core.imaging.volume import Volume

if TYPE_CHECKING:
    import pydicom


class SourceSlice(Protocol):
    """A DICOM slice that a scan was read from."""

    @property
    def header(self) -> pydicom.Dataset:
        """That of its file, which names the patient."""

    @property
    def index(self) -> int | None:
        """Its place in a multi-frame file."""

    @property
    def position(self) -> np.ndarray:
        """Of its first pixel, in LPS millimetres."""


@dataclass(frozen=True, eq=False)
class Scan:
    """An image, and what its files say about how it was acquired."""

    volume: Volume
    echo_time_ms: float | None = None
    stated_side: str | None = None
    echo: int = 1
    echoes: int = 1
    frames: Sequence[SourceSlice] = ()
    """If it came from DICOM, the slices along its last axis. Their headers name the patient."""
    all_echoes: Sequence[Scan] = ()
    """Every echo of its series in order, if they were asked for."""

    @property
    def plane(self) -> str | None:
        """The plane of the slices, which lie across the coarsest axis; None for cubic voxels."""
        spacing = self.volume.canonical().grid.spacing
        if spacing.max() < 1.05 * np.median(spacing):
            return None
        return ("sagittal", "coronal", "axial")[int(spacing.argmax())]
