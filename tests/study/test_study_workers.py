"""Interrupted studies and executors. Events trigger the interruptions, never timers."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from studies import CTCF, have_equal_tables, run_discovery_study, run_study, simulate_study

import motifscan as ms
from motifscan.errors import log
from motifscan.runtime import jobs
from motifscan.study.execution import runner, tasks

STOP_AFTER_TWO_TASKS = """
import multiprocessing, os
from motifscan.cli import main
from motifscan.errors import log

def stop(record):
    if record.msg.startswith("[2/"):
        {}
    return True

log.addFilter(stop)
main()
"""

INTERRUPT_WORKER_AT_STARTUP = """
import os, signal, sys
if "--process-name" in sys.orig_argv:
    print("interrupted a worker", file=sys.stderr)
    os.kill(os.getpid(), signal.SIGINT)
"""

KILL_WORKER_IN_FIRST_TASK = """
import os, signal
from motifscan.study.execution.tasks import TaskFile
TaskFile.write_table = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""


def run_command(python_arguments, example, output, threads, **environment):
    """Run the study command, and wait until it and all its workers have closed stderr."""
    sheets = [example / "datasets.csv", example / "motifs.csv"]
    return subprocess.run(
        [
            sys.executable,
            *python_arguments,
            "study",
            "run",
            *sheets,
            "-o",
            output,
            f"--threads={threads}",
        ],
        capture_output=True,
        text=True,
        start_new_session=True,
        env=os.environ | environment,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("stop", "threads", "status"),
    [
        pytest.param("os.killpg(0, 2)", 1, 130, id="ctrl-c"),
        pytest.param("os.killpg(0, 2)", 2, 130, id="ctrl-c with workers"),
        pytest.param("os.killpg(0, 15)", 2, 143, id="all terminated"),
        pytest.param("os.killpg(0, 9)", 1, -9, id="killed"),
        pytest.param("os.kill(os.getpid(), 9)", 2, -9, id="only the parent killed"),
        pytest.param(
            "os.kill(multiprocessing.active_children()[0].pid, 9)", 2, 1, id="one worker killed"
        ),
    ],
)
def test_run_resumes_after_interruption(
    example_study, study_results, tmp_path, stop, threads, status
):
    python_arguments = ["-c", STOP_AFTER_TWO_TASKS.format(stop)]
    stopped = run_command(python_arguments, example_study, tmp_path, threads)
    assert "Traceback" not in stopped.stdout + stopped.stderr
    assert stopped.returncode == status
    assert ("a worker died" in stopped.stderr) == (status == 1)
    assert status == -9 or not list(tmp_path.rglob("*.partial"))
    with pytest.raises(ms.InputError, match="interrupted"):
        ms.study.read(tmp_path)
    completed_count = len(list(tmp_path.glob("tasks/*.parquet")))
    study = run_study(example_study, tmp_path, threads=2)
    assert completed_count >= 2
    assert len(study.record["tasks_run"]) == len(study.record["task_seconds"]) - completed_count
    assert have_equal_tables(study, study_results)


def test_workers_ignore_sigint_during_startup(example_study, study_results, tmp_path, write):
    write("sitecustomize.py", INTERRUPT_WORKER_AT_STARTUP)
    output = tmp_path / "out"
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    result = run_command(["-m", "motifscan"], example_study, output, 2, PYTHONPATH=python_path)
    assert (result.returncode, result.stderr.count("interrupted a worker")) == (0, 2), result.stderr
    assert have_equal_tables(ms.study.read(output), study_results)


def test_run_accepts_custom_executor(example_study, study_results, tmp_path):
    with ThreadPoolExecutor(3) as executor:
        assert have_equal_tables(
            run_study(example_study, tmp_path, executor=executor), study_results
        )


def test_dask_results_are_unchanged_by_killed_worker(example_study, study_results, tmp_path, write):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(scheduler_port=0, **options))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        for extra in ([], ["--preload", write("die.py", KILL_WORKER_IN_FIRST_TASK)]):
            worker = stack.enter_context(subprocess.Popen([*command, *extra], cwd=tmp_path))
            stack.callback(worker.kill)
        stack.enter_context(distributed.Client(cluster)).wait_for_workers(2, timeout=120)
        study = run_study(example_study, tmp_path / "out", scheduler=cluster.scheduler_address)
        assert worker.wait(120) == -signal.SIGKILL
    assert have_equal_tables(study, study_results)


@pytest.fixture
def cluster():
    """Yield an in-process scheduler without workers."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **options) as cluster:
        yield cluster


def test_run_warns_while_waiting_for_dask_workers(cluster, tmp_path, monkeypatch):
    def start_worker(message):
        assert message.startswith("Waiting for workers")
        cluster.scale(1)

    monkeypatch.setattr(runner, "_HEALTH_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(log, "warning", start_worker)
    simulate_study(tmp_path, {"X": (CTCF, CTCF, CTCF)})
    study = run_discovery_study(tmp_path, count=1, scheduler=cluster.scheduler_address)
    assert have_equal_tables(study, run_discovery_study(tmp_path, output="local", count=1))


def test_run_reports_lost_scheduler_in_one_line(cluster, example_study, tmp_path):
    command = [sys.executable, "-m", "motifscan", "study", "run", example_study / "datasets.csv"]
    command += ["--discover", "-o", tmp_path, "--scheduler", cluster.scheduler_address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as study:
        assert study.stderr.readline().startswith("Waiting for workers")
        cluster.close()
        (error,) = study.stderr.read().splitlines()
    assert error.startswith("error: lost the Dask scheduler")
    assert study.returncode == 1


class DelayedFileExecutor(ThreadPoolExecutor):
    """Hides each result file until `reveal_file` is called."""

    def __init__(self):
        super().__init__(1)
        self.hidden = []

    def submit(self, task, threads):
        def run_and_hide_files():
            failures = task(threads)
            self.hidden += [r.path.rename(r.path.with_suffix(".late")) for r in task.results]
            return failures

        return super().submit(run_and_hide_files)

    def reveal_file(self, _seconds):
        path = self.hidden.pop()
        path.rename(path.with_suffix(".parquet"))


def test_run_waits_for_delayed_task_files(example_study, study_results, tmp_path, monkeypatch):
    with DelayedFileExecutor() as executor:
        monkeypatch.setattr(
            tasks, "time", SimpleNamespace(**vars(time) | {"sleep": executor.reveal_file})
        )
        assert have_equal_tables(
            run_study(example_study, tmp_path, executor=executor), study_results
        )


def test_run_fails_on_task_file_timeout(example_study, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "NFS_TIMEOUT_SECONDS", 0)
    with (
        DelayedFileExecutor() as executor,
        pytest.raises(ms.study.StudyError, match="result is missing"),
    ):
        run_study(example_study, tmp_path, executor=executor)


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "NSLOTS"])
def test_thread_count_respects_batch_allocation(variable, monkeypatch):
    monkeypatch.setattr(jobs, "_count_allowed_cores", lambda _: 64)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    monkeypatch.delenv("NSLOTS", raising=False)
    for allocation, expected in {"4": 4, "500": 64, "0": 64, "many": 64, "": 64}.items():
        monkeypatch.setenv(variable, allocation)
        assert jobs.get_thread_count() == expected
    monkeypatch.setenv(variable, "4")
    with jobs.use_threads(8):
        assert jobs.get_thread_count() == 8
