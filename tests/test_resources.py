"""Runs respect the limits of disk, address space and cores, and work in process pools."""

import os
import pickle
import subprocess
import sys

import pytest

import motifscan as ms
from motifscan.study.execution.directory import Study, StudyError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits or fork")


def run_python(*arguments, limit=None, **options):
    def set_limit():
        import resource

        resource.setrlimit(getattr(resource, limit[0]), (limit[1], limit[1]))

    command = [sys.executable, *map(str, arguments)]
    options |= {"preexec_fn": limit and set_limit, "timeout": 300}
    return subprocess.run(command, capture_output=True, text=True, **options)


@linux_only
@pytest.mark.parametrize("name", ["x.h5ad", "x.mtx"])
def test_score_reports_full_disk_and_keeps_previous_files(tmp_path, name):
    ms.score_matrix("jaspar:TP73", ["ACGT" * 10], output=tmp_path / name)
    expected = {path: path.read_bytes() for path in tmp_path.iterdir()}
    arguments = ["score", "jaspar:CTCF", "example:tp73", "--method", "count", "-o", tmp_path / name]
    process = run_python("-m", "motifscan", *arguments, "-q", limit=("RLIMIT_FSIZE", 10_000))
    assert (process.returncode, process.stderr.count("\n")) == (1, 1), process.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


@linux_only
def test_analyze_fits_in_documented_address_space(tmp_path):
    arguments = ["example:tp73", "-g", "example:genome", "--motifs", "jaspar:TP73", "--count", 1]
    arguments += ["--threads", 2, "-o", tmp_path]
    process = run_python("-m", "motifscan", "analyze", *arguments, limit=("RLIMIT_AS", 2**31))
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_polars_uses_granted_cores(variable):
    environment = {key: value for key, value in os.environ.items() if key != "POLARS_MAX_THREADS"}
    script = (
        "import polars, motifscan.runtime.jobs as jobs;"
        "print(jobs.get_thread_count(), polars.thread_pool_size())"
    )
    assert run_python("-c", script, env=environment | {variable: "1"}).stdout == "1 1\n"


@linux_only
@pytest.mark.parametrize(("top_import", "expected"), [("import motifscan", "4"), ("", "spawn")])
def test_forkserver_pool_never_hangs(write, top_import, expected):
    script = f"""
import multiprocessing
import polars as pl
{top_import}
REGIONS = pl.DataFrame({{"chrom": "chr20_piece", "start": [50, 10], "end": 90}}).sort("start")
def count_scores():
    import motifscan as ms
    try:
        return len(ms.score("jaspar:MA0139.2,MA0079.5", REGIONS, genome="example:chr20"))
    except ms.UsageError as error:
        return error
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(pool.apply_async(count_scores).get(120))
"""
    assert expected in run_python(write("pool.py", script)).stdout


def test_report_pickles_to_same_page(tmp_path):
    report = ms.Report("Title")
    ms.spacing("iupac:RCATGY", anchor="iupac:RCATGY", positives="example:tp73", report=report)
    copy = pickle.loads(pickle.dumps(report))
    report.write(tmp_path / "expected.html")
    copy.write(tmp_path / "actual.html")
    assert (tmp_path / "actual.html").read_bytes() == (tmp_path / "expected.html").read_bytes()
    assert copy.results[0].frames()["gaps"].equals(report.results[0].frames()["gaps"])


def test_study_error_pickles(tmp_path):
    error = StudyError(Study(tmp_path, {"failures": {"task": "reason"}}))
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.study) == (str(error), error.study)
