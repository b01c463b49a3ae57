import hashlib
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.helpers import config_of
from zoo_core import UsageError
from zoo_core.imaging.geometry import Box, Grid
from zoo_plugins.knee.data import Phantoms
from zoo_plugins.knee.phantom import phantom_anatomy
from zoo_plugins.knee.rendering import fixed, scene
from zoo_plugins.knee.rendering.anatomy import FIELD_SPACING_MM, distance_field
from zoo_plugins.knee.rendering.draws import Drawn
from zoo_plugins.knee.rendering.pose import bent, place
from zoo_plugins.knee.rendering.ranges import Bend, Pose, Rendering
from zoo_plugins.knee.rendering.wear import random_wear
from zoo_plugins.knee.tissues import TISSUES

GRID = Grid.centred((40, 50, 50), (2.5, 2.5, 2.5))
PATCH = Grid.centred((24, 96, 64), (0.7, 0.365, 0.365), (20, -4, 3))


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


def rendering_with(**changes):
    changes = {f"training.data.options.rendering.{key}": value for key, value in changes.items()}
    return config_of(changes=changes).dataset.rendering


def test_a_range_is_a_number_two_limits_or_two_limits_and_a_chance():
    ranges = rendering_with(pose={"size": 1.1, "tilt_degrees": [5, 6], "warp_mm": [1, 2, 0.25]})
    draws = [Drawn(ranges.pose, seed) for seed in range(400)]
    assert all(draw.size == 1.1 and 5 <= draw.tilt_degrees <= 6 for draw in draws)
    assert np.mean([draw.warp_mm > 0 for draw in draws]) == pytest.approx(0.25, abs=0.06)
    partial = Rendering(sequences={"dess": {"fluid": 3}}).sequences
    assert partial["dess"].fluid.low == 3 and partial["dess"].fat == Rendering().sequences["dess"].fat


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pose.tilt_degrees": [9, 3]}, "low first"),
        ({"pose.tilt_degrees": [3, 9, 50]}, "chance from 0 to 1"),
        ({"fat.lobule_mm": 0}, "above 0"),
        ({"sequences.dess.deep_loss": 1}, "below 1"),
        ({"pose.tilt": 3}, "choose from: tilt_degrees"),
        ({"sequences": {name: {"share": 0} for name in Rendering().sequences}}, "at least one sequence"),
    ],
)
def test_a_range_that_cannot_be_drawn_from_is_refused(change, cause):
    with pytest.raises(UsageError, match=cause):
        rendering_with(**change)


@pytest.mark.parametrize("seed", range(3))
def test_changing_one_tissue_leaves_the_others_as_they_are(knees, seed):
    drawn = replace(fixed.dess_like_scene(phantom_anatomy(1), seed, PATCH.spacing), wear=random_wear)
    other = drawn.ranges.model_dump() | {
        "muscle": {"fascia_mm": 0, "streak_mm": 0.1, "bulk": 9},
        "vessels": {"signal": 3},
    }
    one, two = (replace(drawn, ranges=r).sample(PATCH, TISSUES) for r in (drawn.ranges, Rendering(**other)))
    inside = -torch.max_pool3d(-one.labels[3:].sum(dim=0)[None], 7, 1, 3)[0] > 0.99
    assert torch.equal(one.labels, two.labels) and not torch.equal(one.image, two.image)
    assert inside.sum() > 1000 and torch.allclose(one.image[inside], two.image[inside], atol=1e-3)


@pytest.mark.parametrize("degrees", [-10, 20, 40])
def test_a_bent_knee_has_that_angle_and_its_plates_still_meet(degrees):
    knee = phantom_anatomy(1)
    moved = bent(knee, Drawn(Bend(flexion_degrees=degrees, patella_raised_mm=0, approach_mm=0), 0))

    def lean(anatomy):
        shaft, low, high = knee.points["femur"][:, 2], 55, 70
        _, y, z = anatomy.points["femur"][shaft > high].mean(0) - anatomy.points["femur"][
            abs(shaft - low) < 8
        ].mean(0)
        return np.degrees(np.arctan2(-y, z))

    assert lean(moved) - lean(knee) == pytest.approx(degrees, abs=0.5)
    for plate in ("tibial", "patellar"):
        before, after = (k.coated_distance(0, k.points[plate]).min() for k in (knee, moved))
        assert after == pytest.approx(before, abs=1)


def test_knees_are_tilted_by_up_to_forty_degrees():
    ranges = Pose(size=1, stretch=0, mirrored=0)
    angles = [
        np.degrees(np.arccos((np.trace(place(Drawn(ranges, s), 0).matrix) - 1) / 2)) for s in range(300)
    ]
    assert 38 < max(angles) <= 40 and np.mean(np.array(angles) > 25) > 0.15


@pytest.mark.parametrize("fluid", [0.9, 1.0, 1.1, 2.0])
def test_a_defect_differs_from_the_cartilage_around_it_in_any_contrast(fluid):
    intact = fixed.dess_like_scene(phantom_anatomy(1), 3, PATCH.spacing)
    settings = intact.ranges.model_dump()
    settings["sequences"]["dess"]["fluid"] = fluid
    settings["thinning"] = dict.fromkeys(
        ("unevenness", "loss_mm", "partly_bare_chance", "wholly_bare_chance"), 0
    )
    settings["thinning"]["factor"] = 1
    settings["defects"] = {"patch_threshold": 0.3, "patch_size_mm": 6, "collapse": 0, "wall_mm": 0}
    settings["filling"] = {"dark": 0, "bright": 0}
    intact = replace(intact, ranges=Rendering(**settings))
    before, after = (s.sample(PATCH, ["femoral"]) for s in (intact, replace(intact, wear=random_wear)))
    lost = (before.labels - after.labels)[0] > 0.99
    assert lost.sum() > 200
    assert abs(torch.log(after.image[lost].mean() / before.image[lost].mean())) > np.log(1.2)


def test_the_recipe_of_the_fixed_images_is_whole_and_pinned():
    """If this or the next test fails, figures on rendered images no longer compare with published ones."""
    recipe = json.loads(fixed.RECIPE.read_bytes())
    assert Rendering(**recipe).model_dump(mode="json") == recipe
    assert hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:16] == "b07f8cd5848454cf"


def test_the_fixed_images_are_pinned():
    """The hash is of rounded block means, since the last bits of a voxel depend on the processor."""
    sample = fixed.dess_like_scene(phantom_anatomy(1), 0, PATCH.spacing).sample(PATCH, scene.RENDERED)
    voxels = torch.cat([sample.image[None], sample.labels])
    blocks = torch.nn.functional.avg_pool3d(voxels.double(), (12, 24, 16)).mul(20).round().long()
    assert hashlib.sha256(blocks.numpy().tobytes()).hexdigest()[:16] == "b657b293750b5cea"
