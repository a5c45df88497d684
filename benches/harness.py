"""Shared benchmark code: reference data, timers and Markdown output."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

for variable in ("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

from isolated.common import encode_array, time_job  # noqa: E402

import motifscan as ms  # noqa: E402

warnings.simplefilter("ignore")

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = Path(os.getenv("MOTIFSCAN_REFERENCE", ROOT.parent / "shared/reference")).resolve()
CHR20 = REFERENCE / "scanning/data/GRCh37_chr20.fa.gz"


@functools.cache
def load_chr20():
    return ms.read_sequences(CHR20)[0]


def time_isolated(package, job, **inputs):
    """Return the CPU seconds of `job` in isolated/time_PACKAGE.py, run in its own environment."""
    uv = shutil.which("uv", path=ROOT / ".uv/bin") or "uv"
    script = ROOT / f"benches/isolated/time_{package}.py"
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        file.write(json.dumps(inputs, default=encode_array))
        file.flush()
        stdout = subprocess.check_output([uv, "run", "--quiet", "--script", script, job, file.name])
    return float(stdout.split()[-1])


class Usage(NamedTuple):
    cpu: float
    wall: float
    peak: float
    """In MB of 2^20 bytes."""


def measure_command(*arguments, runs=1, python=sys.executable, output=None):
    """Return the minimum of each cost over `runs` processes. Delete `output` before each."""
    # A child's peak RSS starts at its parent's, so a small parent process measures it.
    launcher = [sys.executable, "-S", "-c", _MEASURE_SCRIPT, Path(python).parent / "motifscan"]
    environment = {
        name: value for name, value in os.environ.items() if not name.endswith("_THREADS")
    }
    # An installed package has its bytecode, which a checkout may lack.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = str(ROOT / "target/bytecode")
    results = []
    for _ in range(runs):
        if output:
            output.unlink(missing_ok=True)
        process = subprocess.run(
            [*launcher, *map(str, arguments)], env=environment, capture_output=True
        )
        if process.returncode:
            sys.exit(process.stderr.decode())
        results.append(map(float, process.stdout.split()))
    return Usage(*map(min, zip(*results, strict=True)))


_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1024)
"""


def print_row(*cells):
    strings = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(strings), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def compare_timings(label, job, baseline_seconds):
    """Time `job`, print it with `baseline_seconds` and their ratio, and return its seconds."""
    job_seconds = time_job(job)
    print_row(label, job_seconds, baseline_seconds, f"{baseline_seconds / job_seconds:.3g}x")
    return job_seconds


def run_cases(namespace, optional=()):
    """Call `measure_NAME` of `namespace`, in a temporary working directory, for each argument NAME.

    Without arguments, run every case that is not in `optional`.
    """
    cases = {
        name.removeprefix("measure_"): function
        for name, function in namespace.items()
        if name.startswith("measure_") and function is not measure_command
    }
    if unknown := [name for name in sys.argv[1:] if name not in cases]:
        sys.exit(f"unknown cases {unknown}; expected any of {list(cases)}")
    for name in sys.argv[1:] or [name for name in cases if name not in optional]:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            cases[name]()
