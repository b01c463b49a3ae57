"""What else DICOM may come with: several stacks and kinds of image, other packings, and bad neighbours."""

import shutil
import tarfile

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from tests.helpers import VOLUME, VOXELS, assert_same, turned, write_dicom, write_enhanced
from tests.imaging.test_dicom import edited
from zoo_core import InputError, Volume, read_scan
from zoo_core.imaging.reading import scans_in

OTHER = Volume(VOXELS // 3, VOLUME.affine)
THICK = Volume(np.tile(VOXELS, 4), VOLUME.affine)


def without_preamble(paths):
    def strip(item):
        item.preamble, item.file_meta = None, pydicom.dataset.FileMetaDataset()

    edited(paths, strip, implicit_vr=True, little_endian=True, force_encoding=True)


def uid_for_each_slice(paths):
    edited(paths, lambda item: item.update({"SeriesInstanceUID": uid.generate_uid()}))


def named_dicomdir(paths):
    (paths[0].parents[1] / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    return paths[0].parents[1] / "DICOMDIR"


def packed(kind):
    return lambda paths: shutil.make_archive(paths[0].parents[1] / "a", kind, paths[0].parent)


def deflated(paths):
    edited(
        paths, lambda item: item.file_meta.update({"TransferSyntaxUID": uid.DeflatedExplicitVRLittleEndian})
    )


def encoded(syntax, encode):
    def change(item):
        item.PixelData = pydicom.encaps.encapsulate([bytes(encode(item.pixel_array))])
        item["PixelData"].VR, item["PixelData"].is_undefined_length = "OB", True
        item.file_meta.TransferSyntaxUID = syntax

    return lambda paths: edited(paths, change, implicit_vr=False, little_endian=True, force_encoding=True)


def with_trailing_zeros(paths):
    paths[2].write_bytes(paths[2].read_bytes() + bytes(100_000))


ARRANGEMENTS = {
    "no preamble": without_preamble,
    "a UID for each slice": uid_for_each_slice,
    "DICOMDIR": named_dicomdir,
    "tar.gz": packed("gztar"),
    "tar": packed("tar"),
    "deflated": deflated,
    "HTJ2K": encoded(uid.HTJ2KLossless, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True)),
    "JPEG XL": encoded(
        "1.2.840.10008.1.2.4.110", lambda pixels: imagecodecs.jpegxl_encode(pixels, lossless=True)
    ),
    "encapsulated": encoded("1.2.840.10008.1.2.1.98", np.ndarray.tobytes),
    "trailing zeros": with_trailing_zeros,
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_these_read_like_a_clean_series(tmp_path, name):
    assert_same(
        read_scan(ARRANGEMENTS[name](write_dicom(tmp_path / "in", VOLUME)) or tmp_path / "in"), VOLUME
    )


def test_lossy_jpeg_of_twelve_bits(tmp_path):
    encode = encoded(
        uid.JPEGExtended12Bit, lambda pixels: imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12)
    )
    encode(write_dicom(tmp_path, VOLUME))
    assert np.allclose(read_scan(tmp_path).volume.voxels, VOXELS, atol=3)


@pytest.mark.parametrize("kind", ["gztar", "tar"])
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_truncated_tar(tmp_path, kind, share):
    archive = tmp_path / packed(kind)(write_dicom(tmp_path / "in", VOLUME))
    length = int(share * archive.stat().st_size)
    if kind == "tar":  # exactly between two files
        with tarfile.open(archive) as whole:
            length = max(member.offset for member in whole if member.offset < length)
    archive.write_bytes(archive.read_bytes()[:length])
    with pytest.raises(InputError, match="the archive is truncated"):
        read_scan(archive)


def test_the_public_position_overrides_a_private_one_which_serves_only_alone(tmp_path):
    def add_private(item, shift=0.25):
        for group in item.PerFrameFunctionalGroupsSequence:
            private = pydicom.Dataset()
            private.ImagePositionPatient = [
                x + shift for x in group.PlanePositionSequence[0].ImagePositionPatient
            ]
            group.private_block(0x2005, "Philips MR Imaging DD 005", create=True).add_new(
                0x0F, "SQ", [private]
            )

    def keep_only_private(item):
        add_private(item, 0)
        for group in item.PerFrameFunctionalGroupsSequence:
            del group.PlanePositionSequence

    for change in (add_private, keep_only_private):
        write_enhanced(tmp_path / "a.dcm", {5: VOLUME})
        edited([tmp_path / "a.dcm"], change, implicit_vr=False, little_endian=True, force_encoding=True)
        assert_same(read_scan(tmp_path / "a.dcm"), VOLUME)


def marked_by_ge(number):
    return {(0x0043, 0x0010): pydicom.DataElement(0x00430010, "LO", "GEMS_PARM_01")} | {
        (0x0043, 0x102F): pydicom.DataElement(0x0043102F, "SS", number)
    }


@pytest.mark.parametrize(
    ("best", "other", "names"),
    [
        (
            {"ImageType": ["DERIVED", "PRIMARY", "W"]},
            {"ImageType": ["ORIGINAL", "PRIMARY", "IP"]},
            "water in-phase",
        ),
        (
            {"ImageType": ["ORIGINAL", "DIXON", "WATER"]},
            {"ImageType": ["ORIGINAL", "DIXON", "FAT"]},
            "water fat",
        ),
        ({}, {"ComplexImageComponent": "PHASE"}, "magnitude phase"),
        (marked_by_ge(0), marked_by_ge(1), "magnitude phase"),
        ({"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2}, "magnitude magnitude-2"),
        ({"AcquisitionTime": "090000"}, {"AcquisitionTime": "091500.5"}, "magnitude magnitude-2"),
    ],
)
def test_kinds_of_image_at_one_position_are_told_apart(tmp_path, best, other, names):
    for prefix, volume, tags in (("a", OTHER, other), ("b", VOLUME, best)):
        edited(write_dicom(tmp_path, volume, prefix), lambda item, tags=tags: item.update(tags))
    scan = read_scan(tmp_path)
    assert_same(scan, VOLUME)
    assert (scan.image, *scan.images) == (names.split()[0], *names.split())
    assert_same(read_scan(tmp_path, image=scan.images[1].upper()), OTHER)
    with pytest.raises(InputError, match=f"no image 'real'; choose from: {', '.join(scan.images)}"):
        read_scan(tmp_path, image="real")


def test_a_repeat_that_lacks_a_slice_is_not_mixed_with_the_other(tmp_path):
    write_dicom(tmp_path, VOLUME, "a", AcquisitionNumber=1)[3].unlink()
    write_dicom(tmp_path, OTHER, "b", AcquisitionNumber=2)
    with pytest.raises(InputError, match="slices are missing"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("degrees", "shift_mm", "tags"),
    [(8, (0, 0, 90), {}), (0, (0, 0, 90), {}), (0, (120, 0, 0), {}), (0, (0, 0, 66), {"StackID": "2"})],
)
def test_a_stack_for_each_limb_is_a_scan_each(tmp_path, degrees, shift_mm, tags):
    affine = turned(THICK.affine, (degrees, 0, 0))
    affine[:3, 3] += shift_mm
    second = Volume(THICK.voxels[..., 2:] // 2, affine)
    write_dicom(tmp_path, THICK, "a"), write_dicom(tmp_path, second, "b", **tags)
    scans = sorted(
        (read(None, None) for read in scans_in([tmp_path]).scans.values()), key=lambda s: len(s.frames)
    )
    assert len(scans) == 2
    assert_same(scans[0], second), assert_same(scans[1], THICK)


@pytest.mark.parametrize(("volume", "is_scout"), [(VOLUME, True), (THICK, False)])
def test_a_word_in_the_description_alone_makes_no_scout(tmp_path, volume, is_scout):
    write_dicom(tmp_path, volume, SeriesDescription="Sag 3D Cube loc 0.6")
    contents = scans_in([tmp_path])
    assert (not contents.scans, set(contents.passed_over.values()) == {"it is a scout"}) == (
        is_scout,
        is_scout,
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: edited([path], lambda item: item.pop("ImagePositionPatient")),
        lambda path: path.write_bytes(path.read_bytes()[:200]),
        lambda path: path.write_bytes(path.read_bytes()[:132] + bytes(100_000)),
    ],
)
def test_a_bad_file_of_another_series_is_named_and_fails_no_neighbour(tmp_path, damage):
    for number, path in enumerate(write_dicom(tmp_path / "in", VOLUME), start=1):
        edited([path], lambda item, number=number: item.update({"InstanceNumber": number}))
    bad = write_dicom(tmp_path / "other", OTHER, SeriesInstanceUID="1.9")[0].rename(
        tmp_path / "in" / "slice99"
    )
    damage(bad)
    assert_same(read_scan(tmp_path / "in"), VOLUME)
    assert ["slice99" in problem for problem in scans_in([tmp_path / "in"]).problems.values()] == [True]


@pytest.mark.parametrize(("count", "is_a_scan"), [(1, False), (8, True)])
def test_only_many_pictures_without_geometry_are_a_scan_that_fails(tmp_path, count, is_a_scan):
    paths = write_dicom(tmp_path, VOLUME, ImageType=["DERIVED", "SECONDARY"])
    edited(paths, lambda item: item.pop("ImagePositionPatient"))
    for path in paths[count:]:
        path.unlink()
    contents = scans_in([tmp_path])
    assert (bool(contents.problems), bool(contents.passed_over)) == (is_a_scan, not is_a_scan)
