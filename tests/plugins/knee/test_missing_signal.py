"""Missing signal is not missing cartilage."""

import numpy as np
import pytest

from tests.benchmarks.figures import findings, thickness
from zoo_core import Volume


@pytest.fixture(scope="module")
def analysed(pipeline, phantom):
    return lambda voxels: findings(pipeline, Volume(voxels, phantom[0].affine))[1]


@pytest.fixture
def voxels(phantom):
    return phantom[0].voxels.copy()


@pytest.fixture(scope="module")
def offsets_mm(phantom):
    """Of each voxel along each axis, from a point in the middle of one tibial plateau."""
    points = np.argwhere(phantom[1]["tibial"])
    plateau = points[points[:, 0] < np.percentile(points[:, 0], 45)].mean(axis=0)
    indices = np.moveaxis(np.indices(phantom[0].grid.shape), 0, -1)
    return np.moveaxis((indices - plateau) * phantom[0].grid.spacing, -1, 0)


@pytest.mark.parametrize(("fill", "slant"), [(0, 0), (np.nan, 0), (-1, 0.4)])
def test_a_padded_cut_is_a_cut(analysed, voxels, offsets_mm, fill, slant):
    voxels[offsets_mm[0] + slant * offsets_mm[1] < 0] = fill
    found = analysed(voxels)
    for name in ("femoral", "tibial"):
        assert found.measurements[name]["volume_mm3"] is found.measurements[name]["denuded_percent"] is None
        assert found.rejection or any(
            doubt.startswith(f"{name}: part of its place") for doubt in found.doubts
        )


def test_padding_far_from_the_joint_and_clipped_marrow_are_no_cut(analysed, voxels, offsets_mm):
    clean = thickness(analysed(voxels))
    voxels = (voxels - np.percentile(voxels, 35)).clip(0)
    voxels[abs(offsets_mm[2] - 15) > 60] = 0
    found = analysed(voxels)
    assert not found.views and thickness(found) == pytest.approx(clean, rel=0.15)


@pytest.mark.parametrize("axis", [0, 1])
def test_blank_slices_leave_the_plates_that_they_cross_unmeasured(analysed, voxels, offsets_mm, axis):
    voxels[abs(offsets_mm[axis]) < 1.5] = 0
    found = analysed(voxels)
    assert found.measurements["tibial"]["mean_thickness_mm"] is None and "blank" in " ".join(found.doubts)


def test_bare_bone_in_a_void_is_doubted(analysed, voxels, offsets_mm):
    void = np.linalg.norm(offsets_mm, axis=0) < 12
    voxels[void] = abs(np.random.default_rng(0).normal(0, 0.03, void.sum()))
    assert "metal" in " ".join(analysed(voxels).scan_doubts)


def test_repeated_and_dropped_slices_and_saturation_are_doubted(analysed, voxels, offsets_mm, phantom):
    assert analysed(voxels).doubts == ()
    at = int(abs(offsets_mm[0][:, 0, 0] - 8).argmin())
    assert "repeat" in " ".join(analysed(np.insert(voxels, at, voxels[at], axis=0)).doubts)
    assert "jumps" in " ".join(analysed(np.delete(voxels, [at, at + 1], axis=0)).doubts)
    saturated = voxels.clip(max=np.percentile(voxels[phantom[1]["femoral"]], 80))
    assert "saturated" in " ".join(analysed(saturated).doubts)
