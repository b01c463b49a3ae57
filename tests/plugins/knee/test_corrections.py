"""What an edit of a case's labels changes, and what it must not."""

import contextlib
import json
import shutil

import highdicom
import nibabel
import numpy as np
import pytest
import SimpleITK

import zoo_core
from tests.helpers import reordered, write_dicom
from tests.knees import CARTILAGE, OAI_UQ, knee, renumbered, save
from zoo_core import Volume
from zoo_core.imaging import Box
from zoo_core.imaging.nifti import read_nifti

DOUBTING = {"analysis.options.limits.doubtful_below.agreement": 1}
REJECTING = {"analysis.options.limits.rejected_below.agreement": 1}


@pytest.fixture(scope="module")
def made(phantom, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    write_dicom(home / "series", Volume(phantom[0].voxels * 1000, phantom[0].affine))
    with contextlib.chdir(home):
        zoo_core.run(
            zoo_core.load_pipeline(overrides=DOUBTING), "series", "doubted", exports=["seg", "meshes"]
        )
        zoo_core.run(zoo_core.load_pipeline(overrides=REJECTING), "series", "rejected", reports="none")
    return home


@pytest.fixture
def case(made, tmp_path, monkeypatch):
    monkeypatch.chdir(made)
    return lambda name: next(shutil.copytree(made / name, tmp_path / name).glob("series-*"))


def edit(folder, table):
    labels = read_nifti(folder / "labels.nii.gz")
    save(folder / "labels.nii.gz", Volume(np.array(table, np.uint8)[labels.voxels], labels.affine))


def test_saving_unchanged_labels_is_no_correction_and_an_edit_keeps_the_rejection_as_a_doubt(case):
    folder = case("rejected")
    original = read_nifti(folder / "labels.nii.gz")
    turned = reordered(original, "PIL")
    box = Box.around(turned.voxels != 0)
    save(
        folder / "labels.nii.gz", Volume(turned.voxels[box.slices].astype("i2"), turned.grid.crop(box).affine)
    )
    (rerun,) = zoo_core.run(
        zoo_core.load_pipeline(overrides=REJECTING), "series", folder.parent, reports="none"
    )
    for result in (zoo_core.measure(folder), rerun):
        assert (result.status, result.corrected_sha256) == ("rejected", None)
    edit(folder, [0, 1, 2, 0])
    edited = zoo_core.measure(folder)
    assert edited.status == "ok" and rerun.reason in " ".join(edited.doubts)
    save(folder / "labels.nii.gz", original)
    undone = zoo_core.measure(folder)
    assert (undone.reason, undone.measurements["femoral"]["volume_mm3"]) == (rerun.reason, None)


def test_an_edit_keeps_the_images_doubts_and_renews_every_derived_file(case):
    folder = case("doubted")
    before = json.loads((folder / "result.json").read_text())
    assert zoo_core.measure(folder).doubts == before["doubts"] != []
    edit(folder, [0, 1, 2, 0])
    after = zoo_core.measure(folder)
    assert after.doubts == before["doubts"] and after.files.keys() == before["files"].keys()
    changed = {name for name in after.files if after.files[name] != before["files"][name]}
    assert changed == {"labels.seg.dcm", "patellar.vtk", "report.html", "overview.png"}
    seg = highdicom.seg.segread(folder / "labels.seg.dcm").get_volume(combine_segments=True)
    assert np.unique(seg.array).tolist() == [0, 1, 2]


def test_without_the_scan_what_needs_it_is_removed_until_a_run_has_it(case, made, pipeline, tmp_path, caplog):
    folder = case("doubted")
    edit(folder, [0, 1, 2, 0])
    with contextlib.chdir(tmp_path):
        zoo_core.measure(folder)
    for name in ("labels.seg.dcm", "overview.png"):
        assert not (folder / name).exists() and f"{name} was out of date, and has been removed" in caplog.text
    (result,) = zoo_core.run(pipeline, "series", folder.parent, exports=["seg"])
    assert result.corrected_sha256 and not result.notes
    assert (folder / "labels.seg.dcm").exists() and (folder / "overview.png").exists()


@pytest.mark.parametrize("table", [[0, 1, 3, 2], [0, 1, 1, 1], [0, 2, 1, 3], [0, 1, 1, 3]])
def test_renumbered_labels_are_refused_and_leave_no_mesh(case, table):
    edit(folder := case("doubted"), table)
    result = zoo_core.measure(folder)
    assert result.status == "rejected" and "renumbered" in result.reason and not list(folder.glob("*.vtk"))


@pytest.mark.parametrize("values", [OAI_UQ, CARTILAGE], ids=["bones", "no bones"])
@pytest.mark.parametrize(
    "meant", [("femoral", "patellar", "tibial"), ("tibial", "femoral", "patellar"), ("femoral",) * 3]
)
def test_a_label_map_with_renumbered_plates_is_refused(values, meant):
    labels, scheme = knee(spacing=(1.4, 1.0, 0.8))[1], "oai-uq" if values is OAI_UQ else "knee"
    wrong = values | {name: values[other] for name, other in zip(CARTILAGE, meant, strict=True)}
    assert zoo_core.measure(renumbered(labels, **values), scheme).status == "ok"
    assert "renumbered" in zoo_core.measure(renumbered(labels, **wrong), scheme).reason


def test_a_correction_that_itk_has_placed_by_the_qform_is_read_in_its_place(pipeline, phantom, tmp_path):
    image = phantom[0].to_nibabel()
    image.set_qform(image.affine + np.outer((0, 7.3, 7.3, 0), (0, 0, 0, 1)), "scanner")
    image.set_sform(phantom[0].affine, "aligned")
    nibabel.save(image, tmp_path / "a.nii")
    (before,) = zoo_core.run(pipeline, tmp_path / "a.nii", tmp_path, reports="none")
    path = tmp_path / before.case / "labels.nii.gz"
    labels = SimpleITK.ReadImage(path)
    SimpleITK.WriteImage((labels * (labels != 3))[:, 20:-20, 20:-20], path)
    after = zoo_core.measure(path.parent).measurements
    assert after["tibial"] == before.measurements["tibial"] and after["patellar"]["volume_mm3"] == 0
