"""In a forked process, a call returns its result or raises immediately. It never deadlocks."""

import multiprocessing
import subprocess
import sys

import polars as pl
import pytest

import motifscan as ms

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")

CTCF, DNA = "jaspar:CTCF", "example:chr20"
REGION = ["chr20_piece:1000-90000"]

FORK_SAFE_CALLS = {
    "no_overlaps": lambda: ms.scan(CTCF, DNA, no_overlaps=True).rows(),
    "qvalues": lambda: ms.scan(CTCF, "example:tp73", qvalues=True, matched=True).rows(),
    "err": lambda: ms.scan(CTCF, DNA, err=1e-3, calibration=DNA).rows(),
    "score": lambda: ms.score(CTCF, "example:tp73").rows(),
    "shuffles": lambda: list(ms.negatives("example:tp73")),
    "gff3": lambda: ms.write_hits(ms.scan(CTCF, DNA), "h.gff3.gz"),
}
FORK_UNSAFE_CALLS = {
    "regions": lambda: ms.scan(CTCF, REGION, genome=DNA),
    "regions_file": lambda: ms.scan(CTCF, "r.bed", genome=DNA),
    "parquet": lambda: ms.write_hits(ms.scan_batches(CTCF, DNA), "h.parquet"),
    "mtx": lambda: ms.score_matrix(CTCF, "example:tp73", output="x.mtx"),
    "h5ad": lambda: ms.score_matrix(CTCF, "example:tp73", sparse=True, output="x.h5ad"),
    "thresholds": lambda: ms.Scanner(CTCF).thresholds(),
    "evaluate": lambda: ms.evaluate(CTCF, "example:tp73"),
    "fasta": lambda: ms.read_sequences(DNA).write("s.fa"),
}


def call_by_name(name):
    return (FORK_SAFE_CALLS | FORK_UNSAFE_CALLS)[name]()


@pytest.fixture
def call_in_fork(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.bed").write_text("chr20_piece\t1000\t90000\n")
    pl.DataFrame({"a": [2, 1]}).sort("a")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        yield lambda name: pool.apply_async(call_by_name, [name]).get(60)


@pytest.mark.parametrize("name", FORK_SAFE_CALLS)
def test_fork_safe_call_returns_same_result_in_fork(call_in_fork, name):
    assert call_in_fork(name) == call_by_name(name)


@pytest.mark.parametrize("name", FORK_UNSAFE_CALLS)
def test_fork_unsafe_call_raises_and_suggests_spawn(call_in_fork, name):
    with pytest.raises(ms.UsageError, match="spawn"):
        call_in_fork(name)


def test_fork_unsafe_call_succeeds_if_parent_has_no_polars_pool():
    script = f"""
import multiprocessing, motifscan as ms, polars
def count_hits():
    return len(ms.scan({CTCF!r}, {REGION}, genome={DNA!r}))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(count_hits).get(60) == count_hits()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
