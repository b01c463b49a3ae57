"""`zoo change` leaves nobody out without a word, and compares only what can be compared."""

import csv

import numpy as np
import pytest

import zoo_core
from tests.helpers import mirrored
from tests.knees import OAI_UQ, knee, renumbered, save
from zoo_core import Volume

SPACING = (1.4, 1.0, 0.8)


@pytest.fixture
def table(tmp_path):
    labels = renumbered(knee(spacing=SPACING)[1], **OAI_UQ)
    maps = {
        "a": labels,
        "left": mirrored(labels),
        "finer": renumbered(knee(spacing=(1.0, 1.0, 0.8))[1], **OAI_UQ),
        "larger": Volume(labels.voxels, np.diag([1.1, 1.08, 1, 1]) @ labels.affine),
    }

    def write(*rows):
        for name in {row.split(",")[0] for row in rows}:
            save(tmp_path / name / "labels.nii", maps[name])
        lines = (row.replace(",", "/labels.nii,", 1) for row in rows)
        (tmp_path / "visits.csv").write_text("\n".join(["file,subject,visit,group,Side", *lines]))
        return tmp_path / "visits.csv"

    return write


def test_everyone_without_a_row_is_named(zoo, table):
    visits = table("a,007,0", "a,7,12", "a,8,0", "left,8,12", "a,9,0", "larger,9,12", "a,10,0", "a,10,12")
    status, out, err = zoo("change", visits, "--scheme", "oai-uq")
    assert status == 1 and {row["subject"] for row in csv.DictReader(out.splitlines())} == {"10"}
    for message in (
        "subject 007 has only the visit 0",
        "'007' and '7' differ only by leading zeros",
        "subject 8, visit 12 (labels.nii) has no change: no other usable visit shows the left side",
        "another person's knee",
    ):
        assert message in err


def test_rows_keep_the_tables_columns_and_doubt_other_voxels(table):
    visits = table("a,1,0,control,R", "finer,1,12", "a,1,24,,r")
    rows = {row["visit"]: row for row in zoo_core.change(visits, "oai-uq")}
    assert [(row["group"], row["manifest_Side"]) for row in rows.values()] == [
        ("control", "R"),
        ("control", "r"),
    ]
    assert "different voxels, 1.4×1×0.8 and 1×1×0.8 mm" in rows["12"]["doubts"] and not rows["24"]["doubts"]


def test_the_table_replaces_only_an_earlier_one(zoo, table, tmp_path):
    command = ["change", table("a,1,0", "a,1,12"), "--scheme", "oai-uq", "--csv", tmp_path / "change.csv"]
    assert [zoo(*command)[0] for _ in range(2)] == [0, 0]
    mine = (tmp_path / "change.csv").read_text().replace("\n", ",note\n")
    (tmp_path / "change.csv").write_text(mine)
    assert zoo(*command)[0] == 2 and (tmp_path / "change.csv").read_text() == mine
