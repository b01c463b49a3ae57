"""Measuring the public label maps, which range from healthy knees to the end stage."""

import numpy as np
import pytest

import zoo_core
from tests import public_data
from tests.benchmarks.figures import findings, thickness
from tests.helpers import mirrored, reordered
from tests.knees import save

pytestmark = pytest.mark.real_data


def test_every_map_and_its_mirror_image_pass_with_their_side_and_the_same_thickness(tmp_path):
    items = public_data.label_maps()
    assert len(items) == 60
    for item in items:
        own = zoo_core.measure(item.labels, "oai-uq")
        other = save(tmp_path / "other.nii", reordered(mirrored(item.read()[1]), "SLA"))
        other = zoo_core.measure(other, "oai-uq")
        assert (own.status, own.side, other.status, other.side) == ("ok", "right", "ok", "left"), item.name
        np.testing.assert_allclose(thickness(other), thickness(own), atol=0.01, err_msg=item.name)


def test_loss_at_the_lateral_tibial_rim_between_two_visits(tmp_path):
    maps = [item.labels.resolve() for item in public_data.label_maps("test") if item.person == "9282203"]
    lines = ["labels,subject,visit", *(f"{path},a,{visit}" for visit, path in enumerate(sorted(maps)))]
    (tmp_path / "visits.csv").write_text("\n".join(lines))
    rows = zoo_core.change(tmp_path / "visits.csv", "oai-uq")
    rise = {row["region"]: row["denuded_percent_change"] for row in rows}
    assert 30 <= rise["lateral_tibial"] <= 55 and abs(rise["medial_tibial"]) < 10


@pytest.mark.parametrize("name", ["9135902_96m", "9031426_00m", "9282203_96m"])
def test_images_of_the_most_denuded_knees_are_not_rejected_and_show_their_bare_bone(pipeline, name):
    (item,) = (item for item in public_data.label_maps() if item.name == name)
    _, found = findings(pipeline, public_data.image_of(item, (1.0, 0.5, 0.5))[0])
    assert found.rejection is None and np.isfinite(thickness(found)).all()
    of_map = thickness(zoo_core.measure(item.labels, "oai-uq"), "denuded_percent")
    bare = thickness(found, "denuded_percent")
    assert abs(bare - of_map).max() < 7
    assert bare.max() > 30 or of_map.max() < 30
