import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import zoo_core
from tests.helpers import write_dicom
from tests.knees import save
from tests.small_cases import cohort, small_cohort, small_pipeline, small_scan
from zoo_core.cohorts import job, running
from zoo_core.imaging.nifti import read_nifti
from zoo_core.results import folder as case_folder

ZOO = (sys.executable, "-m", "zoo_core")


def finished(output):
    return len(list(output.glob("[!.]*/result.json")))


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "it ended too soon"
        time.sleep(0.005)


def test_namesakes_never_share_a_result_in_one_run_or_in_two(run, tmp_path, monkeypatch):
    for number, name in enumerate("abc"):
        save(tmp_path / "in" / name / "scan.nii.gz", small_scan(number))
    (tmp_path / "in" / "a" / "loop").symlink_to(tmp_path / "in")
    for name in "ab":
        monkeypatch.chdir(tmp_path / "in" / name)
        assert not run("scan.nii.gz")[0].reused
    assert [result.reused for result in run(tmp_path / "in", "scan.nii.gz")] == [True, True, False]
    assert (
        len(
            {
                (tmp_path / "out" / row["case"] / "labels.nii.gz").read_bytes()
                for row in cohort(tmp_path / "out")
            }
        )
        == 3
    )


def test_a_rerun_does_only_what_is_missing_or_was_made_otherwise(run, tmp_path, monkeypatch):
    paths = [save(tmp_path / "in" / f"{number}.nii", small_scan(number)) for number in range(3)]

    def redone(**how):
        return [Path(result.input).stem for result in run(tmp_path / "in", **how) if not result.reused]

    assert redone() == ["0", "1", "2"] and redone() == []
    save(paths[1], small_scan(9))
    next((tmp_path / "out").glob("2-*/labels.nii.gz")).unlink()
    assert redone() == ["1", "2"]
    for how in (
        {"overrides": {"placement.threshold": 0.3}},
        {"pipeline": small_pipeline(tmp_path / "other", seed=1)},
        {"exports": ["probabilities"]},
    ):
        assert len(redone(**how)) == 3 and redone(**how) == []
    assert redone() == []
    monkeypatch.setattr("zoo_core.cohorts.job.VERSION", "9.9")
    assert len(redone()) == 3


def test_an_input_that_fails_later_leaves_the_table_but_loses_nothing(run, tmp_path):
    scan = save(tmp_path / "a.nii", small_scan())
    (tmp_path / "list.csv").write_text("image\na.nii\n")
    run(tmp_path / "list.csv")
    scan.rename(tmp_path / "away")
    run(tmp_path / "list.csv")
    assert [(row["status"], row["reason"]) for row in cohort(tmp_path / "out")] == [
        ("failed", "no such file or folder")
    ]
    (tmp_path / "away").rename(scan)
    assert run(tmp_path / "list.csv")[0].reused and cohort(tmp_path / "out")[0]["status"] == "ok"


def test_a_manifest_from_a_spreadsheet_carries_its_columns_through(run, tmp_path):
    save(tmp_path / "genou é" / "a.nii", small_scan()), save(tmp_path / "b.nii", small_scan(1))
    text = "\ufeffKnee study;;;\r\n\r\nID;IMAGE;Side;Note\r\n"
    text += "007;genou é\\a.nii;L;=1+1\r\n;;;\r\n0100;b.nii;R;-0.5\r\n"
    (tmp_path / "list.CSV").write_text(text, encoding="utf-8")
    run(tmp_path / "list.CSV")
    rows = [(row["ID"], row["manifest_Side"], row["Note"], row["status"]) for row in cohort(tmp_path / "out")]
    assert rows == [("007", "L", "'=1+1", "ok"), ("0100", "R", "-0.5", "ok")]
    (tmp_path / "list.CSV").write_text(text.replace("007", "008"), encoding="utf-8")
    assert all(result.reused for result in run(tmp_path / "list.CSV"))
    assert cohort(tmp_path / "out")[0]["ID"] == "008"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,age\na.nii,1\na.nii,2", "listed twice"),
        ("image,age\n,3", "line 2 names no image"),
        ("a.nii", "needs a header"),
    ],
)
def test_an_unclear_manifest_is_refused(run, tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(zoo_core.UsageError, match=cause):
        run(tmp_path / "list.csv")


def test_each_usable_series_of_a_study_is_a_case(run, tmp_path):
    study = tmp_path / "study"
    write_dicom(study / "all", small_scan(), "a", SeriesNumber=3)
    write_dicom(
        study / "scout", small_scan(), SeriesInstanceUID="1.1", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    assert [result.status for result in run(study)] == ["ok"]
    write_dicom(study / "all", small_scan(1), "b", SeriesNumber=4, SeriesInstanceUID="1.4")
    write_dicom(study / "all", small_scan(2), "c", SeriesNumber=5, SeriesInstanceUID="1.5")[4].unlink()
    results = run(study)
    assert [(r.case.rpartition("-")[2], r.status) for r in results] == [
        ("series3", "ok"),
        ("series4", "ok"),
        ("series5", "failed"),
    ]
    assert [row["status"] for row in cohort(tmp_path / "out")] == ["failed", "ok", "ok", "failed"]
    assert [result.reused for result in run(study)] == [True, True, False]


def test_the_result_says_which_echo_it_used(run, tmp_path):
    for number, time_ms in enumerate((30, 10)):
        write_dicom(tmp_path / "in", small_scan(number), str(time_ms), EchoTime=time_ms)
    for echo, time_ms in ((None, 10), (2, 30)):
        (result,) = run(tmp_path / "in", echo=echo)
        assert (
            result.notes[-1] == f"Echo {echo or 1} of 2 was used."
            and result.acquisition["echo_time_ms"] == time_ms
        )


def test_a_large_cohort_has_pages_for_doubtful_cases_alone_and_lists_those_first(run, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "LARGE_COHORT", 3)
    small_cohort(tmp_path / "in", 4, bad_every=3)
    doubts = iter([(), ("<look>",)])
    with monkeypatch.context() as patch:
        patch.setattr(zoo_core.Pipeline, "analyse", lambda *_: job.Findings({}, doubts=next(doubts)))
        run(tmp_path / "in")
    assert [path.parent.name[:3] for path in tmp_path.glob("out/*/report.html")] == ["002"]
    page = (tmp_path / "out" / "cohort.html").read_text()
    assert (
        sorted(range(4), key=lambda number: page.index(f">{number:03}-")) == [0, 3, 2, 1]
        and "&lt;look&gt;" in page
    )
    assert [result.reused for result in run(tmp_path / "in", reports="all")] == [False, False, True, False]


def test_reading_and_writing_overlap_with_the_networks(run, tmp_path, monkeypatch):
    """While the second scan is segmented, the third must be read and the first written."""
    for number in range(3):
        save(tmp_path / "in" / f"{number}.nii", small_scan(number))
    meeting = threading.Barrier(3, timeout=30)

    def meets_on_call(number, owner, name):
        plain, calls = getattr(owner, name), iter(range(1, 99))
        monkeypatch.setattr(owner, name, lambda *a: (next(calls) == number and meeting.wait(), plain(*a))[1])

    (
        meets_on_call(3, job, "scans_in"),
        meets_on_call(2, zoo_core.Pipeline, "segment"),
        meets_on_call(1, job, "write_case"),
    )
    assert [result.reason for result in run(tmp_path / "in")] == [None] * 3


def test_a_full_disk_stops_the_run_in_one_line_and_leaves_earlier_results_whole(
    zoo, weights, run, tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    scan = save(tmp_path / "a.nii", small_scan())
    run(scan)
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    monkeypatch.setattr(case_folder, "write_pages", full)
    status, _, err = zoo(
        "run", save(scan, small_scan(1)), "--pipeline", weights, "--output", tmp_path / "out"
    )
    assert (status, err.count("\n")) == (1, 1) and "cannot be written: No space left on device" in err
    assert {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="even root cannot write to Linux's /proc")
def test_a_read_only_folder_is_refused_in_one_line(zoo, weights, tmp_path):
    status, _, err = zoo(
        "run", save(tmp_path / "a.nii", small_scan()), "--pipeline", weights, "--output", "/proc/self"
    )
    assert (status, err.count("\n")) == (1, 1) and "the output folder /proc/self cannot be written" in err


def test_a_kill_between_the_two_renames_of_a_folder_loses_nothing(run, tmp_path):
    (result,) = run(save(tmp_path / "a.nii", small_scan()))
    folder = tmp_path / "out" / result.case
    (folder / "notes.txt").write_text("mine")
    code = f"""
import os, pathlib
from zoo_core.base.files import atomic
os.replace = lambda *paths, plain=os.replace: (plain(*paths), os._exit(9))
with atomic(pathlib.Path({str(folder)!r})) as new: new.mkdir()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9 and not folder.exists()
    assert run(tmp_path / "a.nii")[0].reused and (folder / "notes.txt").read_text() == "mine"


def test_200_cases_with_a_tenth_bad_killed_twice_are_each_in_the_table_once(zoo, weights, tmp_path):
    bad, output = small_cohort(tmp_path / "in", 200), tmp_path / "out"
    command = ["run", tmp_path / "in", "--pipeline", weights, "--output", output]
    for enough in (40, 110):
        with subprocess.Popen(
            [*ZOO, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            wait_for(lambda enough=enough: finished(output) >= enough, process)
            process.kill()
    done = sum(json.loads(path.read_text())["status"] == "ok" for path in output.glob("[!.]*/result.json"))
    status, out, _ = zoo(*command)
    assert status == 1 and f"200 cases: 20 failed, 180 ok; {done} were done before" in out and 90 < done < 180
    rows = cohort(output)
    assert sorted(Path(row["input"]).name for row in rows) == sorted(
        path.name for path in (tmp_path / "in").iterdir()
    )
    assert {Path(row["input"]).name for row in rows if "truncated" in row["reason"]} == bad
    assert not list(output.glob(".*"))


def test_the_bookkeeping_of_a_rerun_grows_no_faster_than_the_cohort(weights, tmp_path):
    pipeline = zoo_core.load_pipeline(weights)

    def calls_in_a_rerun(count):
        inputs, output, calls = tmp_path / f"in{count}", tmp_path / f"out{count}", []
        for number in range(count):
            save(inputs / f"{number}.nii", small_scan())
        zoo_core.run(pipeline, inputs, output, reports="none")
        for install in (threading.setprofile, sys.setprofile):
            install(lambda *_: calls.append(None))
        try:
            assert all(result.reused for result in zoo_core.run(pipeline, inputs, output, reports="none"))
        finally:
            threading.setprofile(None), sys.setprofile(None)
        return len(calls)

    few, some, many = map(calls_in_a_rerun, (10, 20, 60))
    assert many - some < 4.1 * (some - few)


@mock.patch.dict(os.environ)  # Dask sets OMP_NUM_THREADS, which later tests' processes would inherit
def test_a_dask_worker_killed_midway_changes_no_result(zoo, weights, run, tmp_path):
    import distributed

    small_cohort(tmp_path / "in", 40)
    run(tmp_path / "in")
    shutil.move(tmp_path / "out", tmp_path / "local")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        workers, ran_on = client.run(os.getpid), []

        def kill_one_midway(result):
            ran_on.append(result.case)
            if len(ran_on) == 8:
                assert finished(tmp_path / "out") < 40
                os.kill(next(iter(workers.values())), 9)

        run(tmp_path / "in", scheduler=cluster.scheduler_address, on_result=kill_one_midway)
        assert len(set(ran_on)) == len(ran_on) == 40 and set(client.run(os.getpid).values()) != set(
            workers.values()
        )
    assert cohort(tmp_path / "out") == cohort(tmp_path / "local")
    for path in tmp_path.glob("local/*/labels.nii.gz"):
        there = read_nifti(tmp_path / "out" / path.parent.name / path.name).voxels
        assert there.any() and np.array_equal(read_nifti(path).voxels, there)
