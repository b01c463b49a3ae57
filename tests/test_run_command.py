import csv
import json
import shutil

import nibabel
import numpy as np
import pytest

import zoo_core
from tests.helpers import SMALL_SPACING, reordered, scores, turned, write_dicom
from zoo_core import Volume
from zoo_core.output import folder as case_folder

FILES = {"labels.nii.gz", "bones.nii.gz", "result.json", "report.html", "overview.png"}


def cohort(output):
    with (output / "cohort.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def names(folder):
    return {path.name for path in folder.iterdir()}


@pytest.fixture(scope="module")
def first_run(pipeline, phantom_file, tmp_path_factory):
    output = tmp_path_factory.mktemp("results")
    (result,) = zoo_core.run(pipeline, phantom_file, output)
    return output / result.case


@pytest.fixture
def earlier(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / first_run.name)


def test_a_dicom_series_from_end_to_end(zoo, phantom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    volume = reordered(Volume(phantom[0].voxels * 1000, turned(phantom[0].affine, (3, 5, -8))), "PIR")
    write_dicom(tmp_path / "=<b>knee", volume, Laterality="R", EchoTime=4.7)
    status, out, err = zoo("run", "=<b>knee")
    (row,) = cohort(tmp_path / "zoo-results")
    folder = tmp_path / "zoo-results" / row["case"]
    assert (status, err, names(folder)) == (0, "", FILES)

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

    result = json.loads((folder / "result.json").read_text())
    tibial = result["measurements"]["tibial"]["volume_mm3"]
    assert tibial == pytest.approx((voxels == 2).sum() * np.prod(SMALL_SPACING), rel=1e-3)
    assert (result["status"], result["side"], len(result["provenance"]["weights_sha256"])) == (
        "ok",
        "right",
        4,
    )
    assert (row["input"], row["tibial_volume_mm3"], row["echo_time_ms"]) == ("'=<b>knee", str(tibial), "4.7")
    assert str(tibial) in out and str(tibial) in (folder / "report.html").read_text()
    for text in (
        out,
        json.dumps(result),
        str(row),
        (folder / "report.html").read_text().partition("<img")[0],
    ):
        assert "secret" not in text.lower()


def test_the_phantom_says_what_it_is_and_enters_no_table(zoo, tmp_path):
    status, out, _ = zoo(
        "run", "--output", tmp_path, "--set", f"example.options.spacing_mm={list(SMALL_SPACING)}"
    )
    assert (status, names(tmp_path), names(tmp_path / "phantom")) == (0, {"phantom"}, FILES)
    femoral = json.loads((tmp_path / "phantom" / "result.json").read_text())["dice_against_truth"]["femoral"]
    assert femoral > 0.75 and f"femoral {femoral:.3f}" in out and "synthetic phantom" in out
    zoo("run", tmp_path / "phantom" / "report.html", "--output", tmp_path)
    assert [row["status"] for row in cohort(tmp_path)] == ["failed"]


def test_unreadable_input_gives_one_line_and_stops_no_other_case(zoo, phantom_file, tmp_path):
    broken, output = tmp_path / "knee.nii.gz", tmp_path / "out"
    broken.write_bytes(phantom_file.read_bytes()[:5000])
    status, out, err = zoo("run", broken, "--output", output)
    assert (status, out, err.count("\n")) == (1, "", 1) and "knee.nii.gz: not a readable NIfTI file" in err
    assert sorted(path.name for path in output.rglob("*") if path.is_file()) == ["cohort.csv", "result.json"]

    assert zoo("run", broken, phantom_file, "--output", output)[0] == 1
    assert sorted(row["status"] for row in cohort(output)) == ["failed", "ok"]


def test_a_rerun_keeps_the_users_files(pipeline, phantom_file, earlier):
    (earlier / "notes.txt").write_text("mine")
    (earlier / "report.html").unlink()
    assert zoo_core.run(pipeline, phantom_file, earlier.parent)[0].status == "ok"
    assert names(earlier) == FILES | {"notes.txt"}


def test_a_rerun_never_replaces_corrected_labels(pipeline, phantom_file, earlier):
    (earlier / "labels.nii.gz").write_bytes(b"corrected")
    assert "was edited" in zoo_core.run(pipeline, phantom_file, earlier.parent)[0].reason
    assert (earlier / "labels.nii.gz").read_bytes() == b"corrected"


def test_a_full_disk_leaves_the_earlier_result_whole(pipeline, phantom_file, earlier, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(case_folder, "report_page", full)
    before = {path: path.read_bytes() for path in earlier.iterdir()}
    assert "No space left" in zoo_core.run(pipeline, phantom_file, earlier.parent)[0].reason
    assert {path: path.read_bytes() for path in earlier.iterdir()} == before
    assert names(earlier.parent) == {earlier.name, "cohort.csv"}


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
