import numpy as np
import pytest
import torch

from tests.helpers import reordered
from zoo_core import InputError, Volume
from zoo_core.evaluation.overlap import dice
from zoo_core.imaging.geometry import Box, Grid
from zoo_core.imaging.nifti import write_nifti
from zoo_plugins.knee import Phantoms, RenderedLabelMaps
from zoo_plugins.knee.label_maps import find_label_maps
from zoo_plugins.knee.phantom import phantom_anatomy
from zoo_plugins.knee.rendering import scene
from zoo_plugins.knee.rendering.anatomy import FIELD_SPACING_MM, distance_field
from zoo_plugins.knee.tissues import SCHEMES, TISSUES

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


def label_map(values):
    knee = phantom_anatomy(0)
    voxels = np.zeros(knee.grid.shape, np.uint8)
    for field, name in zip(np.roll(knee.fields, 3, axis=0), TISSUES, strict=True):
        voxels[field < 0] = values[name][0]
    return Volume(voxels, knee.grid.affine)


def test_a_rendered_knee_has_the_cartilage_of_its_label_map(tmp_path):
    labels = label_map(SCHEMES["oai-uq"])
    write_nifti(tmp_path / "a.nii.gz", reordered(labels, "PIR"))
    (knee,) = RenderedLabelMaps(scheme="oai-uq").open(tmp_path, tmp_path / "cache").anatomies
    _, truth = scene.dess_like_scan(knee, 0, labels.grid.spacing)
    for name, mask in truth.items():
        assert dice(mask.numpy(), labels.voxels == SCHEMES["oai-uq"][name][0]) > 0.95


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((1, 2, 3, 4, 5, 6), "no tibia that is larger than its cartilage"),
        ((4, 2, 6, 3, 1, 5), "femur is not above its tibia"),
        ((2, 4, 6, 1, 3, 50), "the value 50"),
    ],
)
def test_a_map_in_another_scheme_is_refused(tmp_path, values, cause):
    write_nifti(
        tmp_path / "a.nii.gz", label_map({name: [v] for name, v in zip(TISSUES, values, strict=True)})
    )
    with pytest.raises(InputError, match=cause):
        RenderedLabelMaps(scheme="oai-uq").open(tmp_path, tmp_path / "cache")


def split(folder, text):
    for name in "abc":
        (folder / f"{name}.nii").touch()
    (folder / "split.csv").write_text(text, encoding="utf-8")
    return [(item.path.name, item.person) for item in find_label_maps(folder, "train")]


@pytest.mark.parametrize(
    "text",
    [
        "file,subject,split\na.nii,007,train\nb.nii,2,test\nc.nii,3,val\n",
        "\ufeffKnees\r\n\r\nSplit; File ;SUBJECT\r\nTrain;a.nii; 007\r\n;;\r\nTEST;b.nii;2\r\n",
    ],
)
def test_only_the_train_split_is_trained_on(tmp_path, text):
    assert split(tmp_path, text) == [("a.nii", "007")]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.nii,1,train\nb.nii,1,test", "line 3: 1 is in both train and test"),
        ("a.nii,1,train\na.nii,2,test", "a.nii is in both train and test"),
        ("a.nii,1,trian", "line 2: the split is 'trian'"),
        ("d.nii,1,train", "no file is named 'd.nii'"),
    ],
)
def test_a_bad_split_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        split(tmp_path, f"file,subject,split\n{rows}")
