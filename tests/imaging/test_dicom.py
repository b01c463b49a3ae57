import io
import shutil
from pathlib import Path

import gdcm
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from tests.helpers import VOLUME, VOXELS, assert_same, reordered, turned, write_dicom, write_enhanced
from zoo_core import InputError, Volume, read_scan
from zoo_core.results.sources import find_sources


def edited(paths, change, **saving):
    for path in paths:
        item = pydicom.dcmread(path)
        change(item)
        pydicom.dcmwrite(path, item, **saving)


def big_endian(paths):
    def change(item):
        item.PixelData = item.pixel_array.astype(">u2").tobytes()
        item.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian

    edited(paths, change, implicit_vr=False, little_endian=False, force_encoding=True)


def compressed(syntax):
    def with_pillow(item):
        """GDCM's encoder crashes on images as small as ours."""
        Image.fromarray(item.pixel_array).save(stream := io.BytesIO(), "JPEG2000", no_jp2=True)
        item.PixelData, item.file_meta.TransferSyntaxUID = (
            pydicom.encaps.encapsulate([stream.getvalue()]),
            syntax,
        )
        item["PixelData"].VR = "OB"

    def compress(paths):
        if syntax == uid.JPEG2000Lossless:
            return edited(paths, with_pillow)
        for path in paths:
            reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
            reader.SetFileName(str(path)), reader.Read()
            change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
            change.SetInput(reader.GetImage()), change.Change()
            (
                writer.SetFileName(str(path)),
                writer.SetFile(reader.GetFile()),
                writer.SetImage(change.GetOutput()),
            )
            assert writer.Write() and pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax

    return compress


def among_other_files(paths):
    folder = paths[0].parent
    (folder / "README.txt").write_text("hello"), (folder / "._slice1").write_bytes(b"\0" * 200)
    shutil.copy(paths[0], folder / "DICOMDIR"), shutil.copy(paths[2], folder / "slice copy")
    write_dicom(folder, VOLUME, "scout", SeriesInstanceUID="1.7", SeriesDescription="3-Plane Loc")
    report = pydicom.Dataset()
    report.SOPClassUID, report.SOPInstanceUID = uid.BasicTextSRStorage, "1.8"
    report.save_as(folder / "report.dcm", implicit_vr=True, enforce_file_format=True)
    for path in write_dicom(folder, reordered(VOLUME, "ASR"), "inside")[1:]:
        path.unlink()  # one image of another plane, in the same series


def scattered(paths):
    for number, path in enumerate(sorted(paths)):
        (path.parent / "deep" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        path.rename(path.parent / "deep" / str(number % 3) / path.name)


def zipped(paths):
    among_other_files(paths)
    return Path(shutil.make_archive(paths[0].parent.parent / "a", "zip", paths[0].parents[1], "in"))


def with_phase(paths):
    write_dicom(
        paths[0].parent, Volume(VOXELS // 3, VOLUME.affine), "a", ImageType=["ORIGINAL", "PRIMARY", "P"]
    )


SYNTAXES = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]


@pytest.mark.parametrize(
    "arrange",
    [
        big_endian,
        among_other_files,
        scattered,
        zipped,
        with_phase,
        *(pytest.param(compressed(s), id=s.keyword) for s in SYNTAXES),
    ],
)
def test_these_read_like_a_clean_series_and_are_one_case(tmp_path, arrange):
    path = arrange(write_dicom(tmp_path / "in", VOLUME)) or tmp_path / "in"
    assert_same(read_scan(path), VOLUME)
    assert len(find_sources([path])) == 1


def test_two_copies_of_a_series_stay_two_cases(tmp_path):
    write_dicom(tmp_path / "a", VOLUME), write_dicom(tmp_path / "b", VOLUME)
    assert len(find_sources([tmp_path])) == 2
    with pytest.raises(InputError, match="its usable series are: 0, 0"):
        read_scan(tmp_path)


def test_positions_rounded_to_two_decimals(tmp_path):
    volume = Volume(VOXELS, turned(VOLUME.affine @ np.diag([1, 1, 0.1823, 1]), (7, 11, -5)))
    edited(
        write_dicom(tmp_path, volume),
        lambda d: setattr(d, "ImagePositionPatient", [f"{x:.2f}" for x in d.ImagePositionPatient]),
    )
    scan = read_scan(tmp_path)
    assert np.array_equal(scan.volume.voxels, VOXELS) and np.allclose(
        scan.volume.affine, volume.affine, atol=0.006
    )


@pytest.mark.parametrize("tag", ["EchoTime", "EchoNumbers", "enhanced"])
def test_echoes_are_told_apart_and_the_first_is_read(tmp_path, tag):
    later = Volume(VOXELS // 2, VOLUME.affine)
    if tag == "enhanced":
        write_enhanced(tmp_path / "all.dcm", {20: later, 6: VOLUME}, SeriesDescription="SAG_3D_DESS_LEFT")
    else:
        write_dicom(tmp_path, later, "a", **{tag: 20})
        write_dicom(tmp_path, VOLUME, "b", SeriesDescription="SAG_3D_DESS_LEFT", **{tag: 6})
    scan = read_scan(tmp_path / "all.dcm" if tag == "enhanced" else tmp_path)
    assert_same(scan, VOLUME)
    assert_same(read_scan(tmp_path, echo=2), later)
    assert (scan.echo_time_ms, scan.echoes, scan.stated_side) == (
        None if tag == "EchoNumbers" else 6,
        2,
        "left",
    )


def test_a_series_can_be_chosen_and_is_rescaled(tmp_path):
    write_dicom(tmp_path, VOLUME, "a", SeriesNumber=2)
    write_dicom(
        tmp_path, VOLUME, "b", SeriesNumber=9, SeriesInstanceUID="1.9", RescaleSlope=2, RescaleIntercept=-5
    )
    with pytest.raises(InputError, match="its usable series are: 2, 9"):
        read_scan(tmp_path)
    assert np.array_equal(read_scan(tmp_path, series=9).volume.voxels, VOXELS * 2.0 - 5)


def another_echo_has_one_more(paths):
    write_dicom(paths[0].parent, VOLUME, "b", EchoTime=20)
    paths[-1].unlink()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda paths: paths[3].unlink(), "slice 4 is missing: slice. and slice. are 4.00 mm apart"),
        (another_echo_has_one_more, "a slice is missing: echo 1 has 7, and another has 8"),
        (lambda paths: write_dicom(paths[0].parent, Volume(VOXELS + 1, VOLUME.affine), "b"), "same position"),
        (lambda paths: edited(paths, lambda item: item.pop("ImagePositionPatient")), "holds no geometry"),
        (
            lambda paths: edited(paths, lambda item: item.update({"Rows": 60000, "Columns": 60000})),
            "over the limit",
        ),
        (lambda paths: [path.unlink() for path in paths[1:]], "single slice"),
        (lambda paths: [path.unlink() for path in paths], "no DICOM images"),
    ],
)
def test_bad_dicom_is_refused_with_its_cause(tmp_path, damage, cause):
    damage(write_dicom(tmp_path, VOLUME))
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)


@given(st.floats(0, 0.97), st.sampled_from([0, 4, 7]), st.sampled_from([None, *SYNTAXES]))
def test_a_slice_cut_anywhere_is_named(tmp_path_factory, share, index, syntax):
    paths = write_dicom(tmp_path_factory.mktemp("cut"), VOLUME)
    if syntax:
        compressed(syntax)(paths)
    paths[index].write_bytes(paths[index].read_bytes()[: int(share * paths[index].stat().st_size)])
    with pytest.raises(InputError, match=f"{paths[index].name} .*truncated"):
        read_scan(paths[0].parent)


@pytest.mark.parametrize("share", [0.3, 0.99])
def test_a_truncated_archive(tmp_path, share):
    archive = zipped(write_dicom(tmp_path / "in", VOLUME))
    archive.write_bytes(archive.read_bytes()[: int(share * archive.stat().st_size)])
    with pytest.raises(InputError, match="the archive is truncated"):
        read_scan(archive)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.RLELossless], ids=["JPEG", "RLE"])
def test_compressed_signed_pixels_of_twelve_bits(tmp_path, syntax):
    def signed(item):
        item.PixelData = (item.pixel_array.astype("<i2") - 2000).tobytes()
        item.update({"PixelRepresentation": 1, "BitsStored": 12, "HighBit": 11})

    edited(paths := write_dicom(tmp_path, VOLUME), signed)
    compressed(syntax)(paths)
    assert np.array_equal(read_scan(tmp_path).volume.voxels, VOXELS - 2000.0)
