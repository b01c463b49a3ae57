import numpy as np
import pytest
import torch

from zoo_core.imaging.anchoring import compressed, find_anchor
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.training.scaling import Scaling

GRID = Grid.centred((60, 70, 50), (1.5, 1.2, 1.4))
POSITION = GRID.to_world(np.moveaxis(np.indices(GRID.shape), 0, -1))
SHELL = abs(np.linalg.norm(POSITION, axis=-1) - 30) < 1.5


def image_of(seed, shading=0.0):
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=3)
    field = np.exp(shading * POSITION @ (direction / np.linalg.norm(direction)) / 100)
    return np.where(SHELL, rng.normal(1, 0.05, GRID.shape), 0.0) * field


def relative(voxels, points=POSITION[SHELL]):
    image = torch.from_numpy(voxels).float()
    return find_anchor(image, GRID, points, GRID).relative(image, GRID.box).numpy()


@pytest.mark.parametrize("seed", range(5))
def test_gain_offset_and_most_of_a_strong_shading_go(seed):
    shaded = image_of(seed, shading=1.2)
    flat = relative(shaded * 700 - 40)
    assert shaded[SHELL].std() > 0.2 and flat[SHELL].std() < 0.08
    assert np.median(flat[SHELL]) == pytest.approx(1, abs=0.02)
    assert abs(flat[~SHELL]).max() < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_a_wide_bright_lesion_stays_bright(seed):
    voxels = image_of(seed)
    lesion = SHELL & (
        np.linalg.norm(POSITION - np.random.default_rng(seed).choice(POSITION[SHELL]), axis=-1) < 20
    )
    voxels[lesion] *= 1.6
    assert np.median(relative(voxels)[lesion]) > 1.5


def test_without_any_structure_the_input_is_still_finite_and_free_of_the_gain():
    voxels = image_of(0) + 0.1
    one, two = (relative(voxels * gain, np.zeros((0, 3))) for gain in (1, 500))
    assert np.isfinite(one).all() and np.allclose(one, two, atol=1e-3)


def test_a_part_that_reaches_outside_the_grid_is_scaled_like_the_whole():
    image, box = torch.from_numpy(image_of(0, 1.0)).float(), Box((-4, 10, 20), (30, 40, 60))
    anchor = find_anchor(image, GRID, POSITION[SHELL], GRID)
    whole, part = (
        anchor.relative(torch.ones(GRID.shape), GRID.box),
        anchor.relative(torch.ones(box.shape), box),
    )
    assert torch.allclose(part[4:, :, :30], whole[:30, 10:40, 20:])


def test_training_scales_a_sample_as_inference_does():
    image, scaling = torch.from_numpy(image_of(0) * 300 + 20).float(), Scaling(("shell",))
    trained = scaling.network_input(scaling.relative(image, torch.from_numpy(SHELL)[None].float()))
    assert torch.allclose(trained, compressed(torch.from_numpy(relative(image.numpy()))), atol=0.02)
