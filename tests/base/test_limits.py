"""Small files that would take gigabytes or minutes. All are tried in one process, with little of either."""

import bz2
import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
import zlib

import nibabel
import numpy as np
import pytest
from pydicom import uid

from tests.helpers import VOLUME, write_dicom
from tests.imaging.test_dicom import edited
from tests.knees import save
from tests.small_cases import small_pipeline, small_scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are set through Linux's /proc")
MEGABYTE = bytes(1_000_000)
CAPPED = """
import json, re, resource, signal, sys
import nrrd, SimpleITK, torch, zoo_core.cohorts.running, zoo_core.imaging.dicom.sorting, zoo_core
torch.set_num_threads(1)
used = 1024 * int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 600_000_000,) * 2)
outcomes = {}
for name in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 5)  # of the processor's time; the signal ends the process
    try:
        if name.endswith(".yaml"):
            with zoo_core.using_registry(name):
                zoo_core.list_pipelines()
        elif name.startswith("./"):
            zoo_core.load_pipeline(name).segment("scan.nii")
        else:
            zoo_core.read_scan(name)
    except zoo_core.ZooError as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
"""
CAUSES = {
    "declared.nii": "it declares 8,000,000,000 bytes",
    "declared.nii.gz": "it declares 8,000,000,000 bytes",
    "declared.nrrd": "it declares 8,000,000,000 bytes",
    "declared.mha": "it declares 8,000,000,000 bytes",
    "gzip.nrrd": "inflates past the 512 bytes",
    "bzip2.nrrd": "inflates past the 512 bytes",
    "zeros.zip": "over the limit of 200 times its size",
    "zeros.tar.gz": "over the limit of 200 times its size",
    "zeros.dcm": "zeros.dcm has no ImagePositionPatient",
    "deflated": "over the limit of 200 times its size",
    "aliases.yaml": "over the limit of 100,000 values",
    "endless.yaml": "over the limit of 100,000 values",
    "nested.yaml": "deeper than the limit of 40 levels",
    "./wide": "far more parameters than its weights hold",
    "./wider": "less than or equal to 4096",
    "./deep": "less than or equal to 32",
    "./roi": "over the limit of 128,000,000 voxels",
    "./coarse": "over a network's limit of 128,000,000",
    "./fine": "over a network's limit of 128,000,000",
}


def write_volumes(folder):
    header = nibabel.Nifti1Image(np.zeros((2, 2, 2)), np.eye(4)).header
    header.set_data_shape((1000, 1000, 1000))
    (folder / "declared.nii").write_bytes(header.binaryblock + bytes(1000))
    (folder / "declared.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    nrrd = "NRRD0004\ntype: {}\ndimension: 3\nspace: RAS\nsizes: {}\nendian: little\nencoding: {}\n"
    nrrd += "space directions: (1,0,0) (0,1,0) (0,0,1)\n\n"
    (folder / "declared.nrrd").write_bytes(
        nrrd.format("double", "1000 1000 1000", "gzip").encode() + bytes(99)
    )
    for name, module in (("gzip", gzip), ("bzip2", bz2)):
        opening = nrrd.format("uchar", "8 8 8", name).encode()
        (folder / f"{name}.nrrd").write_bytes(opening + module.compress(MEGABYTE) * 1000)
    (folder / "declared.mha").write_text(
        "NDims = 3\nDimSize = 1000 1000 1000\nElementSpacing = 1 1 1\nTransformMatrix = 1 0 0 0 1 0 0 0 1\n"
        "ElementType = MET_DOUBLE\nElementDataFile = LOCAL\n"
    )


def write_archives(folder):
    with (folder / "zeros.dcm").open("wb") as file:
        file.write(bytes(128) + b"DICM"), file.truncate(300_000_000)
    with zipfile.ZipFile(folder / "zeros.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(folder / "zeros.dcm", "a")
    info = tarfile.TarInfo("a")
    info.size = 1_000_000_000
    (folder / "zeros.tar.gz").write_bytes(gzip.compress(info.tobuf()) + gzip.compress(MEGABYTE) * 1000)
    paths = write_dicom(folder / "deflated", VOLUME)
    edited(
        paths[:1],
        lambda item: item.file_meta.update({"TransferSyntaxUID": uid.DeflatedExplicitVRLittleEndian}),
    )
    content, deflater = paths[0].read_bytes(), zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = deflater.compress(MEGABYTE) + deflater.flush(zlib.Z_FULL_FLUSH)
    paths[0].write_bytes(content[: 144 + int.from_bytes(content[140:144], "little")] + block * 1000)


def write_settings(folder):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(11))
    (folder / "aliases.yaml").write_text(f"version: 1\na0: &a0 x\n{levels}")
    (folder / "endless.yaml").write_text("version: 1\npipelines: &a {x: *a}")
    (folder / "nested.yaml").write_text("[" * 900 + "]" * 900)
    sound = small_pipeline(folder / "sound")
    save(folder / "scan.nii", small_scan())
    for name, place, value in (
        ("wide", ("localizer", "options", "widths"), [4096, 4096]),
        ("wider", ("localizer", "options", "widths"), [10**6, 10**6]),
        ("deep", ("localizer", "options", "convolutions"), [10**9, 1]),
        ("roi", ("agents", "blob", "roi"), [4000, 4000, 4000]),
        ("coarse", ("grid", "coarse_spacing_mm"), [0.01] * 3),
        ("fine", ("grid", "spacing_mm"), [0.01] * 3),
    ):
        path = shutil.copytree(sound, folder / name) / "config.json"
        manifest = json.loads(path.read_text())
        section = manifest["pipeline"]
        for key in place[:-1]:
            section = section[key]
        section[place[-1]] = value
        path.write_text(json.dumps(manifest))


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    write_volumes(folder), write_archives(folder), write_settings(folder)
    done = subprocess.run([sys.executable, "-c", CAPPED, *CAUSES], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CAUSES)
def test_it_is_refused_with_little_memory_and_time(refusals, name):
    assert CAUSES[name] in refusals[name]
