import csv
import json
import warnings

import numpy as np
import pytest
import surface_distance
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

import zoo_core
from tests import knees
from tests.helpers import reordered
from tests.knees import CARTILAGE, OAI_UQ, knee, renumbered, save
from zoo_core import Volume
from zoo_core.evaluation.metrics import Scores, score
from zoo_core.evaluation.summary import CaseScores, paired, summarise, table_1


def test_two_slabs_by_hand():
    one, other = np.zeros((2, 6, 1, 1), bool)
    one[:3], other[1:5] = True, True
    # Every voxel is on a surface. The distances are 2, 0, 0 one way and 0, 0, 2, 4 the other.
    assert vars(score(one, other, np.diag([2.0, 1, 1]))) == pytest.approx(
        {"dsc": 4 / 7, "voe_percent": 60, "asd_mm": 8 / 7, "hd95_mm": 3.7}
    )


def test_empty_masks():
    nothing, all_of_it = np.zeros((3, 3, 3), bool), np.ones((3, 3, 3), bool)
    assert score(nothing, nothing, np.eye(3)) == Scores()
    assert score(nothing, all_of_it, np.eye(3)) == score(all_of_it, nothing, np.eye(3)) == Scores(0, 100)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.tuples(*[st.floats(0.3, 3)] * 3))
def test_the_metrics_are_monais(seed, spacing):
    from monai import metrics

    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 14, 18, 16)), (0.6, 2, 2, 2))
    one, other = (field > np.quantile(field, 0.7) for field in noise)
    pair = [torch.from_numpy(mask)[None, None] for mask in (one, other)]
    with warnings.catch_warnings(action="ignore"):
        theirs = [
            metrics.compute_dice(*pair),
            100 - 100 * metrics.compute_iou(*pair),
            metrics.compute_average_surface_distance(*pair, True, symmetric=True, spacing=spacing),
            metrics.compute_hausdorff_distance(*pair, True, percentile=95, spacing=spacing),
        ]
    assert list(vars(score(one, other, np.diag(spacing))).values()) == pytest.approx(
        [float(value) for value in theirs], rel=1e-4
    )


def test_the_distances_are_within_half_a_voxel_of_deepminds_which_weigh_by_area():
    radius = np.linalg.norm(np.indices((60, 60, 60)).T - 29.5, axis=-1) * 0.5
    one, other = radius < 10, radius < 12.5
    theirs = surface_distance.compute_surface_distances(one, other, (0.5, 0.5, 0.5))
    ours = score(one, other, np.eye(3) / 2)
    assert ours.asd_mm == pytest.approx(
        np.mean(surface_distance.compute_average_surface_distance(theirs)), abs=0.25
    )
    assert ours.hd95_mm == pytest.approx(surface_distance.compute_robust_hausdorff(theirs, 95), abs=0.25)


def cases(*rows):
    return [CaseScores(str(n), person, {"a": Scores(dsc)}) for n, (person, dsc) in enumerate(rows)]


def test_differences_are_paired_by_person():
    ours = cases(("x", 0.9), ("x", 0.7), ("y", 0.8), ("z", 0.6), ("z", None))
    theirs = cases(("x", 0.8), ("x", 0.4), ("y", 0.7), ("z", 0.6), ("z", 0.5))
    found = paired(ours, theirs)["a"]["dsc"]
    assert (found.mean, found.people) == (pytest.approx(0.1), 3)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp([0.2, 0.1, 0], 0).confidence_interval())
    assert vars(summarise(ours)["a"]["dsc"]) == pytest.approx({"mean": 0.75, "sd": 0.1290994, "n": 4})
    assert [row[:3] for row in table_1({"P": ours})[2:]] == [
        ["P", "mean", "0.750"],
        ["", "std", "0.129"],
        ["", "cases", "4"],
    ]


def test_two_files_in_other_schemes_and_axis_orders(zoo, tmp_path):
    labels = knee()[1]
    predicted = save(tmp_path / "p.nii.gz", renumbered(labels, femoral=1, tibial=3))
    reference = save(tmp_path / "r.nii.gz", reordered(renumbered(labels, **OAI_UQ), "SLP"))
    status, _, err = zoo("evaluate", predicted, reference, "--scheme", "knee")
    assert status == 2 and "with --reference-scheme" in err
    out = zoo("evaluate", predicted, reference, "--scheme", "knee", "--reference-scheme", "oai-uq", "--json")[
        1
    ]
    metrics = json.loads(out)["metrics"]
    assert list(metrics) == ["femoral", "tibial", "patellar", "all"]
    assert metrics["femoral"] == {"dsc": 1, "voe_percent": 0, "asd_mm": 0, "hd95_mm": 0}
    assert metrics["tibial"] == {"dsc": 0, "voe_percent": 100, "asd_mm": None, "hd95_mm": None}
    assert metrics["patellar"]["dsc"] == 0 and metrics["patellar"]["asd_mm"] > 20
    only = zoo_core.evaluate(predicted, save(reference, renumbered(labels, femoral=1)), "knee", "femoral=1")
    assert {name: scores.dsc for name, scores in only.cases[0].metrics.items()} == {"femoral": 1, "all": 1}


def test_a_folder_against_a_data_set_lists_what_it_cannot_score(zoo, tmp_path):
    data = knees.nnunet(tmp_path / "data", 3)
    good = renumbered(knee(1)[1], **CARTILAGE)
    save(tmp_path / "out" / "knee_000.nii.gz", good), save(tmp_path / "out" / "other.nii", good)
    save(tmp_path / "out" / "knee_001.nii.gz", Volume(good.voxels[1:], good.affine))
    status, out, err = zoo(
        "evaluate", tmp_path / "out", data, "--scheme", "knee", "--csv", tmp_path / "s.csv"
    )
    assert status == 1 and "mean  1.000" in out
    assert "knee_001: the reference and the prediction differ in size" in err
    assert (
        "other: no references have its name" in err and "without a prediction, which are left out: 1" in err
    )
    with (tmp_path / "s.csv").open() as file:
        assert [(row["case"], row["all_dsc"]) for row in csv.DictReader(file)] == [("knee_000", "1.0")]
