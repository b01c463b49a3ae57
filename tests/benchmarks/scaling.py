"""How time and memory grow with the cases of a cohort, and with the steps and cases of a training run."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.processes import ZOO, measure, python

PREPARE = """
from pathlib import Path
from tests import knees, small_cases
folder = Path({folder!r})
small_cases.small_pipeline(folder / "weights")
for count in (20, 200):
    small_cases.small_cohort(folder / f"cohort-{{count}}", count)
for count in (8, 80):
    knees.nnunet(folder / f"pairs-{{count}}", count, make=lambda n: knees.knee.__wrapped__(n, (2, 1, 1)))
"""


def cohorts(folder):
    for count in (20, 200):
        run = (*ZOO, "run", "--pipeline", folder / "weights", "--output", folder / f"out-{count}")
        measure(f"{count} small cases, a tenth bad", *run, folder / f"cohort-{count}", repeats=1, status=1)


def reruns(folder):
    """The finished cases are copies of one, each under the id and the stamp of an input of its own."""
    from zoo_core.results.sources import Source

    scan, inputs, out = folder / "cohort-20" / "001.nii.gz", folder / "many", folder / "finished"
    (model,) = (folder / "out-20").glob("001-*")
    record, made = json.loads((model / "result.json").read_text()), 0
    labels = (model / "labels.nii.gz").read_bytes()
    inputs.mkdir()
    for count in (500, 5_000, 50_000):
        for number in range(made, count):
            source = Source.at(inputs / f"{number}.nii.gz")
            os.link(scan, source.places[0])
            own = {"case": source.id, "siblings": [source.id], "input": source.named, "stamp": source.stamp()}
            own["location"] = source.location
            own["files"] = {"labels.nii.gz": record["files"]["labels.nii.gz"]}
            (out / source.id).mkdir(parents=True)
            (out / source.id / "labels.nii.gz").write_bytes(labels)
            (out / source.id / "result.json").write_text(json.dumps(record | own))
        made, run = count, (*ZOO, "run", "--pipeline", folder / "weights", "--output", out, inputs)
        measure(f"a rerun over {count:,} finished cases", *run, repeats=1)


def training(folder):
    for cases, steps in ((8, 200), (8, 2000), (80, 200)):
        command = (*ZOO, "train", "--pipeline", "coarse-knee", "--data", folder / f"pairs-{cases}")
        settings = f"training.localizer={{steps: {steps}, patch: [24, 24, 24], validation_samples: 4}}"
        options = ("--set", settings, "--output", folder / "run")
        measure(
            f"training on {cases} pairs, {steps} steps", *command, *options, repeats=1, fresh=folder / "run"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        subprocess.run(python(PREPARE.format(folder=temporary)), check=True)
        for benchmark in (cohorts, training, reruns):
            benchmark(Path(temporary))
