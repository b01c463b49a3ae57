"""Every command, the Python API and nnU-Net, side by side. Run it on an otherwise idle machine."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.processes import WITHOUT_BFLOAT16, ZOO, measure, python

COHORT = 12


def segmenting(folder, data):
    """Returns the seconds for one scan, and for each of a cohort."""
    scan, cohort, out = folder / "scan.nii.gz", folder / "cohort", folder / "out"
    cohort.mkdir()
    for number in range(COHORT):
        shutil.copy(scan, cohort / f"{number}.nii.gz")

    def run(title, *arguments, **options):
        return measure(f"zoo run, {title}", *ZOO, "run", "--output", out, *arguments, fresh=out, **options)

    single = run("384×384×160 NIfTI", scan, repeats=5)
    each = run(f"{COHORT} of them", cohort, repeats=1) / COHORT
    measure("the same again, when all is done", *ZOO, "run", "--output", out, cohort, repeats=1)
    run("one without bfloat16", scan, variables=WITHOUT_BFLOAT16)
    run(f"{COHORT} without bfloat16", cohort, repeats=1, variables=WITHOUT_BFLOAT16)
    run("ten times the voxels, not compressed", folder / "tenfold.nii", repeats=1)
    run("384×384×160 DICOM", folder / "dicom")
    run("512×512×80 DICOM", data / "scans/dess/dicom")
    run("528×528×18 NIfTI", data / "scans/clinical-fatsat/image.nii.gz")
    run("the phantom, with its rendering", repeats=1)
    measure(
        "Python: load and segment", *python(f"import zoo_core as z; z.load_pipeline().segment({str(scan)!r})")
    )
    return single, each


def other_commands(folder, data):
    maps, scheme = data / "anatomy/oai", ("--scheme", "oai-uq")
    first, later = sorted(maps.glob("9282203_*"))
    (folder / "visits.csv").write_text(f"labels,subject,visit\n{first},a,0\n{later},a,1\n")
    measure("zoo measure, one map", *ZOO, "measure", first, *scheme)
    measure("zoo measure, 20 maps", *ZOO, "measure", *sorted(maps.glob("*.gz"))[:20], *scheme, repeats=1)
    measure("zoo change, two visits", *ZOO, "change", folder / "visits.csv", *scheme)
    pair = (folder / "shifted.nii.gz", folder / "labels.nii.gz")
    measure("zoo evaluate, two maps", *ZOO, "evaluate", *pair, *scheme, "--reference-scheme", "oai-uq")
    measure("zoo check attention-vnet", *ZOO, "check", "attention-vnet", repeats=1)
    for command, *arguments in (("new", "backbone", "my-net"), ("pull", "collab-knee")):
        measure(f"zoo {command}", *ZOO, command, *arguments, "--output", folder / "new", fresh=folder / "new")
    for command in ("--help", "list", "plugins", "show collab-knee"):
        measure(f"zoo {command}", *ZOO, *command.split(), repeats=7)
    measure("import torch", *python("import torch"), repeats=7)


def nnunet(folder):
    variables = {f"nnUNet_{name}": str(folder / name) for name in ("raw", "preprocessed", "results")}
    make = [sys.executable, "-m", "tests.benchmarks.nnunet", folder / "scan.nii.gz"]
    print(subprocess.check_output(make, env=os.environ | variables, text=True).splitlines()[-1])
    predict = python("from nnunetv2.inference.predict_from_raw_data import predict_entry_point as p; p()")
    places = ("-i", folder / "raw/Dataset001_Knee/imagesTr", "-o", folder / "predicted")
    options = ("-d", "1", "-c", "3d_fullres", "-f", "0", "--disable_tta", "-device", "cpu")
    return measure("nnUNetv2_predict", *predict, *places, *options, repeats=1, variables=variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-nnunet", action="store_true", help="which takes minutes")
    arguments, data = parser.parse_args(), Path(os.environ["ZOO_DATA"]).resolve()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        subprocess.run([sys.executable, "-m", "tests.benchmarks.inputs", folder], check=True)
        single, each = segmenting(folder, data)
        other_commands(folder, data)
        if not arguments.without_nnunet:
            theirs = nnunet(folder)
            print(f"Against nnU-Net: {theirs / single:.0f}× for one scan, {theirs / each:.0f}× in a cohort")


if __name__ == "__main__":
    main()
