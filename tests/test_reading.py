import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import reordered, turned, write_dicom
from zoo_core import InputError, Volume, read_scan
from zoo_core.cases import Case, find_cases
from zoo_core.imaging.nifti import write_nifti

VOXELS = np.random.default_rng(0).integers(0, 4000, (6, 7, 8)).astype(np.uint16)
VOLUME = Volume(VOXELS, np.array([[0.5, 0, 0, 10], [0, 0.8, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]]))


def assert_same(scan, volume):
    assert np.array_equal(scan.volume.canonical().voxels, volume.canonical().voxels)
    assert np.allclose(scan.volume.canonical().affine, volume.canonical().affine, atol=1e-3)


@given(st.sampled_from(["RAS", "PIL", "PIR", "LIP", "LPS", "SAR"]), st.tuples(*[st.floats(-20, 20)] * 3))
def test_dicom_and_nifti_keep_every_voxel_in_place(tmp_path_factory, order, degrees):
    folder = tmp_path_factory.mktemp("scan")
    volume = reordered(Volume(VOXELS, turned(VOLUME.affine, degrees)), order)
    write_dicom(folder, volume)
    write_nifti(folder / "scan.nii.gz", volume)
    assert_same(read_scan(folder), volume)
    assert_same(read_scan(folder / "scan.nii.gz"), volume)


def test_of_several_echoes_the_first_is_read(tmp_path):
    write_dicom(tmp_path, Volume(VOXELS // 2, VOLUME.affine), "a", EchoTime=20)
    write_dicom(tmp_path, VOLUME, "b", EchoTime=6.5, SeriesDescription="SAG_3D_DESS_LEFT")
    scan = read_scan(tmp_path)
    assert_same(scan, VOLUME)
    assert (scan.echo_time_ms, scan.stated_side) == (6.5, "left")


def test_dicom_is_rescaled(tmp_path):
    write_dicom(tmp_path, VOLUME, RescaleSlope=2, RescaleIntercept=-5)
    assert np.array_equal(read_scan(tmp_path).volume.voxels, VOXELS * 2.0 - 5)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda paths: paths[3].unlink(), "a slice is missing: slice. and slice. are 4.00 mm apart"),
        (lambda paths: paths[3].write_bytes(paths[3].read_bytes()[:-20]), "pixels of slice. cannot be read"),
        (lambda paths: paths[3].write_bytes(paths[3].read_bytes()[:300]), "slice. (has no|is not readable)"),
        (lambda paths: paths[3].with_name("copy").write_bytes(paths[3].read_bytes()), "same position"),
        (lambda paths: write_dicom(paths[0].parent, VOLUME, "b", SeriesInstanceUID="1.9"), "2 DICOM series"),
        (lambda paths: [path.unlink() for path in paths[1:]], "single slice"),
        (lambda paths: [path.unlink() for path in paths], "no DICOM files"),
    ],
)
def test_bad_dicom_is_refused_with_its_cause(tmp_path, damage, cause):
    damage(write_dicom(tmp_path, VOLUME))
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path)


def test_nifti_in_metres_with_one_time_point_and_a_capital_suffix(tmp_path):
    image = nibabel.Nifti1Image(VOXELS[..., None], np.diag([1e-3, 1e-3, 1e-3, 1]) @ VOLUME.affine)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "a.nii.gz")
    assert_same(read_scan((tmp_path / "a.nii.gz").rename(tmp_path / "Genou é.NII.GZ")), VOLUME)


@pytest.mark.parametrize(
    ("voxels", "change", "cause"),
    [
        (VOXELS, lambda image: image.set_sform(None, code=0), "no orientation"),
        (VOXELS, lambda image: image.set_qform(np.diag([-1, 1, 1, 1]), code=1), "left and right"),
        (VOXELS[:, :, :1], lambda image: None, "single slice"),
        (np.stack([VOXELS] * 2, -1), lambda image: None, "one 3D volume"),
        (VOXELS.astype(np.complex64), lambda image: None, "real numbers"),
    ],
)
def test_bad_nifti_is_refused_with_its_cause(tmp_path, voxels, change, cause):
    image = nibabel.Nifti1Image(voxels, VOLUME.affine)
    change(image)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / "a.nii")


def test_a_huge_header_is_refused_before_its_voxels_are_read(tmp_path):
    header = nibabel.Nifti1Image(VOXELS, VOLUME.affine).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match="over the limit"):
        read_scan(tmp_path / "a.nii")


@given(st.floats(0, 0.95), st.sampled_from(["a.nii", "a.nii.gz"]))
def test_a_nifti_cut_anywhere_is_refused(tmp_path_factory, share, name):
    path = tmp_path_factory.mktemp("cut") / name
    write_nifti(path, VOLUME)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read_scan(path)


def test_cases_are_found_once_and_namesakes_kept_apart(tmp_path):
    for folder in ("a", "b"):
        write_dicom(tmp_path / folder / "dicom", VOLUME)
        write_nifti(tmp_path / folder / "scan.nii.gz", VOLUME)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    cases = find_cases([tmp_path, tmp_path / "a" / "scan.nii.gz"])
    assert len(cases) == len({case.id for case in cases}) == 4
    assert Case(tmp_path / "b" / ".." / "a" / "scan.nii.gz").id == cases[1].id
