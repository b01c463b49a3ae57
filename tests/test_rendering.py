import numpy as np
import pytest
import torch

from zoo_core.imaging.geometry import Box, Grid
from zoo_plugins.knee.data import Phantoms
from zoo_plugins.knee.rendering import scene
from zoo_plugins.knee.rendering.anatomy import FIELD_SPACING_MM, distance_field
from zoo_plugins.knee.tissues import TISSUES

GRID = Grid.centred((40, 50, 50), (2.5, 2.5, 2.5))


@pytest.fixture(scope="module")
def knees():
    return Phantoms(count=1).open(None, None)


@pytest.mark.parametrize("seed", range(6))
def test_a_sample_is_repeatable_and_its_labels_are_shares_where_its_points_are(knees, seed):
    drawn, again = (knees.draw(np.random.default_rng(seed)) for _ in range(2))
    sample = drawn.sample(GRID, TISSUES)
    assert torch.equal(sample.image.nan_to_num(-1), again.sample(GRID, TISSUES).image.nan_to_num(-1))
    assert sample.labels.min() >= 0 and sample.labels.sum(dim=0).max() <= 1 + 1e-5
    assert not sample.labels[:, sample.image.isnan()].any() and not sample.image.isinf().any()
    points = GRID.to_index(drawn.points("femur")).round().astype(int)
    at = tuple(points[((points >= 0) & (points < GRID.shape)).all(axis=1)].T)
    assert sample.labels[3][at][~sample.image[at].isnan()].mean() > 0.75


def test_painting_in_slabs_leaves_no_seam(knees, monkeypatch):
    drawn = knees.draw(np.random.default_rng(0))
    whole = drawn.sample(GRID, ()).image
    monkeypatch.setattr(scene, "_SLAB_VOXELS", 20_000)
    assert torch.allclose(drawn.sample(GRID, ()).image, whole, atol=1e-2, equal_nan=True)


def test_the_distance_field_of_a_ball_ignores_a_stray_clump():
    grid = Grid.centred((70, 70, 70), [FIELD_SPACING_MM] * 3)
    exact = np.linalg.norm(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)), axis=-1) - 15
    share = np.clip(0.5 - exact / FIELD_SPACING_MM, 0, 1)
    share[Box((4, 4, 4), (8, 8, 8)).slices] = 1
    error = abs(distance_field(torch.from_numpy(share).float()).numpy() - exact)
    assert error[abs(exact) < 0.4].max() < 0.15
    assert error[exact > -10].max() < 1.5
