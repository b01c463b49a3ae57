"""A meniscus takes a row in the table of tissues, an entry in the registry, and labelled data."""

import json

import numpy as np
import pytest
from scipy import ndimage

import zoo_core
from tests import knees
from tests.helpers import agreement, hashes
from zoo_core import InputError, Volume
from zoo_core.evaluation.metrics import dice
from zoo_plugins.knee import tissues

ENTRY = """
version: 1
pipelines:
  with-meniscus:
    extends: collab-knee
    agents:
      meniscus: {label: 4, roi: [144, 208, 96]}
"""
SHORT = {
    "training.localizer": {
        "steps": 100,
        "batch": 1,
        "replayed": 0,
        "patch": [64, 48, 32],
        "validation_samples": 0,
    },
    "training.localizer.optimizer.lr": 0.001,
    "training.agents": {
        "steps": 60,
        "batch": 1,
        "replayed": 0,
        "patch": [16, 64, 32],
        "validation_samples": 0,
    },
    "training.agents.optimizer.lr": 0.002,
    "training.data.options": {"val_share": 0},
}


def knee_with_meniscus(seed):
    """The meniscus is the wedge between the femoral and the tibial plate, and is the only label."""
    image, labels = knees.knee(seed, (1.4, 1.0, 1.0))
    near = [ndimage.distance_transform_edt(labels.voxels != n, labels.grid.spacing) < 4 for n in (1, 2)]
    wedge = near[0] & near[1] & (labels.voxels == 0)
    return image, Volume(wedge.astype(np.uint8), labels.affine)


def test_a_fourth_agent_learns_while_the_other_three_keep_their_weights(tmp_path, monkeypatch, pipeline):
    row = tissues.Tissue("meniscus", 25_000, ("74135004", "Meniscus"), ("menisci",))
    monkeypatch.setattr(tissues, "TABLE", [*tissues.TABLE, row])
    (tmp_path / "mine.yaml").write_text(ENTRY)
    data = knees.nnunet(tmp_path / "data", 1, {"femoral": 1}, make=knee_with_meniscus)
    with zoo_core.using_registry(tmp_path / "mine.yaml"):
        with pytest.raises(InputError, match="'meniscus' is new, but the data does not label it"):
            zoo_core.train("with-meniscus", data, tmp_path / "refused", SHORT, start_from="collab-knee")
        described = json.loads((data / "dataset.json").read_text())
        (data / "dataset.json").write_text(
            json.dumps(described | {"labels": {"background": 0, "Menisci": 1}})
        )
        assert zoo_core.train("with-meniscus", data, tmp_path / "run", SHORT, start_from="collab-knee")

    kept = {name for name, digest in hashes(tmp_path / "run").items() if pipeline.hashes.get(name) == digest}
    assert kept == {f"agent-{name}.safetensors" for name in tissues.CARTILAGES}
    (image, truth), trained = knee_with_meniscus(0), zoo_core.load_pipeline(tmp_path / "run")
    segmentation = trained.segment(image)
    assert dice(segmentation.labels.voxels == 4, truth.voxels == 1) > 0.5
    assert agreement(segmentation.labels.voxels, pipeline.segment(image).labels.voxels) > 0.85
    figures = trained.analyses.measure(segmentation.as_structures()).measurements["meniscus"]
    assert figures["volume_mm3"] == pytest.approx((segmentation.labels.voxels == 4).sum() * 1.4, rel=1e-3)
