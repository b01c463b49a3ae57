"""Wall time and peak memory of whole processes. Run it on an otherwise idle Linux machine."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 5
COHORT = 6
ZOO = (sys.executable, "-m", "zoo_core")

# Made in a process of its own: a child's peak memory starts from its parent's.
PREPARE = """
import sys
from pathlib import Path
from tests import public_data
from zoo_core import Volume
from zoo_core.imaging.nifti import write_nifti
from tests.helpers import reordered
volume = next(public_data.rendered("val"))[1].volume
write_nifti(Path(sys.argv[1]), reordered(Volume((volume.voxels * 300).astype("int16"), volume.affine), "PIL"))
"""


def measure(title, *command, repeats=REPEATS):
    seconds, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss)
        if status:
            raise SystemExit(f"{title} failed")
    print(f"{title:44} {statistics.median(seconds):6.2f} s {peak * 1024 / 1e9:5.2f} GB", flush=True)


def main():
    scans = Path(os.environ["ZOO_DATA"], "scans")
    with tempfile.TemporaryDirectory() as temporary:
        cohort, run = Path(temporary, "cohort"), (*ZOO, "run", "--output", Path(temporary, "out"))
        cohort.mkdir()
        scan = cohort / "0.nii.gz"
        subprocess.run([sys.executable, "-c", PREPARE, scan], check=True)
        for number in range(1, COHORT):
            shutil.copy(scan, cohort / f"{number}.nii.gz")
        measure("zoo run, 384×384×160 NIfTI", *run, scan)
        measure(f"zoo run, {COHORT} of them", *run, cohort, repeats=1)
        measure("zoo run, 512×512×80 DICOM", *run, scans / "dess" / "dicom")
        measure("zoo run, 528×528×18 NIfTI", *run, scans / "clinical-fatsat" / "image.nii.gz")
        measure("zoo run, the phantom", *run, repeats=1)
        for fast in (True, False):
            code = f"import zoo_core; zoo_core.load_pipeline(fast={fast}).segment({str(scan)!r})"
            measure(f"Python API, 384×384×160 NIfTI, fast={fast}", sys.executable, "-c", code, repeats=3)
    measure("zoo --help", *ZOO, "--help")
    measure("zoo list", *ZOO, "list")
    measure("import torch", sys.executable, "-c", "import torch")


if __name__ == "__main__":
    main()
