"""Wall time and peak memory of whole processes, on Linux.

A child's peak memory starts from its parent's, so the benchmarks that use this import no torch themselves.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time

ZOO = (sys.executable, "-m", "zoo_core")
WITHOUT_BFLOAT16 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


def python(code):
    return sys.executable, "-c", code


def measure(title, *command, repeats=3, fresh=None, variables=None, status=0):
    """Print and return the median seconds. The folder `fresh` is removed before each run."""
    seconds, peak, quiet = [], 0, subprocess.DEVNULL
    for _ in range(repeats):
        if fresh:
            shutil.rmtree(fresh, ignore_errors=True)
        start, environment = time.perf_counter(), os.environ | (variables or {})
        process = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet, env=environment)
        _, ending, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        peak = max(peak, usage.ru_maxrss)
        if os.waitstatus_to_exitcode(ending) != status:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
    print(f"{title:52} {statistics.median(seconds):7.2f} s {peak * 1024 / 1e9:5.2f} GB", flush=True)
    return statistics.median(seconds)
