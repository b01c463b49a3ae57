"""A case and its correction outlive a move, a copy, a new name and a new date of their input."""

import os
import shutil
from pathlib import Path

import pytest

import zoo_core
from tests.helpers import write_dicom
from tests.imaging.test_reading import written_by_itk
from tests.knees import save
from tests.small_cases import cohort, correct, small_scan
from zoo_core.interfaces import Findings
from zoo_core.registry.analyses import Analyses


@pytest.fixture(autouse=True)
def measurable(monkeypatch):
    """The small pipeline has no analysis, and a correction needs one."""
    monkeypatch.setattr(Analyses, "measure", lambda *_: Findings({}))


@pytest.fixture
def study(run, tmp_path):
    """Two copies of one scan, of which the second is corrected, a DICOM series, and a damaged file."""
    folder = tmp_path / "study"
    save(folder / "a" / "scan.nii", small_scan()), save(folder / "b" / "scan.nii", small_scan())
    write_dicom(folder / "c", small_scan(1))
    (folder / "d.nii").write_bytes(b"damaged")
    correct(tmp_path / "out" / run(folder)[1].case)
    run(folder)
    return folder


def summary(output, root):
    rows = cohort(output)
    return sorted(
        (Path(row["input"]).relative_to(root).parts[0], row["status"], row["corrected"]) for row in rows
    )


EXPECTED = [("a", "ok", "no"), ("b", "ok", "yes"), ("c", "ok", "no"), ("d.nii", "failed", "no")]


def copied(source, target):
    return shutil.copytree(source, target, copy_function=shutil.copyfile)


def touched(source, _):
    for path in source.rglob("*"):
        os.utime(path, (1, 1))
    (source / "c" / "notes.txt").write_text("new")
    return source


@pytest.mark.parametrize("change", [shutil.move, copied, touched])
def test_the_same_cases_are_found_again(run, study, tmp_path, change):
    cases = [row["case"] for row in cohort(tmp_path / "out")]
    root = change(study, tmp_path / "elsewhere")
    for _ in range(2):
        assert [result.reused for result in run(root)] == [True, True, True, False]
        assert summary(tmp_path / "out", root) == EXPECTED
        assert [row["case"] for row in cohort(tmp_path / "out")] == cases


def test_a_study_is_copied_with_its_results(weights, study, tmp_path, monkeypatch):
    home = tmp_path / "home"
    copied(study, home / "scans"), copied(tmp_path / "out", home / "results")
    monkeypatch.chdir(home)
    zoo_core.run(zoo_core.load_pipeline(weights), "scans", "results")
    assert summary(home / "results", "scans") == EXPECTED


def test_a_third_copy_is_a_third_case_and_takes_no_correction(run, study, tmp_path):
    copied(study / "b", study / "0")
    run(study)
    assert summary(tmp_path / "out", study) == [("0", "ok", "no"), *EXPECTED]


def test_another_study_with_the_same_names_takes_over_nothing(run, study, tmp_path):
    other = copied(study, tmp_path / "other")
    for path in other.glob("*/scan.nii"):
        shutil.copystat(study / path.relative_to(other), save(path, small_scan(7)))
    results = run(other / "a", other / "b")
    assert not any(result.reused or result.corrected_sha256 for result in results)
    assert len(cohort(tmp_path / "out")) == 6


def test_a_new_scan_in_the_old_place_of_a_moved_one_is_a_new_case(run, study, tmp_path):
    run(shutil.move(study, tmp_path / "moved"))
    (new,) = run(save(study / "b" / "scan.nii", small_scan(7)))
    assert new.status == "ok" and [row["corrected"] for row in cohort(tmp_path / "out")].count("yes") == 1
    assert len(cohort(tmp_path / "out")) == 5


def test_a_renamed_input_keeps_its_correction_and_loses_its_old_name(run, tmp_path):
    (before,) = run(scan := save(tmp_path / "DOE.nii", small_scan()))
    corrected = correct(tmp_path / "out" / before.case)
    (after,) = run(scan.rename(tmp_path / "sub-01.nii"))
    assert (tmp_path / "out" / after.case / "labels.nii.gz").read_bytes() == corrected
    assert after.case.startswith("sub-01-") and len(cohort(tmp_path / "out")) == 1
    for path in (tmp_path / "out").rglob("*.[hjc][tsv][mov]*"):
        assert "DOE-" not in str(path) + path.read_text() and "DOE.nii" not in path.read_text()


def test_a_changed_input_is_not_taken_for_the_corrected_one(run, study, tmp_path):
    save(study / "b" / "scan.nii", small_scan(7))
    assert "was edited and would be lost" in run(study)[1].reason


def test_a_correction_is_noticed_whatever_the_times_of_its_files(run, tmp_path):
    (result,) = run(scan := save(tmp_path / "a.nii", small_scan()))
    correct(folder := tmp_path / "out" / result.case)
    os.utime(folder / "labels.nii.gz", (1, 1)), os.utime(folder / "result.json", (2**32, 2**32))
    assert run(scan)[0].corrected_sha256


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_change_to_the_data_file_that_a_header_names_is_noticed(run, tmp_path, suffix):
    header, data = written_by_itk(tmp_path / f"a{suffix}", small_scan()), tmp_path / "voxels.bin"
    header.write_text(header.read_text().replace("a.raw", data.name))
    (tmp_path / "a.raw").rename(data)
    assert [run(header)[0].reused for _ in range(2)] == [False, True]
    data.write_bytes(data.read_bytes()[::-1]), os.utime(data, (1, 1))
    assert not run(header)[0].reused
