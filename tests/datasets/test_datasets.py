import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests import knees
from tests.helpers import config_of, reordered, turned
from tests.imaging.test_reading import written_by_itk
from tests.knees import CARTILAGE, OAI_UQ, knee, renumbered, save
from tests.small_cases import small_scan
from zoo_core import InputError, UsageError, Volume
from zoo_core.base.errors import BadCases
from zoo_core.datasets import cached
from zoo_core.datasets.splits import with_people, with_splits
from zoo_core.evaluation.metrics import dice
from zoo_core.imaging.geometry import Box
from zoo_core.interfaces.items import Item
from zoo_core.registry.schemes import find_scheme
from zoo_plugins.knee.data import KneeData
from zoo_plugins.knee.rendering.fixed import dess_like_scan
from zoo_plugins.knee.tissues import TISSUES, tissue_named


def read(folder, **options):
    (item,), problems = KneeData(**options).prepared(folder)
    assert not problems
    image, labels = item.read()
    return item, image.canonical(), item.masks(labels.canonical())


@pytest.mark.parametrize(
    ("write", "person", "tissues"),
    [
        (lambda folder: knees.nnunet(folder, 1, OAI_UQ, make=lambda _: knee()), "knee_000", TISSUES),
        (lambda folder: knees.nnunet(folder, 1, version=1, make=lambda _: knee()), "knee_000", CARTILAGE),
        (lambda folder: knees.nnunet(folder, 1, version=0, make=lambda _: knee()), "knee_000", CARTILAGE),
        (lambda folder: knees.iwoai(folder, "IPR"), "train_001", CARTILAGE),
        (lambda folder: knees.iwoai(folder, "ASR"), "train_001", CARTILAGE),
        (knees.skm_tea, "99", CARTILAGE),
        (knees.oai_zib, "9000099", ("femoral", "tibial", "femur", "tibia")),
        (knees.imorphics, "9000099", CARTILAGE),
        (lambda folder: knees.imorphics(folder, "PIL"), "9000099", CARTILAGE),
        (knees.as_downloaded(knees.oai_zib), "9000099", ("femoral", "tibial", "femur", "tibia")),
        (knees.as_downloaded(knees.imorphics), "9000099", CARTILAGE),
        (knees.oaizib_cm, "oaizib_001", ("femoral", "tibial", "femur", "tibia")),
    ],
    ids=str.split("v2 v1 decathlon iwoai iwoai-turned skm-tea oai-zib imorphics imorphics-reversed")
    + str.split("oai-zib-packed imorphics-packed oaizib-cm"),
)
def test_each_layout_gives_the_knee_that_was_put_in(tmp_path, write, person, tissues):
    write(tmp_path)
    item, image, masks = read(tmp_path)
    assert (item.person, item.split, set(masks)) == (person, "train", set(tissues))
    assert np.allclose(image.voxels, knee()[0].voxels, atol=0.01)
    assert np.allclose(image.grid.spacing, knee()[0].grid.spacing, atol=1e-3)
    for name, mask in masks.items():
        assert np.array_equal(mask, knee()[1].voxels == 1 + TISSUES.index(name))


def test_a_manifest_can_pair_contours_with_their_series(tmp_path):
    knees.imorphics(tmp_path)
    (contours,) = tmp_path.rglob("*.mat")
    (tmp_path / "pairs.csv").write_text(f"image,labels\nOAI/{knees.SERIES},{contours}\n")
    item, _, masks = read(tmp_path / "pairs.csv")
    assert item.person == "9000099" and np.array_equal(masks["tibial"], knee()[1].voxels == 2)


def test_a_mask_whose_axes_run_otherwise_is_refused(tmp_path):
    knees.oai_zib(tmp_path, "LAS")
    with pytest.raises(InputError, match=r"fit better flipped.*front to back"):
        read(tmp_path)


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    save(tmp_path / "a b" / "image.nii.gz", knee()[0])
    save(tmp_path / "a b" / "seg.nii.gz", reordered(renumbered(knee()[1], **OAI_UQ), "SLP"))
    text = "\ufeffMy knees\r\n\r\nMask; Patient ID ;IMAGE;Scheme\r\n;;;\r\n"
    text += "a b\\seg.nii.gz;007;a b/image.nii.gz;OAI-UQ\r\n"
    (tmp_path / "Manifest.CSV").write_text(text, encoding="utf-8")
    item, _, masks = read(tmp_path)
    assert item.person == "007" and np.array_equal(masks["patella"], knee()[1].voxels == 6)


def test_every_bad_case_is_listed_at_once_and_rounding_is_not_one(tmp_path):
    image, labels = knee()[0], renumbered(knee()[1], **CARTILAGE)
    nudged = labels.affine + np.eye(4, k=3) * 1e-3
    cases = {
        "rounded": Volume(labels.voxels * np.float32(0.99999), nudged),
        "tilted": Volume(labels.voxels, turned(labels.affine, (0, 3, 0))),
        "cropped": Volume(labels.voxels[1:], labels.affine),
        "stranger": Volume(labels.voxels * 3, labels.affine),
        "bones": renumbered(knee()[1], femur=1, tibia=2),
        "empty": Volume(labels.voxels * 0, labels.affine),
    }
    rows = ["image,labels,subject,split", "gone.nii,rounded.seg.nii,9,train", "x.nii,x.nii,,train"]
    for number, (name, volume) in enumerate(cases.items()):
        save(tmp_path / f"{name}.nii", image), save(tmp_path / f"{name}.seg.nii", volume)
        rows.append(f"{name}.nii,{name}.seg.nii,{number},train")
    save(tmp_path / "later.nii", Volume(knee(1)[0].voxels, image.affine)), save(tmp_path / "copy.nii", image)
    rows += ["later.nii,rounded.seg.nii,1,test", "copy.nii,rounded.seg.nii,7,val"]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    with pytest.raises(BadCases) as raised:
        KneeData(scheme="knee").open(tmp_path, tmp_path / "cache")
    expected = [
        "the person 1 is in both train (tilted) and test (later)",
        "gone.nii: no such file",
        "line 3: the column subject is empty",
        "tilted: the image and its labels are on different grids",
        "cropped: the image and its labels differ in size",
        "stranger: it holds the values 6, 9, which the scheme knee lacks",
        "femoral cartilage is as large as a bone",
        "empty: its label map is empty",
        "copy: it is in val, but has the same image as rounded in train",
    ]
    problems = raised.value.problems
    assert len(problems) == len(expected), "\n".join(problems)
    assert [part for part, problem in zip(expected, problems, strict=True) if part not in problem] == []


def test_a_scheme_is_never_guessed(tmp_path):
    save(tmp_path / "a.nii", knee()[0]), save(tmp_path / "b.nii", renumbered(knee()[1], femoral=7, tibia=9))
    (tmp_path / "manifest.csv").write_text("image,labels\na.nii,b.nii\n")
    with pytest.raises(
        UsageError, match="does not say what its values mean; with --scheme, choose from knee"
    ):
        read(tmp_path, map_scheme="oai-uq")
    assert list(read(tmp_path, scheme="Femoral = 7 + 8, background=9")[2]) == ["femoral"]
    with pytest.raises(BadCases, match="a knee has no 'femorl'"):
        KneeData(scheme="femorl=7,tibia=9").open(tmp_path, tmp_path / "cache")


def test_label_names_that_are_unclear_are_refused_with_a_mapping_to_complete(tmp_path):
    knees.nnunet(tmp_path, 1, names={"FemoralCartilage": 1, "cartilage": 2, "Med. meniscus": 3})
    with pytest.raises(UsageError, match=r"'cartilage'.*--scheme femoral=1,NAME=2,background=3"):
        read(tmp_path)
    assert set(read(tmp_path, scheme="knee")[2]) == set(CARTILAGE)


@pytest.mark.parametrize(
    ("label", "tissue"),
    [
        ("Medial Tibial Cartilage", "tibial"),
        ("femoral bone", "femur"),
        ("patella_cartilage", "patellar"),
        ("Patella", "patella"),
        ("LTC", "tibial"),
        ("patellar tendon", "background"),
        ("femoral lesion", None),
    ],
)
def test_label_names(label, tissue):
    assert tissue_named(label) == tissue


@given(st.text("ab=+, 019", max_size=14))
def test_any_mapping_is_taken_or_refused_cleanly(text):
    try:
        scheme = find_scheme("a=1," + text)
    except UsageError as error:
        assert "scheme" in str(error)
    else:
        values = [*scheme.background, *(value for group in scheme.structures.values() for value in group)]
        assert 1 in scheme.structures["a"] and len(set(values)) == len(values)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 3)), min_size=1, unique=True), st.randoms())
def test_people_are_never_split_and_the_order_of_cases_does_not_matter(visits, random):
    def splits(cases):
        items = [Item(f"900{person:04}_{visit}", Path(f"{person}-{visit}")) for person, visit in cases]
        done, problems = with_splits(with_people(items, KneeData().subject_pattern.pattern), 0.2, 0.2)
        assert not problems
        return {(item.name[:7], item.split) for item in done}

    found, people = splits(visits), {person for person, _ in visits}
    assert len(found) == len(people) and found == splits(random.sample(visits, len(visits)))
    assert len({split for _, split in found}) == (3 if len(people) > 4 else 2 if len(people) == 4 else 1)


def test_a_split_table_names_the_people_of_an_nnunet_folder(tmp_path):
    knees.nnunet(tmp_path, 2)
    (tmp_path / "split.csv").write_text(
        "file,subject,split\nknee_000,A,train\nknee_001.nii.gz,B,Validation\n"
    )
    items, _ = KneeData().prepared(tmp_path)
    assert [(item.person, item.split) for item in items] == [("A", "train"), ("B", "val")]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    knees.nnunet(folder, 1, {"femoral": 1, "femur": 2}, make=lambda _: knee(0, (1.0, 1.0, 1.0)))
    every_time = {name: o | {"p": 1} for name, o in config_of().training.data.options["augmentation"].items()}
    return KneeData(augmentation=every_time).open(folder, folder / "cache")


@pytest.mark.parametrize("spacing", [1.0, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_augmented_pairs_are_repeatable_and_keep_image_labels_and_points_together(pairs, seed, spacing):
    scene = pairs.draw(np.random.default_rng(seed))
    grid = scene.grid.respaced([spacing] * 3)
    grid = grid.crop(Box.centred(grid.to_index(scene.points("femoral")[0]), (40, 40, 40)))
    sample, again = (scene.sample(grid, ("femoral", "tibial", "femur")) for _ in range(2))
    assert torch.equal(sample.image.nan_to_num(), again.image.nan_to_num())
    assert sample.labelled == (True, False, True) and not sample.labels[1].any()
    assert (
        sample.image[sample.labels[0] > 0.6].nanmean() > 1.8 * sample.image[sample.labels[2] > 0.8].nanmean()
    )
    points = grid.to_index(scene.points("femur")).round().astype(int)
    at = tuple(points[((points >= 0) & (points < grid.shape)).all(axis=1)].T)
    assert sample.labels[2][at].mean() > 0.75
    plain = scene.pair.read(grid, scene.pose, [])[0]
    assert not torch.allclose(plain.nan_to_num(), sample.image.nan_to_num(), atol=0.01)


def test_a_wrong_argument_of_a_transform_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"augmentation\.RandomNoise.*sigma"):
        KneeData(augmentation={"RandomNoise": {"sigma": 1}}).open(knees.nnunet(tmp_path, 1), tmp_path / "c")


def test_a_rendered_knee_has_the_cartilage_of_its_label_map(tmp_path):
    labels = renumbered(knee(0, (1.0, 1.0, 1.0))[1], **OAI_UQ)
    save(tmp_path / "a.nii.gz", reordered(labels, "PIR"))
    (load,) = KneeData(map_scheme="oai-uq").open(tmp_path, tmp_path / "cache").knees
    for name, mask in dess_like_scan(load(), 0, labels.grid.spacing)[1].items():
        assert dice(mask.numpy(), labels.voxels == OAI_UQ[name]) > 0.93


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((1, 2, 3, 4, 5, 6), "cartilage is as large as a bone"),
        ((4, 2, 6, 3, 1, 5), "femur is not above its tibia"),
        ((2, 4, 6, 1, 3, 50), "the value 50"),
        ((2, 4, 6, 1, 3, 0), "it has no patella"),
    ],
)
def test_a_map_in_another_scheme_is_refused(tmp_path, values, cause):
    save(tmp_path / "a.nii.gz", renumbered(knee()[1], **dict(zip(TISSUES, values, strict=True))))
    with pytest.raises(InputError, match=cause):
        KneeData(scheme="oai-uq").open(tmp_path, tmp_path / "cache")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.nii,1,train\nb.nii,1,test", r"1 is in both train \(a\) and test \(b\)"),
        ("a.nii,1,train\na.nii,2,test", "a.nii is in both train"),
        ("a.nii,1,trian", "a: its split is 'trian'"),
        ("d.nii,1,train", "d.nii: no such file"),
    ],
)
def test_a_bad_split_of_label_maps_is_refused(tmp_path, rows, cause):
    shutil.copy(save(tmp_path / "a.nii", renumbered(knee()[1], **OAI_UQ)), tmp_path / "b.nii")
    (tmp_path / "split.csv").write_text(f"file,subject,split\n{rows}")
    with pytest.raises(BadCases, match=cause):
        KneeData(scheme="oai-uq").open(tmp_path, tmp_path / "cache")


def test_label_maps_with_one_header_and_other_data_files_share_no_cache(tmp_path):
    folders = set()
    for seed in (0, 1):
        (tmp_path / str(seed)).mkdir()
        header = written_by_itk(tmp_path / str(seed) / "labels.mhd", small_scan(seed))
        folders.add(cached(Item("a", header, scheme=find_scheme("blob=1")), tmp_path / "cache", Path.exists))
    assert len(folders) == 2
