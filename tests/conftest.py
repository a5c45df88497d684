import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import motifscan as ms

REFERENCE = Path(
    os.environ.get("MOTIFSCAN_REFERENCE", Path(__file__).parents[2] / "shared/reference")
)
COMMAND = [sys.executable, "-m", "motifscan"]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a test that would be skipped.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "reference" in item.fixturenames:
            item.add_marker("reference")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE.is_dir():
        pytest.skip("the reference data is absent; set MOTIFSCAN_REFERENCE to its directory")
    return REFERENCE


@pytest.fixture(scope="session")
def chr20_path(reference):
    return reference / "scanning/data/GRCh37_chr20.fa.gz"


@pytest.fixture(scope="session")
def chr20(chr20_path):
    return ms.read_sequences(chr20_path)[0]


@pytest.fixture(scope="session")
def jaspar():
    return ms.read_motifs("jaspar:vertebrates")


@pytest.fixture(scope="session")
def ctcf(jaspar):
    return jaspar["MA0139.2"]


@pytest.fixture(scope="session")
def example_sequence():
    return ms.read_sequences("example:chr20")[0]


@pytest.fixture(scope="session")
def example_study(tmp_path_factory):
    """Return the directory of the simulated study, with its results in `out`."""
    directory = tmp_path_factory.mktemp("study")
    ms.study.example(directory)
    ms.study.run(directory / "datasets.csv", directory / "motifs.csv", directory / "out", threads=1)
    return directory


@pytest.fixture(scope="session")
def study_results(example_study):
    return ms.study.read(example_study / "out")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


class CommandResult:
    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr

    @property
    def table(self):
        assert self.code == 0, self.stderr
        return pl.read_csv(self.stdout, separator="\t", quote_char=None, infer_schema_length=None)

    def assert_error(self, code, *substrings):
        """Assert the exit code, and a single error line that contains every substring."""
        errors = [line for line in self.stderr.splitlines() if line.lower().startswith("error:")]
        assert (self.code, len(errors)) == (code, 1), self.stderr
        assert "Traceback" not in self.stderr
        for substring in substrings:
            assert substring in errors[0]


@pytest.fixture
def cli(tmp_path):
    """Run a command in `tmp_path`: in this process, or in a subprocess if `stdin` is set."""
    from motifscan.cli import app

    def run_command(*arguments, stdin=None):
        arguments = list(map(str, arguments))
        if stdin is not None:
            process = subprocess.run(
                [*COMMAND, *arguments], input=stdin, capture_output=True, cwd=tmp_path
            )
            return CommandResult(process.returncode, process.stdout, process.stderr.decode())
        stdout, stderr = io.TextIOWrapper(io.BytesIO()), io.StringIO()
        with (
            contextlib.chdir(tmp_path),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            pytest.raises(SystemExit) as exit_info,
        ):
            app(arguments, prog_name="motifscan")
        stdout.flush()
        return CommandResult(exit_info.value.code, stdout.buffer.getvalue(), stderr.getvalue())

    return run_command
