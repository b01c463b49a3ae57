"""Shapes whose thickness and area are known, and the phantom's labels."""

import csv
import io
import json

import numpy as np
import pytest

import zoo_core
from tests.benchmarks.figures import MAIN_REGIONS
from tests.helpers import mirrored, reordered, turned
from tests.knees import CARTILAGE, OAI_UQ, knee, renumbered, save
from zoo_core import Volume
from zoo_core.imaging.geometry import Grid
from zoo_core.imaging.structures import Structures, masks_of
from zoo_plugins.knee import KneeAnalysis
from zoo_plugins.knee.tissues import TISSUES

RADIUS = 20
GRID = Grid.centred((76, 144, 144), (0.7, 0.365, 0.365), (0.11, 0.07, 0.05))
FINE = (1.0, 0.7, 0.7)


def measure(labels, names=TISSUES, **more):
    values = {name: 1 + TISSUES.index(name) for name in names}
    return KneeAnalysis().measure(Structures(labels.canonical().grid, masks_of(labels, values)), **more)


def shell(thickness, tilt, hole_radians=0.0, label=1):
    """A cap of 60° on a ball."""
    grid = Grid(GRID.shape, turned(GRID.affine, tilt))
    points = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))
    radius = np.linalg.norm(points, axis=-1)
    angle = np.arccos(-points[..., 2] / radius)
    cap = (radius < RADIUS + thickness) & (angle < np.pi / 3) & (angle >= hole_radians)
    return Volume(np.where(radius < RADIUS, label + 3, label * cap).astype(np.uint8), GRID.affine)


def cap_area(radians):
    return 2 * np.pi * RADIUS**2 * (1 - np.cos(radians))


@pytest.mark.parametrize("tilt", [(0, 0, 0), (25, -40, 15)])
@pytest.mark.parametrize(("thickness", "label"), [(1, 1), (2, 2), (3, 3), (4, 1)])
def test_curved_shells_with_a_hole(thickness, label, tilt):
    figures = measure(shell(thickness, tilt, 0.2, label)).measurements[TISSUES[label - 1]]
    assert figures["mean_thickness_mm"] == pytest.approx(thickness, abs=0.05)
    assert figures["subchondral_area_mm2"] == pytest.approx(cap_area(np.pi / 3), rel=0.03)
    assert figures["denuded_area_mm2"] == pytest.approx(cap_area(0.2), rel=0.1)
    assert figures["overall_thickness_mm"] == pytest.approx(
        thickness * (1 - cap_area(0.2) / cap_area(np.pi / 3)), abs=0.05
    )
    assert figures["max_thickness_mm"] == pytest.approx(thickness, abs=0.3)
    assert "only enclosed holes" in figures["reason"]


@pytest.mark.parametrize("tilt", [(0, 0, 0), (25, -40, 15)])
@pytest.mark.parametrize("thickness", [1, 2.5, 4])
def test_without_a_bone_there_is_thickness_but_no_subchondral_area(thickness, tilt):
    figures = measure(shell(thickness, tilt), ["femoral"]).measurements["femoral"]
    assert figures["mean_thickness_mm"] == pytest.approx(thickness, abs=0.05)
    assert figures["covered_area_mm2"] == pytest.approx(cap_area(np.pi / 3), rel=0.03)
    assert figures["denuded_percent"] is None and "needs a labelled bone" in figures["reason"]


@pytest.fixture(scope="module")
def labels():
    made = knee(0, FINE)[1]
    return Volume(made.voxels, made.affine.astype(np.float32).astype(float))  # as NIfTI stores it


@pytest.fixture(scope="module")
def found(labels):
    return measure(labels)


def worn(labels, where):
    """Without the tibial cartilage at the points for which `where` holds. 0 is the plateau's middle."""
    x, y, _ = np.moveaxis(labels.grid.to_world(np.moveaxis(np.indices(labels.grid.shape), 0, -1)), -1, 0)
    return Volume(labels.voxels * ~((labels.voxels == 2) & where(x, y)), labels.affine)


def test_axis_order_and_mirroring_change_the_side_alone(labels, found):
    for other, side in ((reordered(labels, "ILP"), "right"), (mirrored(labels), "left")):
        again = measure(other)
        assert (found.side, again.side, again.side_source) == ("right", side, "anatomy")
        for region in MAIN_REGIONS:
            expected = found.measurements[region]["mean_thickness_mm"]
            assert again.measurements[region]["mean_thickness_mm"] == pytest.approx(expected, abs=0.01)


def test_the_regions_divide_their_plates(found):
    figures = found.measurements
    condyles = [
        f"{part}_{side}_femoral" for part in ("central", "posterior") for side in ("medial", "lateral")
    ]
    wholes = {"femoral": ["trochlea", *condyles], "tibial": ["medial_tibial", "lateral_tibial"]}
    wholes |= {
        name: parts
        for name in figures
        if (parts := [key for key in figures if key.rpartition("_")[0] == name])
    }
    for key in ("volume_mm3", "subchondral_area_mm2"):
        for whole, parts in wholes.items():
            assert sum(figures[part][key] for part in parts) == pytest.approx(figures[whole][key], abs=1)
    for region, share in (("medial_tibial", 0.2), ("central_lateral_femoral", 1 / 3)):
        areas = [figures[name]["subchondral_area_mm2"] for name in (f"{region}_central", region)]
        assert areas[0] / areas[1] == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("mirror", [lambda labels: labels, mirrored], ids=["right", "left"])
def test_loss_at_the_rim_shows_in_its_own_region(labels, found, mirror):
    figures = measure(mirror(worn(labels, lambda x, y: x > 26))).measurements

    def rise(region):
        return figures[region]["denuded_percent"] - found.measurements[region]["denuded_percent"]

    assert rise("lateral_tibial_external") > 50 and rise("lateral_tibial") > 15
    assert abs(rise("medial_tibial")) < 1 and abs(rise("lateral_tibial_internal")) < 5


def test_a_plate_that_is_gone_is_all_bare(labels):
    figures = measure(worn(labels, lambda x, y: x < 99)).measurements["medial_tibial"]
    assert [figures[key] for key in ("volume_mm3", "overall_thickness_mm", "denuded_percent")] == [0, 0, 100]
    assert figures["mean_thickness_mm"] is None and figures["subchondral_area_mm2"] > 600


def test_a_side_that_dicom_states_is_checked(labels):
    assert measure(labels, stated_side="right").doubts == ()
    conflict = measure(labels, stated_side="left")
    assert conflict.side == "right" and "DICOM says left" in conflict.doubts[0]


def test_thick_slices_give_no_figures(labels):
    thick = Volume(labels.voxels[::4], labels.affine @ np.diag([4, 1, 1, 1]))
    figures = measure(thick).measurements["femoral"]
    assert figures["mean_thickness_mm"] is None and "4 mm are too thick" in figures["reason"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda v: Volume(v.voxels, v.affine @ np.diag([1.7, 1.7, 1.4, 1])),
        lambda v: Volume(np.concatenate([v.voxels, v.voxels[::-1]]), v.affine),
        lambda v: renumbered(v, femur=1, femoral=4),
        lambda v: Volume(v.voxels * 0, v.affine),
    ],
    ids=["wrong spacing", "two knees", "wrong scheme", "empty"],
)
def test_labels_that_are_not_of_one_knee_are_rejected(labels, spoil):
    result = measure(spoil(labels))
    assert result.rejection and {figures["volume_mm3"] for figures in result.measurements.values()} == {None}


def test_zoo_measure_on_another_tools_maps(zoo, labels, found, tmp_path):
    theirs = save(tmp_path / "a.nii.gz", renumbered(labels, **OAI_UQ))
    assert zoo("measure", theirs)[0] == 2
    printed = json.loads(zoo("measure", theirs, "--scheme", "oai-uq", "--json")[1])
    assert (printed["measurements"], printed["side"]) == (found.measurements, "right")
    save(theirs, renumbered(labels, **CARTILAGE)), (tmp_path / "bad.nii").write_text("x")
    assert (
        zoo("measure", theirs, tmp_path / "bad.nii", "--scheme", "knee", "--csv", tmp_path / "t.csv")[0] == 1
    )
    good, bad = csv.DictReader(io.StringIO((tmp_path / "t.csv").read_text()))
    assert float(good["femoral_mean_thickness_mm"]) == pytest.approx(
        found.measurements["femoral"]["mean_thickness_mm"], abs=0.05
    )
    assert bad["status"] == "failed"


def test_change_is_over_the_same_regions_of_the_same_knee(zoo, labels, tmp_path):
    later = worn(labels, lambda x, y: (x < -8) & (y > 2))
    maps = {
        "later": Volume(later.voxels, turned(later.affine, (6, -4, 9))),
        "first": labels,
        "left": mirrored(labels),
    }
    for name, volume in maps.items():
        save(tmp_path / f"{name}.nii.gz", renumbered(volume, **OAI_UQ))
    rows = [
        "Subject;Visit;File",
        "007;12m;later.nii.gz",
        "007;6m;left.nii.gz",
        "007;6m;first.nii.gz",
        "007;24m;gone.nii",
    ]
    (tmp_path / "visits.csv").write_text("\n".join(rows))
    status, out, err = zoo("change", tmp_path / "visits.csv", "--scheme", "oai-uq")
    assert status == 1 and "visit 24m" in err
    table = {row["region"]: row for row in csv.DictReader(io.StringIO(out))}
    assert {(r["subject"], r["side"], r["first_visit"], r["visit"]) for r in table.values()} == {
        ("007", "right", "6m", "12m")
    }
    for row in table.values():
        assert abs(float(row["subchondral_area_mm2_change"])) < 0.04 * float(row["subchondral_area_mm2"])
    assert float(table["medial_tibial_anterior"]["denuded_percent_change"]) > 60
    for region in ("medial_tibial_posterior", "lateral_tibial", "femoral"):
        assert abs(float(table[region]["overall_thickness_mm_change"])) < 0.03


def test_visits_whose_order_is_unclear_are_refused(tmp_path):
    (tmp_path / "visits.csv").write_text("subject,visit,labels\n1,03/04/2020,a.nii\n1,04/03/2021,b.nii")
    with pytest.raises(zoo_core.InputError, match="no clear order"):
        zoo_core.change(tmp_path / "visits.csv")
