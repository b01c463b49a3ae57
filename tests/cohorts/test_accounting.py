"""Every scan ends in the table, no name reaches it that the user did not type, and no edit of it is lost."""

import os
import shutil

import nibabel
import numpy as np
import pytest
import SimpleITK

from tests.helpers import write_dicom
from tests.imaging.test_dicom import edited
from tests.imaging.test_reading import written_by_itk
from tests.knees import save
from tests.small_cases import cohort, small_pipeline, small_scan
from zoo_core import Volume
from zoo_core.results import dicom_seg


def test_each_image_is_a_row_and_each_other_file_is_listed(zoo, weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree, scan = tmp_path / "in", small_scan()
    save(tree / "plain.nii", scan)
    nibabel.save(nibabel.Nifti1Pair(scan.voxels, scan.affine), tree / "pair.hdr")
    nibabel.save(nibabel.AnalyzeImage(scan.voxels.astype("i2"), scan.affine), tree / "analyze.hdr")
    nibabel.save(nibabel.MGHImage(scan.voxels.astype("f4"), scan.affine), tree / "other.mgz")
    shutil.make_archive(tree / "volumes", "zip", tree, "plain.nii")
    slices = write_dicom(tree / "series", scan)
    shutil.make_archive(tree / "packed", "gztar", tree / "series")
    for path in write_dicom(tree / "short", scan, SeriesInstanceUID="1.5")[3:]:
        path.unlink()
    scouts = write_dicom(tree / "scout", scan, SeriesInstanceUID="1.6", ImageType=["ORIGINAL", "LOCALIZER"])
    (tree / "notes.txt").write_text("x"), slices[0].with_name("viewer.exe").write_text("x")
    (tree / "loop").symlink_to("loop"), (tree / "unmounted").symlink_to("nowhere")

    command = ["run", "in", "--pipeline", weights, "--output", "in/out", "--reports", "none"]
    status, _, err = zoo(*command)
    rows = {row["input"].removeprefix("in/"): row["reason"] or row["status"] for row in cohort(tree / "out")}
    expected = dict.fromkeys(("plain.nii", "pair.hdr", "series", "packed.tar.gz"), "ok") | {
        "analyze.hdr": "an Analyze header",
        "other.mgz": "neither a volume",
        "volumes.zip": "unpack it",
        "short": "only 3 slices",
        "unmounted": "leads nowhere",
    }
    assert rows.keys() == expected.keys() and all(cause in rows[name] for name, cause in expected.items())
    assert status == 1 and f"{len(scouts) + 3} other files were passed over" in err
    listed = [
        line for line in zoo(*command, "--list-passed-over")[2].splitlines() if line.startswith("passed")
    ]
    assert len(listed) == len(scouts) + 3 and "passed over in/series/viewer.exe: it is no image" in listed


def test_the_result_says_which_image_it_used_and_another_can_be_chosen(run, tmp_path):
    for number, kind in enumerate("FW"):
        write_dicom(tmp_path / "in", small_scan(number), kind, ImageType=["DERIVED", "PRIMARY", kind])
    for image, used, other in ((None, "water", "fat"), ("fat", "fat", "water")):
        (result,) = run(tmp_path / "in", image=image)
        assert f"The {used} image was used. With --image, the series also gives: {other}." in result.notes
        assert cohort(tmp_path / "out")[0]["image_kind"] == used


@pytest.mark.parametrize(("within", "typed"), [(".", "anon"), (".", "anon/sub-01"), ("pacs/DOE_JANE", ".")])
def test_no_name_that_was_not_typed_reaches_an_output(run, tmp_path, monkeypatch, within, typed):
    folder = tmp_path / "pacs" / "DOE_JANE"
    write_dicom(folder, small_scan())
    (folder / "empty.nii").touch(), (folder / "notes.txt").touch()
    written_by_itk(folder / "a.mhd", small_scan()).with_suffix(".raw").write_bytes(b"cut")
    (tmp_path / "anon").mkdir(), (tmp_path / "anon" / "sub-01").symlink_to("../pacs/DOE_JANE")
    monkeypatch.chdir(tmp_path / within)
    assert sorted(result.status for result in run(typed)) == ["failed", "failed", "ok", "ok"]
    for path in (tmp_path / "out").rglob("*"):
        content = os.fsencode(path.name) + (path.read_bytes() if path.is_file() else b"")
        assert b"DOE_JANE" not in content and os.fsencode(tmp_path) not in content


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_table_that_the_user_has_edited_is_kept(run, tmp_path, caplog, separator):
    scan, table = save(tmp_path / "a.nii", small_scan()), tmp_path / "out" / "cohort.csv"
    run(scan), run(scan)
    assert list(table.parent.glob("*.csv")) == [table]
    for number in (1, 2):
        mine = "".join(f"{line},note {number}\n" for line in table.read_text().splitlines()).replace(
            ",", separator
        )
        table.write_text(mine)
        run(scan)
        assert table.with_stem(f"cohort-edited-{number}").read_text() == mine
        assert f"kept as cohort-edited-{number}.csv" in caplog.text and len(cohort(table.parent)) == 1


def test_a_table_that_mixes_weights_says_so(run, tmp_path, caplog):
    run(save(tmp_path / "a.nii", small_scan()), save(tmp_path / "b.nii", small_scan(1)))
    assert "mixes" not in caplog.text
    run(tmp_path / "b.nii", pipeline=small_pipeline(tmp_path / "other", seed=1))
    assert "The table mixes pipelines" in caplog.text
    assert "The table mixes pipelines" in (tmp_path / "out" / "cohort.html").read_text()
    assert len({row["weights"] for row in cohort(tmp_path / "out")}) == 2


@pytest.mark.parametrize("codes", [("scanner", "aligned"), ("aligned", "scanner"), ("scanner", "scanner")])
def test_labels_lie_on_an_input_whose_forms_differ_in_itk_too(run, tmp_path, codes):
    image = small_scan().to_nibabel()
    image.set_qform(image.affine + np.outer((0, 25, 10, 0), (0, 0, 0, 1)), codes[0])
    image.set_sform(small_scan().affine, codes[1])
    nibabel.save(image, tmp_path / "a.nii")
    (result,) = run(tmp_path / "a.nii", exports=["probabilities"])
    assert "26.9 mm apart" in result.notes[-1]
    for path in (tmp_path / "out" / result.case).glob("*.nii.gz"):
        assert SimpleITK.ReadImage(path).GetOrigin() == SimpleITK.ReadImage(tmp_path / "a.nii").GetOrigin()
        assert np.array_equal(nibabel.load(path).affine, small_scan().affine)


def test_a_sheared_stack_says_why_itk_cannot_place_it(run, tmp_path):
    affine = small_scan().affine.copy()
    affine[1, 2] = 0.5
    write_dicom(tmp_path / "in", Volume(small_scan().voxels, affine))
    (result,) = run(tmp_path / "in", exports=["seg"])
    assert "sheared by 14.0°" in result.notes[-1] and "labels.seg.dcm" in result.files
    assert np.allclose(nibabel.load(tmp_path / "out" / result.case / "labels.nii.gz").affine, affine)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_seg_is_written_from_headers_that_break_the_standard(run, tmp_path):
    def spoil(item):
        item.update({"PatientSex": "0000", "PatientBirthDate": "00000000", "StudyTime": "noon"})
        item.update({"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë"})
        del item.SliceThickness, item.FrameOfReferenceUID

    edited(paths := write_dicom(tmp_path / "in", small_scan()), spoil)
    (result,) = run(tmp_path / "in", exports=["seg"])
    seg = dicom_seg.highdicom.seg.segread(tmp_path / "out" / result.case / "labels.seg.dcm")
    assert (seg.PatientName, seg.PatientSex, seg.PatientBirthDate, seg.StudyTime) == (
        "Müller^Zoë",
        "",
        "",
        "",
    )
    assert len(seg.SegmentSequence[0].RecommendedDisplayCIELabValue) == 3
    sources = {dicom_seg.highdicom.imread(path).SOPInstanceUID for path in paths}
    assert {instance for *_, instance in seg.get_source_image_uids()} == sources


def test_a_failed_export_loses_nothing_else(run, tmp_path, monkeypatch, caplog):
    def fail(path, *_):
        path.write_bytes(b"half")
        raise ValueError("Secret^Name is wrong")

    monkeypatch.setattr(dicom_seg, "write_seg", fail)
    write_dicom(tmp_path / "in", small_scan())
    (result,) = run(tmp_path / "in", exports=["seg", "probabilities"])
    assert result.status == "ok" and {"labels.nii.gz", "blob-probability.nii.gz"} <= set(result.files)
    assert "labels.seg.dcm" not in result.files and "'seg' is missing" in result.notes[-1]
    assert "'seg' is missing" in caplog.text and "Secret" not in caplog.text
