"""The bundled pipeline on the phantom, from a DICOM series to every output."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess

import highdicom
import nibabel
import numpy as np
import pytest
from scipy import ndimage
from vtkmodules import vtkFiltersCore, vtkIOLegacy
from vtkmodules.util.numpy_support import vtk_to_numpy

import zoo_core
from tests.helpers import SMALL_SPACING, reordered, scores, turned, write_dicom, write_enhanced
from tests.small_cases import cohort, small_pipeline, small_scan
from zoo_core import Volume
from zoo_core.cli import main
from zoo_core.imaging.conversion import LPS_TO_RAS
from zoo_core.imaging.geometry import Box
from zoo_core.imaging.nifti import read_nifti, write_nifti

FILES = {"labels.nii.gz", "bones.nii.gz", "shares.nii.gz", "result.json", "report.html", "overview.png"}
NAME = "=<b>knee"


def names(folder):
    return {path.name for path in folder.iterdir()}


def record(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def first_run(phantom, tmp_path_factory):
    """The case's folder, the volume, and what was printed."""
    home = tmp_path_factory.mktemp("home")
    volume = reordered(Volume(phantom[0].voxels * 1000, turned(phantom[0].affine, (3, 5, -8))), "PIR")
    write_dicom(home / NAME, volume, Laterality="R", EchoTime=4.7)
    with contextlib.chdir(home), contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["run", NAME, *(f"--export={kind}" for kind in ("meshes", "seg", "probabilities"))]) == 0
    return next(home.glob("zoo-results/*/")), volume, out.getvalue()


@pytest.fixture
def earlier(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(first_run[0].parents[1])
    return shutil.copytree(first_run[0].parent, tmp_path / "out") / first_run[0].name


def test_the_labels_lie_on_the_inputs_grid(first_run, phantom):
    folder, volume, _ = first_run
    for name in ("bones", "labels"):
        image = nibabel.load(folder / f"{name}.nii.gz")
        voxels = np.asanyarray(image.dataobj)
        assert (voxels.shape, voxels.dtype, np.unique(voxels).tolist()) == (
            volume.voxels.shape,
            np.uint8,
            [0, 1, 2, 3],
        )
        assert all(
            np.allclose(form, volume.affine, atol=1e-3) for form in (image.get_sform(), image.get_qform())
        )
        assert b"scheme knee" in image.header["descrip"].item()
    assert min(scores(Volume(voxels, image.affine).canonical().voxels, phantom[1])) > 0.75


def test_every_output_has_the_same_figures_and_no_patient(first_run, zoo):
    folder, _, out = first_run
    result, (row,), page = record(folder), cohort(folder.parent), (folder / "report.html").read_text()
    tibial, voxels = (
        result["measurements"]["tibial"]["volume_mm3"],
        read_nifti(folder / "labels.nii.gz").voxels,
    )
    assert tibial == pytest.approx((voxels == 2).sum() * np.prod(SMALL_SPACING), rel=1e-3)
    assert (result["status"], result["side"], result["stated_side"]) == ("ok", "right", "right")
    assert (row["input"], row["tibial_volume_mm3"]) == (f"'{NAME}", str(tibial))
    assert (row["plane"], row["spacing_mm"], row["echo_time_ms"]) == ("sagittal", "0.73x0.73x1.4", "4.7")
    assert str(tibial) in out and str(tibial) in page
    assert json.loads(zoo("measure", folder, "--json")[1])["measurements"] == result["measurements"]
    for path in (path for path in folder.parent.rglob("*") if path.is_file()):
        assert (b"Secret^Name" in path.read_bytes() or b"secret-id" in path.read_bytes()) == (
            path.suffix == ".dcm"
        )
    assert NAME not in (folder.parent / "cohort.html").read_text()


@pytest.mark.parametrize(("label", "name"), list(enumerate(["femoral", "tibial", "patellar"], start=1)))
def test_meshes_and_probabilities_lie_where_the_labels_are(first_run, label, name):
    folder = first_run[0]
    labels, figures = read_nifti(folder / "labels.nii.gz"), record(folder)["measurements"][name]
    reader, mass = vtkIOLegacy.vtkPolyDataReader(), vtkFiltersCore.vtkMassProperties()
    reader.SetFileName(str(folder / f"{name}.vtk")), reader.Update()
    mesh = reader.GetOutput()
    mass.SetInputData(mesh)
    assert "SPACE=LPS" in reader.GetHeader() and mass.GetVolume() == pytest.approx(
        figures["volume_mm3"], rel=0.1
    )
    thickness = vtk_to_numpy(mesh.GetPointData().GetArray("thickness_mm"))
    assert thickness[thickness > 0].mean() == pytest.approx(figures["mean_thickness_mm"], abs=0.1)
    middle = vtk_to_numpy(mesh.GetPoints().GetData()).reshape(2, -1, 3).mean(axis=0) @ LPS_TO_RAS[:3, :3]
    at = labels.grid.to_index(middle[thickness[: len(middle)] > 1]).T
    assert ndimage.map_coordinates(1.0 * (labels.voxels == label), at, order=0).mean() > 0.97

    probability = read_nifti(folder / f"{name}-probability.nii.gz")
    assert np.allclose(probability.affine, labels.affine)
    assert scores(probability.voxels > 0.5, {name: labels.voxels == label})[0] > 0.98


def assert_seg_lies_on_the_labels(folder):
    seg, labels = highdicom.seg.segread(folder / "labels.seg.dcm"), read_nifti(folder / "labels.nii.gz")
    read = seg.get_volume(combine_segments=True)
    points = np.argwhere(read.array)
    at = labels.grid.to_index(read.map_indices_to_reference(points) @ LPS_TO_RAS[:3, :3])
    assert abs(at - at.round()).max() < 0.01 and len(points) == np.count_nonzero(labels.voxels) > 0
    assert np.array_equal(labels.voxels[tuple(at.round().astype(int).T)], read.array[tuple(points.T)])
    return seg


def test_dicom_seg_lies_where_the_labels_are(first_run):
    tibial = assert_seg_lies_on_the_labels(first_run[0]).get_segment_description(2)
    assert (tibial.segmented_property_type.meaning, tibial.anatomic_regions[0].meaning) == (
        "Cartilage",
        "Tibia",
    )


@pytest.mark.parametrize("echoes", [1, 2])
def test_dicom_seg_of_an_enhanced_file(tmp_path, echoes):
    write_enhanced(tmp_path / "a.dcm", {10 * (echoes - n): small_scan(n) for n in range(echoes)})
    pipeline = zoo_core.load_pipeline(small_pipeline(tmp_path / "small"))
    (result,) = zoo_core.run(pipeline, tmp_path / "a.dcm", tmp_path / "out", exports=["seg"])
    assert result.reason is None
    assert_seg_lies_on_the_labels(tmp_path / "out" / result.case)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_draws_the_report(first_run, tmp_path):
    count = """<script>
      const pixels = c => c.getContext("2d").getImageData(0, 0, 560, 560).data
      const painted = c => pixels(c).filter((v, n) => n % 4 > 2 && v)
      const counts = () => [...document.querySelectorAll("canvas")].map(c => painted(c).length)
      setTimeout(() => { document.title = "painted " + counts() }, 3000)
    </script>"""
    (tmp_path / "page.html").write_text((first_run[0] / "report.html").read_text("utf-8") + count, "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --virtual-time-budget=8000 --dump-dom"
    command = [
        "chromium",
        *flags.split(),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path}/p",
    ]
    page = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    painted = re.search("<title>painted (.*)</title>", page)[1].split(",")
    assert len(painted) == 3 + 3 + 1 and min(map(int, painted)) > 20_000


def test_a_correction_is_measured_and_no_rerun_overwrites_it(zoo, earlier):
    labels, before = read_nifti(earlier / "labels.nii.gz"), record(earlier)
    kept = labels.voxels * (labels.voxels != 3)
    box = Box.around(kept)  # as 3D Slicer exports it: cropped, as int16, and without our description
    write_nifti(
        earlier / "labels.nii.gz", Volume(kept[box.slices].astype(np.int16), labels.grid.crop(box).affine)
    )
    corrected = (earlier / "labels.nii.gz").read_bytes()
    figures = json.loads(zoo("measure", earlier, "--json")[1])["measurements"]
    assert (
        figures["femoral"] == before["measurements"]["femoral"]
        and figures["patellar"]["denuded_percent"] == 100
    )
    assert "then edited" in (page := (earlier / "report.html").read_text()) and "image/jpeg" in page

    assert zoo("run", NAME, "--output", earlier.parent, "--set", "placement.threshold=0.3")[0] == 0
    (row,) = cohort(earlier.parent)
    assert (row["corrected"], row["patellar_volume_mm3"]) == ("yes", "0.0")
    assert (earlier / "labels.nii.gz").read_bytes() == corrected


def test_labels_that_were_edited_and_cannot_be_read_are_kept_too(pipeline, earlier):
    (earlier / "labels.nii.gz").write_bytes(b"corrected")
    assert "was edited" in zoo_core.run(pipeline, NAME, earlier.parent)[0].reason
    assert (earlier / "labels.nii.gz").read_bytes() == b"corrected"


def test_a_rerun_keeps_the_users_files(pipeline, earlier):
    (earlier / "notes.txt").write_text("mine")
    (earlier / "report.html").unlink()
    assert zoo_core.run(pipeline, NAME, earlier.parent)[0].status == "ok"
    assert names(earlier) == FILES | {"notes.txt"}


def test_change_from_the_output_of_a_manifest(zoo, earlier, tmp_path):
    for visit, case in (("V01", shutil.copytree(earlier, earlier.with_name("later"))), ("V00", earlier)):
        (case / "result.json").write_text(
            json.dumps(record(case) | {"columns": {"Patient ID": "7", "Visit": visit}})
        )
    status, out, _ = zoo("change", earlier.parent)
    assert status == 0 and out.splitlines()[1].startswith("7,right,V00,V01,femoral,")


def test_the_phantom_says_what_it_is_and_enters_no_table(zoo, tmp_path):
    status, out, _ = zoo(
        "run", "--output", tmp_path, "--set", f"example.options.spacing_mm={list(SMALL_SPACING)}"
    )
    assert (status, names(tmp_path), names(tmp_path / "phantom")) == (0, {"phantom"}, FILES)
    femoral = record(tmp_path / "phantom")["dice_against_truth"]["femoral"]
    assert femoral > 0.75 and f"femoral {femoral:.3f}" in out and "synthetic phantom" in out
    zoo("run", tmp_path / "phantom" / "report.html", "--output", tmp_path)
    assert [row["status"] for row in cohort(tmp_path)] == ["failed"]


def test_unreadable_input_gives_one_line(zoo, phantom_file, tmp_path):
    (tmp_path / "knee.nii.gz").write_bytes(phantom_file.read_bytes()[:5000])
    status, out, err = zoo("run", tmp_path / "knee.nii.gz", "--output", tmp_path / "out")
    assert (status, out, err.count("\n")) == (1, "", 1) and "knee.nii.gz: the NIfTI file is truncated" in err


def test_a_rejected_case_exits_with_1_and_has_no_figures_in_the_table(zoo, phantom, tmp_path):
    write_nifti(tmp_path / "a.nii", Volume(phantom[0].voxels[:, :, ::-1], phantom[0].affine))
    assert zoo("run", tmp_path / "a.nii", "--output", tmp_path / "out")[0] == 1
    (row,) = cohort(tmp_path / "out")
    assert row["status"] == "rejected" and row["reason"] and row["spacing_mm"]
    assert {value for key, value in row.items() if re.search("(volume|thickness|area|denuded)_", key)} == {""}
    assert zoo("measure", tmp_path / "out" / row["case"])[0] == 1


def test_someone_elses_table_is_not_replaced(zoo, phantom_file, tmp_path):
    (tmp_path / "cohort.csv").write_text("subject,age\n")
    assert zoo("run", phantom_file, "--output", tmp_path)[0] == 2
    assert (tmp_path / "cohort.csv").read_text() == "subject,age\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pipeline", "knee"], "no pipeline is named 'knee'; choose from: collab-knee"),
        (["--pipeline", "collab-knee-paper"], "zoo train --pipeline collab-knee-paper"),
        (["--set", "backbone=denseaspp"], "does not fit"),
        (["missing.nii"], "missing.nii: no such file"),
    ],
)
def test_wrong_usage(zoo, tmp_path, arguments, message):
    status, out, err = zoo("run", *arguments, "--output", tmp_path / "out")
    assert (status, out, err.count("\n"), names(tmp_path)) == (2, "", 1, set())
    assert message in err
