"""A pipeline for something that is no knee, from a user's registry file alone."""

import json

import numpy as np

from tests.knees import save
from zoo_core import Volume

REGISTRY = """
version: 1
pipelines:
  shapes:
    description: A bright ball and a dark box
    scheme: shapes
    grid: {spacing_mm: [1, 1, 1], coarse_spacing_mm: [2, 2, 2]}
    agents:
      ball: {label: 5, roi: [24, 24, 24]}
      box: {label: 9, roi: [20, 20, 20]}
    localizer: {name: vnet, options: {widths: [8, 8], convolutions: [1, 1], activation: relu}}
    backbone: {name: attention-vnet, options: {widths: [4, 8], convolutions: [1, 1], activation: relu}}
    skip: concat
    fuser: roi
    discriminator: {name: residual, options: {widths: [4, 4], convolutions: [1, 1]}}
    training:
      data: {name: pairs, options: {scheme: shapes}}
      validations: 2
      localizer: &stage {steps: 70, batch: 2, optimizer: {lr: 0.02}, dice_weight: 1, validation_samples: 2}
      agents: *stage
      joint: {steps: 3, adversarial_weight: 0.01, validation_samples: 2}
  rough-shapes: {extends: shapes, backbone: null}
"""


def scene(seed):
    rng = np.random.default_rng(seed)
    place = np.indices((40, 32, 32)).T
    ball = rng.uniform(5, 7) > np.linalg.norm(place - rng.uniform((8, 9, 9), (12, 23, 23)), axis=-1).T
    box = rng.uniform(4, 6) > np.abs(place - rng.uniform((28, 9, 9), (32, 23, 23))).max(axis=-1).T
    image = rng.normal(100, 8, ball.shape) + 70 * ball - 70 * box
    return Volume(image.astype(np.float32), np.eye(4)), Volume(
        (5 * ball + 9 * box).astype(np.uint8), np.eye(4)
    )


def test_two_agents_learn_toy_shapes(zoo, tmp_path):
    (tmp_path / "mine.yaml").write_text(REGISTRY)
    mine = ("--registry", tmp_path / "mine.yaml")
    for seed in range(7):
        image, labels = scene(seed)
        save(tmp_path / f"{seed}.nii", image), save(tmp_path / "truth" / f"{seed}.nii", labels)
    (tmp_path / "manifest.csv").write_text(
        "image,labels\n" + "".join(f"{n}.nii,truth/{n}.nii\n" for n in range(5))
    )
    assert [row["name"] for row in json.loads(zoo("list", "--json", *mine)[1])][-2:] == [
        "shapes",
        "rough-shapes",
    ]

    assert (
        zoo("train", "--pipeline", "shapes", "--data", tmp_path, "--output", tmp_path / "run", *mine)[0] == 0
    )
    unseen = (tmp_path / "5.nii", tmp_path / "6.nii")
    assert zoo("run", *unseen, "--pipeline", tmp_path / "run", "--output", tmp_path / "out")[0] == 0
    out = zoo(
        "evaluate",
        tmp_path / "out",
        tmp_path / "truth",
        "--reference-scheme",
        "ball=5,box=9",
        "--json",
        *mine,
    )[1]
    summary = json.loads(out)["summary"]
    assert [(summary[name]["dsc"]["n"], summary[name]["dsc"]["mean"] > 0.9) for name in ("ball", "box")] == [
        (2, True)
    ] * 2
