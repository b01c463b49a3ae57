"""What measuring takes from the scan besides its labels: the shares of voxels, and the contrast."""

import json
from dataclasses import replace

import numpy as np
import pytest

import zoo_core
from tests.helpers import SMALL_SPACING
from tests.knees import save
from zoo_core import Volume
from zoo_core.imaging import FULL_SHARE, Grid
from zoo_core.imaging.nifti import read_nifti
from zoo_core.imaging.structures import structures_of
from zoo_plugins.knee import KneeAnalysis
from zoo_plugins.knee.contrast import hides_loss, relative_signals
from zoo_plugins.knee.phantom import phantom_anatomy
from zoo_plugins.knee.rendering.fixed import dess_like_scene
from zoo_plugins.knee.rendering.ranges import Rendering

GRID = Grid.centred((40, 40, 30), (1.0, 1.0, 0.8))


def slab(thickness_mm):
    """Labels, bones and shares of a flat plate on a block, whose top lies on a border between voxels."""
    x, y, z = np.moveaxis(GRID.to_world(np.moveaxis(np.indices(GRID.shape), 0, -1)), -1, 0)
    bone = (np.maximum(abs(x), abs(y)) < 17) & (z < 0) & (z > -9)
    shares = np.clip((thickness_mm - z) / 0.8 + 0.5, 0, 1) * (z > 0) * (np.maximum(abs(x), abs(y)) < 11)
    maps = (shares > 0.5, bone, np.round(shares * FULL_SHARE))
    return [Volume(values.astype(np.uint8), GRID.affine) for values in maps]


def tibial(labels, bones, shares):
    structures = structures_of(labels, {"tibial": 1}, bones, ["tibia"], {}, shares)
    return KneeAnalysis().measure(structures).measurements["tibial"]


@pytest.mark.parametrize("thickness_mm", [1.3, 1.45, 1.75, 1.9])
def test_shares_give_a_thickness_that_whole_voxels_cannot(thickness_mm):
    labels, bones, shares = slab(thickness_mm)
    assert tibial(labels, bones, None)["mean_thickness_mm"] == pytest.approx(1.6, abs=0.03)
    assert tibial(labels, bones, shares)["mean_thickness_mm"] == pytest.approx(thickness_mm, abs=0.05)


def test_a_correction_overrules_the_shares_where_it_was_made_and_nowhere_else():
    labels, bones, shares = slab(1.9)
    before = tibial(labels, bones, shares)
    labels.voxels[20:] = 0
    after = tibial(labels, bones, shares)
    assert after["covered_area_mm2"] == pytest.approx(before["covered_area_mm2"] / 2, rel=0.03)
    assert after["mean_thickness_mm"] == pytest.approx(1.9, abs=0.04)
    labels.voxels[20:30, 10:30, 15:19] = 1
    assert tibial(labels, bones, shares)["max_thickness_mm"] == pytest.approx(3.2, abs=0.1)


@pytest.mark.parametrize(
    ("fluid", "samples", "hidden"),
    [
        (1.8, 500, False),
        (0.4, 500, False),
        (1.05, 500, True),
        (0.9, 500, True),
        (1.8, 5, True),
        (4.2, 500, True),
    ],
)
def test_fluid_that_looks_like_cartilage_or_is_not_found_hides_loss(fluid, samples, hidden):
    signals = {"femoral": sampled(0.8), "fluid": sampled(0.8 * fluid, samples, ends_mm=(70, 100))}
    assert bool(hides_loss(relative_signals(signals))) == hidden


def sampled(signal, count=900, ends_mm=(0, 100)):
    """Along a line on which the coil's shading doubles the signal."""
    x = np.linspace(*ends_mm, count)
    values = np.random.default_rng(0).normal(signal, 0.05, count) * 2 ** (x / 100)
    return np.column_stack([x, 0 * x, 0 * x, values])


def test_bright_fat_hides_loss_although_it_may_pass_for_bright_fluid():
    signals = {"femoral": sampled(1), "fluid": sampled(2.2), "femur": sampled(2.4)}
    assert "without fat suppression" in hides_loss(relative_signals(signals))
    assert hides_loss(relative_signals(signals | {"femur": sampled(0.4)})) is None


def test_a_scan_without_contrast_gets_no_bare_share_also_after_a_correction(pipeline, tmp_path):
    def run(fluid):
        scan = phantom_with(fluid)
        (result,) = zoo_core.run(pipeline, save(tmp_path / f"{fluid}.nii", scan), tmp_path, reports="none")
        return result

    clear, unclear = run(1.9), run(1.0)
    assert clear.measurements["femoral"]["denuded_percent"] is not None and not clear.doubts
    case = tmp_path / unclear.case
    labels = read_nifti(case / "labels.nii.gz")
    save(case / "labels.nii.gz", Volume(labels.voxels * (labels.voxels != 3), labels.affine))
    for result in (unclear, zoo_core.measure(case)):
        assert result.status == "ok" and "does not tell fluid from cartilage" in " ".join(result.doubts)
        assert {figures["denuded_percent"] for figures in result.measurements.values()} == {None}
        assert result.measurements["femoral"]["mean_thickness_mm"] > 1
    assert json.loads((case / "result.json").read_text())["corrected_sha256"]


def phantom_with(fluid):
    """Its cartilage has the signal 1 throughout."""
    scene = dess_like_scene(phantom_anatomy(0), 1, SMALL_SPACING)
    ranges = scene.ranges.model_dump()
    ranges["sequences"]["dess"] |= {"fluid": fluid, "deep_loss": 0}
    ranges["cartilage"] |= {"femoral": 1, "tibial": 1, "patellar": 1, "drift_variation": 0}
    image = replace(scene, ranges=Rendering(**ranges)).sample(scene.grid, ()).image
    return Volume(image, scene.grid.affine)
