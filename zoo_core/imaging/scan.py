"""An image together with what is known of its acquisition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from zoo_core.imaging.conversion import NiftiForms
from zoo_core.imaging.volume import Volume

if TYPE_CHECKING:
    import pydicom

_ANISOTROPIC = 1.05  # the ratio of the coarsest spacing to the median one from which a scan has a plane


class SourceSlice(Protocol):
    """A DICOM slice that a scan was read from."""

    @property
    def header(self) -> pydicom.Dataset:
        """The header of the slice's file, which names the patient."""

    @property
    def index(self) -> int | None:
        """Its place in a multi-frame file."""


@dataclass(frozen=True, eq=False)
class Scan:
    """An image, and what its files say about how it was acquired.

    `read_scan` makes one from files. `Scan(volume)` makes one of which nothing else is known.

    Examples:
        >>> from zoo_core import read_scan
        >>> scan = read_scan("dicom")
        >>> scan.plane, scan.echo_time_ms, scan.echoes
        ('axial', 5.0, 1)
    """

    volume: Volume
    """The image."""
    echo_time_ms: float | None = None
    """The echo time in milliseconds, if the files state it."""
    stated_side: str | None = None
    """`left` or `right`, if the DICOM header states the side of the body."""
    echo: int = 1
    """The number of this echo, from 1."""
    echoes: int = 1
    """How many echoes the series has."""
    frames: Sequence[SourceSlice] = ()
    """The DICOM slices along the volume's last axis, if it came from DICOM.

    Their headers name the patient.
    """
    all_echoes: Sequence[Scan] = ()
    """Every echo of the series in order, if they were asked for."""
    image: str | None = None
    """The kind of this image, such as `magnitude` or `water`, if it came from DICOM."""
    images: Sequence[str] = ()
    """The kinds of image that its series has at each position."""
    nifti_forms: NiftiForms | None = None
    """The two placements in the header of its NIfTI file, if they differ."""

    @property
    def plane(self) -> str | None:
        """The slices' plane: `sagittal`, `coronal` or `axial`.

        Slices lie across the axis with the coarsest spacing. The plane is None if no axis is clearly the
        coarsest, as with cubic voxels.
        """
        spacing = self.volume.canonical().grid.spacing
        if spacing.max() < _ANISOTROPIC * np.median(spacing):
            return None
        return ("sagittal", "coronal", "axial")[int(spacing.argmax())]
