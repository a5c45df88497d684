"""Corrupt files, failed writes, unsupported locks and directories of earlier releases."""

import errno
import fcntl
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from studies import have_equal_tables, run_study

import motifscan as ms
from motifscan.study.pipeline import summary


@pytest.fixture
def directory(example_study, tmp_path):
    return shutil.copytree(example_study, tmp_path / "study")


def flip_bit(content, offset):
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


def test_run_recomputes_corrupt_task_files(directory, study_results):
    corruptions = [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: flip_bit(content, 40),
        lambda content: flip_bit(content, len(content) // 3),
        lambda content: flip_bit(content, len(content) - 20),
        lambda content: content[:4] + bytes(100) + content[104:],
    ]
    files, names = sorted(directory.glob("out/tasks/*.parquet")), []
    for file, corrupt in zip(files, corruptions, strict=False):
        names.append(json.loads(pl.read_parquet_metadata(file)["motifscan"])["task"])
        file.write_bytes(corrupt(file.read_bytes()))
    study = run_study(directory)
    assert study.record["tasks_run"] == sorted(names)
    assert have_equal_tables(study, study_results)


@pytest.mark.parametrize("name", ["tasks/checksums.json", "study.json"])
@pytest.mark.parametrize("content", ["", "[1]", '{"version": 2, "files": 7}'])
def test_run_rewrites_corrupt_cache_or_record(directory, study_results, name, content):
    (directory / "out" / name).write_text(content)
    study = run_study(directory)
    assert study.record["tasks_run"] == []
    assert have_equal_tables(study, study_results)


def test_read_cache_rejects_checksum_mismatch(directory):
    inputs = run_study(directory).record["inputs"]
    cache = directory / "out/tasks/checksums.json"
    cache.write_text(cache.read_text().replace(inputs["../genome.fa.gz"], "0" * 64))
    assert run_study(directory).record["inputs"] == inputs


def test_run_keeps_previous_results_after_write_error(directory, study_results, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(summary, "write_explorer", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        run_study(directory, sample=500)
    assert have_equal_tables(ms.study.read(directory / "out"), study_results)
    assert (directory / "out/index.html").exists()
    assert not list(directory.rglob("*.partial"))


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_run_warns_if_locks_are_unsupported(directory, study_results, monkeypatch, code):
    def flock(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.warns(ms.MotifscanWarning, match="has no locks"):
        assert have_equal_tables(run_study(directory), study_results)


def test_run_resumes_in_directory_of_first_release(directory, study_results):
    old = shutil.copytree(Path(__file__).parents[1] / "released/0.1.0/study", directory / "old")
    (old / "discovered.meme").write_text("the user's own")
    with pytest.raises(ms.UsageError, match=r"would overwrite discovered\.meme"):
        run_study(directory, "old")
    (old / "discovered.meme").unlink()
    assert have_equal_tables(run_study(directory, "old"), study_results)
