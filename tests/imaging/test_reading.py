"""NIfTI, NRRD and MetaImage files."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import VOLUME, VOXELS, assert_same, reordered, turned, write_dicom
from zoo_core import InputError, Volume, read_scan
from zoo_core.imaging.nifti import write_nifti

FORMATS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


def written_by_itk(path, volume, echoes=()):
    write_nifti(path.with_name("plain.nii"), volume)
    image = SimpleITK.ReadImage(path.with_name("plain.nii"))
    if echoes:
        image = echoes([image, image // 2])
    SimpleITK.WriteImage(image, path, useCompression=path.suffix == ".mha")
    return path


@given(st.sampled_from(["RAS", "PIL", "PIR", "LIP", "LPS", "SAR"]), st.tuples(*[st.floats(-20, 20)] * 3))
def test_every_format_keeps_every_voxel_in_place(tmp_path_factory, order, degrees):
    folder = tmp_path_factory.mktemp("scan")
    volume = reordered(Volume(VOXELS, turned(VOLUME.affine, degrees)), order)
    write_dicom(folder, volume)
    for path in (folder, *(written_by_itk(folder / f"scan{suffix}", volume) for suffix in FORMATS)):
        assert_same(read_scan(path), volume)


@pytest.mark.parametrize("suffix", FORMATS)
def test_capital_suffixes_spaces_and_accents(tmp_path, suffix):
    folder = tmp_path / "étude 1"
    folder.mkdir()
    assert_same(
        read_scan(written_by_itk(folder / f"a{suffix}", VOLUME).rename(folder / f"Genou é{suffix.upper()}")),
        VOLUME,
    )


@pytest.mark.parametrize("join", [SimpleITK.JoinSeries, SimpleITK.Compose], ids=["4D", "vector"])
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_echoes_in_one_file_are_told_apart(tmp_path, suffix, join):
    path = written_by_itk(tmp_path / f"a{suffix}", VOLUME, join)
    assert_same(read_scan(path), VOLUME)
    assert_same(read_scan(path, echo=2), Volume(VOXELS // 2, VOLUME.affine))
    assert read_scan(path).echoes == 2
    with pytest.raises(InputError, match="no echo 3"):
        read_scan(path, echo=3)


@pytest.mark.parametrize(("unit", "millimetres"), [("meter", 1e3), ("micron", 1e-3)])
def test_other_units_and_a_fourth_axis_of_one(tmp_path, unit, millimetres):
    affine = np.diag([1 / millimetres] * 3 + [1]) @ VOLUME.affine
    image = nibabel.Nifti1Image(VOXELS[..., None], affine)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, tmp_path / "a.nii")
    geometry = {"space": "RAS", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(
        str(tmp_path / "a.nrrd"), VOXELS, geometry | {"space units": ["m" if unit == "meter" else "um"] * 3}
    )
    assert_same(read_scan(tmp_path / "a.nii"), VOLUME)
    assert_same(read_scan(tmp_path / "a.nrrd"), VOLUME)


@pytest.mark.parametrize("stored_as", ["u1", "i2", ">i2", "u4", "f4", "f8"])
def test_any_data_type_with_scaling(tmp_path, stored_as):
    header = nibabel.Nifti1Header(endianness=">" if ">" in stored_as else "<")
    nibabel.save(
        nibabel.Nifti1Image(VOXELS / 7 - 50, VOLUME.affine, header, dtype=np.dtype(stored_as)),
        tmp_path / "a.nii",
    )
    assert np.allclose(read_scan(tmp_path / "a.nii").volume.voxels, VOXELS / 7 - 50, atol=1.2)


@pytest.mark.parametrize(
    ("voxels", "change", "cause"),
    [
        (VOXELS, lambda image: image.set_sform(None, code=0), "no orientation"),
        (VOXELS, lambda image: image.set_qform(np.diag([-1, 1, 1, 1]), code=1), "left and right"),
        (VOXELS[:, :, :1], lambda image: None, "single slice"),
        (VOXELS.astype(np.complex64), lambda image: None, "real numbers"),
    ],
)
def test_bad_nifti_is_refused_with_its_cause(tmp_path, voxels, change, cause):
    image = nibabel.Nifti1Image(voxels, VOLUME.affine)
    change(image)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.nii")


def test_forms_that_disagree_on_left_and_right_by_a_half_turn_are_refused_too(tmp_path):
    image = nibabel.Nifti1Image(VOXELS, VOLUME.affine)
    image.set_qform(np.diag([-1, -1, 1, 1]) @ VOLUME.affine, code=1)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match="left and right"):
        read_scan(tmp_path / "a.nii")


def test_other_headers_without_geometry_are_refused(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), VOXELS, {"spacings": [1, 1, 1]})
    header = b"NDims = 3\nDimSize = 6 7 8\nElementSpacing = 1 1 1\n"
    header += b"ElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(header + VOXELS.tobytes())
    for name in ("a.nrrd", "a.mha"):
        with pytest.raises(InputError, match="holds no geometry"):
            read_scan(tmp_path / name)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_a_huge_header_is_refused_before_its_voxels_are_read(tmp_path, suffix):
    path = written_by_itk(tmp_path / f"a{suffix}", VOLUME)
    small, huge = (np.array(shape, "<i2").tobytes() for shape in (VOXELS.shape, [30000] * 3))
    path.write_bytes(path.read_bytes().replace(small, huge, 1).replace(b"6 7 8", b"30000 30000 30000", 1))
    with pytest.raises(InputError, match="over the limit"):
        read_scan(path)


@given(st.floats(0, 0.95), st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, share, suffix):
    path = written_by_itk(tmp_path_factory.mktemp("cut") / f"a{suffix}", VOLUME)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read_scan(path)
