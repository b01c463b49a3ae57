"""A case is measured by its own analyses, of which a pipeline can have several."""

import json

import numpy as np
import pytest

import zoo_core
from tests.helpers import write_enhanced
from tests.knees import save
from tests.small_cases import small_pipeline, small_scan
from zoo_core import UsageError, Volume
from zoo_core.imaging.nifti import read_nifti
from zoo_core.interfaces import AnalysisPlugin, Findings, Quantity
from zoo_core.registry import plugins


class Counting(AnalysisPlugin):
    interface_version = 1

    def analyse(self, scan, segmentation):
        return self.measure(segmentation.as_structures())

    def measure(self, structures, stated_side=None):
        mask = structures.masks["blob"]
        figures = {"size_mm": round(mask.volume_mm3) / 1000 if mask else 0}
        quantities = {"size_mm": Quantity("size", "ml", 3)}
        return Findings(
            {"blob": figures, "blob_rim": figures}, quantities=quantities, main_regions=("blob_rim",)
        )


class Decay(AnalysisPlugin):
    interface_version = 1
    needs_all_echoes = True

    def analyse(self, scan, segmentation):
        first, *_, last = (echo.volume.voxels.mean() for echo in scan.all_echoes)
        return Findings({"blob": {"decay": round(float(last / first), 2)}})


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    own, load, listed = {"counting": Counting, "decay": Decay}, plugins.load, plugins.installed
    infos = tuple(plugins.PluginInfo("analysis", name, "ours", "1") for name in own)
    monkeypatch.setattr(plugins, "load", lambda kind, name: own.get(name) or load(kind, name))
    monkeypatch.setattr(plugins, "installed", lambda kind: listed(kind) + infos * (kind == "analysis"))


def run(tmp_path, scan, **settings):
    pipeline = zoo_core.load_pipeline(small_pipeline(tmp_path / "weights"), settings)
    (result,) = zoo_core.run(pipeline, scan, tmp_path / "out")
    return result, tmp_path / "out" / result.case


def correct(case):
    labels = read_nifti(case / "labels.nii.gz")
    voxels = np.zeros_like(labels.voxels)
    voxels[2:7, 2:7, 2:7] = 1
    save(case / "labels.nii.gz", Volume(voxels, labels.affine))


def test_another_organs_case_is_measured_and_shown_as_its_analysis_declares(zoo, tmp_path):
    _, case = run(tmp_path, save(tmp_path / "a.nii", small_scan()), analysis="counting")
    correct(case)
    status, out, _ = zoo("measure", case)
    assert status == 0 and out.split()[-5:] == ["size", "region", "ml", "blob_rim", "1.000"]
    record = json.loads((case / "result.json").read_text())
    assert (record["status"], record["measurements"]["blob"]) == ("ok", {"size_mm": 1.0})
    (tmp_path / "visits.csv").write_text(f"labels,subject,visit\n{case},a,1\n{case},a,2\n")
    problems = []
    assert not list(zoo_core.change(tmp_path / "visits.csv", on_problem=problems.append))
    assert "its side cannot be told" in problems[0]


@pytest.mark.parametrize("named", [[], ["--pipeline", "collab-knee"]])
def test_a_case_is_never_overwritten_by_an_analysis_that_is_not_for_it(zoo, tmp_path, named):
    _, case = run(tmp_path, save(tmp_path / "a.nii", small_scan()))
    correct(case)
    before = (case / "result.json").read_bytes()
    assert zoo("measure", case, *named)[0] == 2 and (case / "result.json").read_bytes() == before


def test_several_analyses_of_which_one_gets_every_echo(tmp_path):
    first = small_scan()
    write_enhanced(tmp_path / "echoes", {10: first, 20: Volume(first.voxels // 4, first.affine)})
    result, case = run(tmp_path, tmp_path / "echoes", analysis="counting", further_analyses=["decay"])
    assert result.measurements["blob"]["decay"] == 0.25 and "size_mm" in result.measurements["blob"]
    assert zoo_core.measure(case).measurements == result.measurements
    correct(case)
    corrected = zoo_core.measure(case)
    assert (
        "decay" not in corrected.measurements["blob"]
        and "decay analysis needs the scan" in corrected.doubts[0]
    )

    pipeline = zoo_core.load_pipeline(tmp_path / "weights", {"analysis": "decay"})
    scan = zoo_core.read_scan(tmp_path / "echoes")
    assert pipeline.analyse(tmp_path / "echoes", pipeline.segment(scan)).measurements["blob"]["decay"] == 0.25
    with pytest.raises(UsageError, match="all_echoes=True"):
        pipeline.analyse(scan, pipeline.segment(scan))


def test_two_analyses_cannot_give_the_same_figure(tmp_path):
    scan = save(tmp_path / "a.nii", small_scan())
    result, _ = run(tmp_path, scan, analysis="counting", further_analyses=["counting"])
    assert result.status == "failed" and "both give the figure 'size_mm'" in result.reason
