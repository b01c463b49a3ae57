"""Labels as a DICOM Segmentation object. It names the patient and the study, as the standard demands."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code

from zoo_core.base.defaults import VERSION
from zoo_core.base.errors import InputError, one_line
from zoo_core.imaging.dicom.quiet import without_warnings
from zoo_core.imaging.scan import SourceSlice
from zoo_core.interfaces.values import Segmentation

_MAY_BE_EMPTY = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_TISSUE = Code("85756007", "SCT", "Tissue")


@without_warnings()
def write_seg(
    path: Path,
    frames: Sequence[SourceSlice],
    segmentation: Segmentation,
    codes: Callable[[str], Sequence[tuple[str, str]]] | None,
) -> None:
    numbers = np.zeros(256, np.uint8)
    numbers[[s.label for s in segmentation.structures.values()]] = 1 + np.arange(len(segmentation.structures))
    pixels = numbers[segmentation.labels.voxels.T]
    sources = [_completed(header) for header in {id(f.header): f.header for f in frames}.values()]
    positions = None
    if frames[0].index is not None:  # in the file's order, by which highdicom links planes to its frames
        order = np.argsort([frame.index or 0 for frame in frames])
        pixels = pixels[order]
        if len(frames) != int(sources[0].NumberOfFrames):
            positions = [highdicom.PlanePositionSequence("PATIENT", list(frames[n].position)) for n in order]
    method = highdicom.AlgorithmIdentificationSequence(
        "zoo", Code("123110", "DCM", "Artificial Intelligence"), VERSION
    )

    def describe(number: int, name: str) -> highdicom.seg.SegmentDescription:
        tissue, *places = (
            [Code(value, "SCT", meaning) for value, meaning in codes(name)] if codes else [_TISSUE]
        )
        return highdicom.seg.SegmentDescription(
            number, name, _TISSUE, tissue, "AUTOMATIC", method, anatomic_regions=places or None
        )

    try:
        seg = highdicom.seg.Segmentation(
            source_images=sources,
            pixel_array=pixels,
            plane_positions=positions,
            segmentation_type="BINARY",
            segment_descriptions=[
                describe(n, name) for n, name in enumerate(segmentation.structures, start=1)
            ],
            series_instance_uid=highdicom.UID(),
            series_number=900,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="zoo",
            manufacturer_model_name="zoo",
            software_versions=VERSION,
            device_serial_number="0",
            series_description="zoo, model-labelled, for research only",
        )
    except (AttributeError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"its headers do not allow a DICOM SEG ({one_line(error)[:160]})") from error
    seg.save_as(path)


def _completed(header: Dataset) -> Dataset:
    """Copy a header, and add the attributes that must be present even if empty, which anonymisers drop."""
    header = copy.deepcopy(header)
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    return header
