"""ROIs, fields of view and clean-up, given a perfect localizer."""

import numpy as np
import pytest
import torch

from tests.helpers import config_of, turned
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.inference.joint_frame import joint_frame
from zoo_core.inference.labelling import structure_labels, structure_status
from zoo_core.inference.placement import find_context, place_rois
from zoo_core.interfaces.values import Probabilities
from zoo_core.registry.config import JointAxes
from zoo_core.training.losses import with_background
from zoo_plugins.knee.phantom import phantom_anatomy
from zoo_plugins.knee.tissues import CARTILAGES, TISSUES

KNEE = phantom_anatomy(0)


def shares():
    bones, coated = (0.5 - torch.from_numpy(KNEE.fields) / 1.4).clamp(0, 1).split(3)
    return torch.cat([coated - bones, bones])


def place(values, view=KNEE.grid.box, **changes):
    config, grid = config_of(changes=changes), KNEE.grid.crop(view)
    values = values[view.slices]
    coarse = Probabilities(with_background(values[None])[0], grid, TISSUES)
    model_grid = grid.respaced(config.grid.spacing_mm)
    rois = place_rois(coarse, find_context(coarse, config), config, model_grid)
    labels, _ = structure_labels(
        Probabilities(with_background(values[None, :3])[0], grid, CARTILAGES), grid, config
    )
    return structure_status(labels, grid, rois, config), model_grid


def views(structures):
    return [structure.view for structure in structures.values()]


@pytest.mark.parametrize(("changes", "enlarged"), [({}, False), ({"agents.femoral.roi": [40, 40, 40]}, True)])
def test_an_roi_holds_all_of_its_cartilage_and_says_if_it_had_to_grow(changes, enlarged):
    structures, grid = place(shares(), **changes)
    femoral = structures["femoral"]
    cartilage = grid.covering(KNEE.grid.crop(Box.around(shares()[0].numpy() > 0.5)))
    assert femoral.roi.intersect(cartilage) == cartilage
    assert femoral.roi_enlarged == enlarged
    assert not np.remainder(femoral.roi.start, (4, 8, 8)).any()
    assert (femoral.roi.shape == config_of(changes=changes).agents["femoral"].roi) != enlarged
    assert views(structures) == ["whole"] * 3


def test_a_false_patch_in_the_skin_moves_no_roi():
    values = shares()
    values[1, 2:8, 2:8, 80:86] = values[4, 70:74, 2:6, 80:84] = 1
    assert place(values)[0] == place(shares())[0]


def test_worn_away_cartilage_is_in_view():
    values = shares()
    values[2] = 0
    assert views(place(values)[0]) == ["whole"] * 3


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (Box((0, 0, 0), (80, 100, 48)), ["cut", "whole", "outside"]),  # below the patella
        (Box((0, 0, 0), (40, 100, 100)), ["cut", "cut", "cut"]),  # one half, cut between the tibial plates
        (Box((0, 0, 0), (80, 100, 25)), ["outside"] * 3),  # the shin
    ],
)
def test_cartilage_beyond_the_field_of_view_is_not_taken_for_whole(view, expected):
    assert views(place(shares(), view)[0]) == expected


def test_fragments_stay_and_specks_go():
    values = torch.zeros(3, 30, 30, 30)
    values[1, 2:12, 2:12, 2:12] = values[1, 20:25, 20:25, 20:25] = values[1, 15, 27, 2:5] = 1
    grid = Grid.centred((30, 30, 30), (1, 1, 1))
    labels, _ = structure_labels(
        Probabilities(with_background(values[None])[0], grid, CARTILAGES), grid, config_of()
    )
    assert np.bincount(labels.ravel())[1:].tolist() == [0, 1000 + 125]


def test_where_two_cartilages_touch_a_shared_voxel_goes_to_the_likelier():
    values, grid = (
        torch.tensor([0.4, 0.3, 0.2, 0.1]).view(4, 1, 1, 1).expand(4, 5, 5, 5),
        Grid.centred((5,) * 3, (1,) * 3),
    )
    assert (structure_labels(Probabilities(values, grid, CARTILAGES), grid, config_of())[0] == 1).all()


@pytest.mark.parametrize(
    "degrees", [(30, 0, 0), (0, -30, 0), (0, 0, 30), (-20, 15, 15), (8, 0, 0), (90, 0, 0)]
)
def test_a_joint_that_lies_askew_gets_its_own_axes_unless_it_is_nearly_upright_or_turned_over(degrees):
    grid, axes = Grid.centred((60, 60, 60), (2, 2, 2)), turned(np.eye(4), degrees)[:3, :3]
    x, y, z = np.moveaxis(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)) @ axes, -1, 0)
    limb = np.hypot(x / 36, y / 24) < 1
    parts = np.stack([~limb, limb & (abs(z) <= 2), limb & (z < -2), limb & (z > 2)])
    coarse = Probabilities(torch.from_numpy(parts).float(), grid, ("plate", "shin", "thigh"))
    frame = joint_frame(coarse, JointAxes(at="plate", below="shin", above="thigh"), grid)
    if 22 < np.linalg.norm(degrees) < 50:
        assert np.allclose(frame.affine[:3, :3], axes, atol=0.04)
        assert frame.covering(grid).intersect(frame.box) == frame.covering(grid)
    else:
        assert frame is None
