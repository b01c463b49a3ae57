import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import reordered, turned
from zoo_core import Scan, Volume
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.intensity import normalise
from zoo_core.imaging.masks import area_on_border_mm2, largest_piece, specks
from zoo_core.imaging.resample import crop, resample_to


def triples(values):
    return st.tuples(values, values, values)


ORDERS = ["".join(c) for axes in itertools.permutations(["RL", "AP", "SI"]) for c in itertools.product(*axes)]
spacings, angles = triples(st.floats(0.3, 3)), triples(st.floats(-20, 20))
boxes = st.builds(
    lambda start, size: Box(start, tuple(np.add(start, size).tolist())),
    triples(st.integers(-8, 8)),
    triples(st.integers(1, 9)),
)


@given(st.sampled_from(ORDERS), spacings, angles)
def test_any_axis_order_has_one_canonical_form_and_comes_back(order, spacing, degrees):
    upright = Volume(np.arange(60).reshape(3, 4, 5), turned(np.diag([*spacing, 1]), degrees))
    stored = reordered(upright, order)
    assert np.array_equal(stored.canonical().voxels, upright.voxels)
    assert np.allclose(stored.canonical().affine, upright.affine)
    assert np.array_equal(upright.oriented_like(stored).voxels, stored.voxels)


@given(spacings, angles, st.booleans())
def test_resampling_keeps_every_value_at_its_place_in_the_world(spacing, degrees, oblique):
    def places(grid):
        """The three coordinates of each voxel."""
        return (
            torch.from_numpy(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))).movedim(-1, 0).float()
        )

    source = Grid((60, 50, 55), turned(Grid.centred((60, 50, 55), (0.7, 0.9, 0.8)).affine, degrees))
    target = Grid.centred((4, 4, 4), spacing, (1, 2, 0)) if oblique else source.respaced(spacing)
    target = target.crop(Box.centred(target.box.centre, (4, 4, 4)))
    # An average over parts of voxels lies up to a tenth of a voxel off its centre.
    assert torch.allclose(resample_to(places(source), source, target), places(target), atol=0.1)


@given(boxes)
def test_cropping_and_resampling_agree_with_indexing_a_padded_array(box):
    values, grid = torch.arange(120.0).reshape(4, 5, 6), Grid.centred((4, 5, 6), (1, 2, 3))
    expected = np.pad(values.numpy(), 20, constant_values=-1)[
        box.relative_to(Box.of((1, 1, 1)).grow(20)).slices
    ]
    assert np.array_equal(crop(values, box, -1), expected)
    assert np.array_equal(resample_to(values, grid, grid.crop(box), -1), expected)
    assert grid.covering(grid.crop(box)) == box


@given(spacings, spacings)
def test_respacing_keeps_centre_and_extent(before, after):
    grid = Grid.centred((30, 41, 52), before, (5, -3, 9))
    new = grid.respaced(after)
    assert np.allclose(new.centre, grid.centre)
    assert np.allclose(new.spacing, after, rtol=0.011)
    assert (abs(new.spacing * new.shape - grid.spacing * grid.shape) <= 0.51 * new.spacing).all()


def test_shrinking_averages_and_does_not_alias():
    stripes, grid = (torch.arange(24.0) % 2).expand(4, 4, 24), Grid.centred((4, 4, 24), (1, 1, 1))
    assert torch.allclose(resample_to(stripes, grid, grid.respaced((1, 1, 4))), torch.tensor(0.5))


def test_pieces_and_borders():
    mask = np.zeros((9, 9, 9), bool)
    mask[:3, 1:4, 1:4] = mask[6:8, 6:8, 6:8] = mask[5, 1, 7] = True
    assert largest_piece(mask).sum() == 27
    assert np.argwhere(specks(mask, 8)).tolist() == [[5, 1, 7]]
    assert area_on_border_mm2(mask, Grid.centred(mask.shape, (5, 2, 3))) == pytest.approx(9 * 6)
    assert not largest_piece(np.zeros_like(mask)).any()


def test_normalising_ignores_gain_offset_and_what_was_not_scanned():
    image = torch.rand(20, 20, 20, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(normalise(image * 900 - 50), normalise(image), atol=1e-4)
    padded = normalise(crop(image, Box((0, 0, 0), (20, 20, 40)), torch.nan))
    assert torch.allclose(padded[..., :20], normalise(image))
    assert not padded[..., 20:].any()


@pytest.mark.parametrize(
    ("spacing", "plane"),
    [((3, 1, 1), "sagittal"), ((1, 3, 1), "coronal"), ((1, 1, 3), "axial"), ((1, 1, 1), None)],
)
def test_the_plane_lies_across_the_coarsest_axis(spacing, plane):
    assert Scan(reordered(Volume(np.zeros((2, 3, 4)), np.diag([*spacing, 1])), "PIL")).plane == plane
