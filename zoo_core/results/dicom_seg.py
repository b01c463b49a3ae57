"""Labels as a DICOM Segmentation object. It names the patient and the study, as the standard demands."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import highdicom
import numpy as np
from pydicom import DataElement, Dataset, config, datadict, uid, valuerep
from pydicom.sr.coding import Code

from zoo_core.base.defaults import VERSION
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.dicom.quiet import without_warnings
from zoo_core.imaging.scan import SourceSlice
from zoo_core.imaging.volume import Volume
from zoo_core.results.picture import COLOURS

Codes = Callable[[str], Sequence[tuple[str, str]]]
_COPIED = (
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
_SEXES = ("M", "F", "O")
_TISSUE = Code("85756007", "SCT", "Tissue")
_SERIES_NUMBER = 900
_COSINE_DECIMALS = 8


@without_warnings()
def write_seg(
    path: Path, frames: Sequence[SourceSlice], labels: Volume, values: Mapping[str, int], codes: Codes | None
) -> None:
    """`labels` is indexed by column, row and frame. It gives the geometry, and the headers the patient."""
    numbers = np.zeros(256, np.uint8)
    numbers[list(values.values())] = 1 + np.arange(len(values))
    stand_ins = _stand_ins(frames[0].header, labels)
    seg = highdicom.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=numbers[labels.voxels.T],
        segmentation_type="BINARY",
        segment_descriptions=[_segment(index, name, codes) for index, name in enumerate(values)],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="zoo",
        manufacturer_model_name="zoo",
        software_versions=VERSION,
        device_serial_number="0",
        series_description="zoo, model-labelled, for research only",
    )
    _refer_to(seg, {image.SOPInstanceUID: frame for image, frame in zip(stand_ins, frames, strict=True)})
    seg.SpecificCharacterSet = "ISO_IR 192"
    seg.save_as(path)


def _segment(index: int, name: str, codes: Codes | None) -> highdicom.seg.SegmentDescription:
    method = highdicom.AlgorithmIdentificationSequence(
        "zoo", Code("123110", "DCM", "Artificial Intelligence"), VERSION
    )
    tissue, *places = [Code(value, "SCT", meaning) for value, meaning in codes(name)] if codes else [_TISSUE]
    colour = highdicom.color.CIELabColor.from_rgb(*COLOURS[index % len(COLOURS)])
    return highdicom.seg.SegmentDescription(
        index + 1,
        name,
        _TISSUE,
        tissue,
        "AUTOMATIC",
        method,
        anatomic_regions=places or None,
        display_color=colour,
    )


def _valid(header: Dataset, keyword: str) -> str:
    """An attribute as text, or nothing if it is missing or breaks the standard, as anonymisers leave it."""
    try:
        text, tag = str(header.get(keyword) or ""), datadict.tag_for_keyword(keyword) or 0
        DataElement(tag, datadict.dictionary_VR(tag), text, validation_mode=config.RAISE)
        if keyword.endswith("Date"):
            valuerep.DA(text)
    except ValueError:
        return ""
    return text if keyword != "PatientSex" or text in _SEXES else ""


def _stand_ins(header: Dataset, labels: Volume) -> list[Dataset]:
    """One plain image for each slice, whatever the vendor has written."""
    lps, spacing = LPS_TO_RAS @ labels.affine, labels.grid.spacing
    across, down = (lps[:3, :2] / spacing[:2]).T.round(_COSINE_DECIMALS)

    def decimals(*numbers: float) -> list[str]:
        return [valuerep.format_number_as_ds(float(number)) for number in numbers]

    shared = {keyword: _valid(header, keyword) for keyword in _COPIED}
    shared |= {
        key: _valid(header, key) or highdicom.UID() for key in ("StudyInstanceUID", "FrameOfReferenceUID")
    }
    geometry = {
        "Columns": labels.grid.shape[0],
        "Rows": labels.grid.shape[1],
        "PixelSpacing": decimals(spacing[1], spacing[0]),
        "SliceThickness": decimals(abs(np.cross(across, down) @ lps[:3, 2]))[0],
        "ImageOrientationPatient": decimals(*across, *down),
    }
    images = [Dataset() for _ in range(labels.grid.shape[2])]
    series = highdicom.UID()
    for index, image in enumerate(images):
        for keyword, value in (*shared.items(), *geometry.items()):
            setattr(image, keyword, value)
        image.Modality, image.SOPClassUID = "MR", uid.MRImageStorage
        image.SeriesInstanceUID, image.SOPInstanceUID = series, highdicom.UID()
        image.ImagePositionPatient = decimals(*(lps @ (0, 0, index, 1))[:3])
    return images


def _refer_to(seg: Dataset, frames: Mapping[str, SourceSlice]) -> None:
    """Replace each reference to a stand-in by one to the slice that it stands for."""

    def point_at(reference: Dataset, frame: SourceSlice) -> Dataset:
        reference.ReferencedSOPClassUID = frame.header.get("SOPClassUID") or uid.MRImageStorage
        reference.ReferencedSOPInstanceUID = frame.header.get("SOPInstanceUID") or highdicom.UID()
        return reference

    groups = seg.PerFrameFunctionalGroupsSequence
    derivations = (item for group in groups for item in group.get("DerivationImageSequence", ()))
    # The segments of one slice share a reference.
    references = {id(each): each for derivation in derivations for each in derivation.SourceImageSequence}
    for reference in references.values():
        frame = frames[reference.ReferencedSOPInstanceUID]
        point_at(reference, frame)
        if frame.index is not None:
            reference.ReferencedFrameNumber = frame.index + 1
    files = {id(frame.header): frame for frame in frames.values()}.values()
    seg.SourceImageSequence = [point_at(Dataset(), frame) for frame in files]
    by_series = defaultdict(list)
    for frame in files:
        by_series[frame.header.get("SeriesInstanceUID", "")].append(point_at(Dataset(), frame))
    seg.ReferencedSeriesSequence = [Dataset() for _ in by_series]
    for item, (series, instances) in zip(seg.ReferencedSeriesSequence, by_series.items(), strict=True):
        item.SeriesInstanceUID, item.ReferencedInstanceSequence = series, instances
