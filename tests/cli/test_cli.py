import gzip
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import polars as pl
import public
import pytest
from conftest import COMMAND
from frames import cast_categoricals, round_up_pvalues
from polars.testing import assert_frame_equal

import motifscan as ms
from motifscan.cli import COMMANDS
from motifscan.cli.execution import translate_keywords
from motifscan.errors import log, warn

SCAN = ("scan", "jaspar:MA0139.2")
LEAF_COMMANDS = public.list_commands()


@pytest.mark.parametrize("name", ["h.tsv", "h.csv", "h.parquet", "h.tsv.gz", "H.CSV.GZ"])
def test_scan_output_matches_python_hits_in_each_format(cli, tmp_path, ctcf, name):
    assert cli(*SCAN, "example:chr20", "-o", name).stdout == b""
    path = tmp_path / name
    actual = (
        pl.read_parquet(path)
        if "parquet" in name
        else pl.read_csv(path, separator="\t" if "tsv" in name else ",")
    )
    actual, expected = (
        cast_categoricals(actual).cast({"score": pl.Float32}),
        cast_categoricals(ms.scan(ctcf, "example:chr20")),
    )
    if "parquet" not in name:
        expected = expected.with_columns(pvalue=round_up_pvalues(expected["pvalue"]))
    assert_frame_equal(actual, expected, check_exact=True)
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208


def test_scan_reads_fastq_and_multi_member_gzip_from_stdin(cli, example_sequence):
    expected = cli(*SCAN, "example:chr20").table
    fasta = f">chr20_piece\n{example_sequence}\n".encode()
    fastq = f"@chr20_piece\n{example_sequence}\n+\n{'I' * len(example_sequence)}\n".encode()
    for data in (fastq, gzip.compress(fasta[:999]) + gzip.compress(fasta[999:])):
        assert_frame_equal(cli(*SCAN, "-", stdin=data).table, expected)


@pytest.mark.parametrize("output", ["out.tsv", "out.parquet"])
@pytest.mark.parametrize(
    ("make_corrupt_input", "substrings"),
    [
        (lambda dna: gzip.compress(f">a\n{dna}\n".encode())[:-2000], ["truncated"]),
        (
            lambda dna: ms._core.compress_bgzip(f">a\n{dna}\n".encode(), ms._core.Job(1, None)),
            ["end marker"],
        ),
        (lambda dna: f"@a\n{dna}\n+\n{'I' * len(dna)}\n@b\nACGT\n+\nII\n", ["line 8", "qualities"]),
        (lambda dna: f">a\n{dna}\n>p\nMKVLAAGIVSWHDEFPQ\n", ["line 4", "protein"]),
        (lambda dna: f">a\n{dna}>b\nACGT\n", ["line 2", "'>'"]),
        (lambda dna: "", ["no sequences"]),
    ],
)
def test_scan_rejects_corrupt_input_and_keeps_existing_output(
    cli, write, example_sequence, tmp_path, make_corrupt_input, substrings, output
):
    write("in", make_corrupt_input(example_sequence * 3))
    existing_output = write(output, "old")
    cli(*SCAN, "in", "--pvalue", 0.1, "-o", output).assert_error(1, "in", *substrings)
    assert existing_output.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"in", output}


@pytest.mark.parametrize(
    ("arguments", "code", "substring"),
    [
        ((*SCAN, "s.tsv", "--pvalue", 0.1, "--score", 3), 2, "one cut-off"),
        ((*SCAN, "s.tsv", "--relative-score", 2), 2, "--relative-score must be"),
        ((*SCAN, "s.tsv", "-o", "x.xlsx"), 2, ".parquet"),
        ((*SCAN, "s.tsv", "-o", "./s.tsv"), 2, "both"),
        ((*SCAN, "s.tsv", "--nonsense"), 2, "--nonsense"),
        ((*SCAN, "absent.fa"), 1, "absent.fa"),
        ((*SCAN, "s.tsv", "-o", "absent/x.tsv"), 1, "absent/x.tsv"),
        (("scan", "jaspar:CTFC", "s.tsv"), 1, "ctcf"),
    ],
)
def test_exit_code_is_2_for_usage_and_1_for_input_errors(cli, write, arguments, code, substring):
    write("s.tsv", ">a\nACGT\n")
    cli(*arguments).assert_error(code, substring)


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        ("enrich", "set `skip_missing`", "set --skip-missing"),
        ("enrich", "`whole=True` excludes `width=100`", "--whole excludes --width 100"),
        ("enrich", "`negatives='shuffle'`, `strand=\"+\"`", "--negatives shuffle, --strand +"),
        ("enrich", "`whole=False`, `width=None`", "`whole=False`, `width=None`"),
        ("enrich", "`motifs`, `wide`, `bcftools view`", "`motifs`, `wide`, `bcftools view`"),
        ("negatives", "`cpg=False`, `k=3`, `output`", "--no-cpg, --k 3, --output"),
        ("train svm", "`save`", "--save-motifs"),
    ],
)
def test_translate_keywords_replaces_only_options_of_command(command, message, expected):
    parameters = LEAF_COMMANDS[command].params
    options = {p.name: p for p in parameters if p.param_type_name == "option"}
    assert translate_keywords(message, options) == expected


def test_command_translates_keywords_in_logs_warnings_and_errors(cli, monkeypatch):
    def emit_messages(**_):
        log.info("using `%s`", "top=5")
        warn("set `skip_missing=True`")
        raise ms.UsageError("`width` needs `genome`")

    monkeypatch.setattr("motifscan.scan_batches", emit_messages)
    actual = cli(*SCAN, "example:chr20").stderr
    assert actual == "using --top 5\nwarning: set --skip-missing\nerror: --width needs --genome\n"


def test_convert_rejects_overwriting_file_in_input_directory(cli, tmp_path):
    (tmp_path / "motifs").mkdir()
    ms.convert("jaspar:GATA1", tmp_path / "motifs/b.meme")
    assert cli("convert", "motifs", "-o", "motifs/a.meme").code == 0
    before = (tmp_path / "motifs/a.meme").read_bytes()
    cli("convert", "motifs", "-o", "motifs/a.meme").assert_error(2, "a.meme", "overwritten")
    assert (tmp_path / "motifs/a.meme").read_bytes() == before


def test_symlink_loop_raises_single_error(cli, tmp_path):
    (tmp_path / "loop.tsv").symlink_to("loop.tsv")
    cli(*SCAN, "example:chr20", "-o", "loop.tsv").assert_error(1, "loop.tsv", "symbolic links")
    cli(*SCAN, "loop.tsv", "-o", "h.tsv").assert_error(1, "loop.tsv", "symbolic links")
    with pytest.raises(OSError, match="symbolic links"):
        ms.convert("jaspar:CTCF", tmp_path / "loop.tsv", format="meme")


def test_scan_handles_closed_standard_streams(cli, tmp_path):
    def run_redirected(redirections, *arguments):
        command_line = shlex.join([*COMMAND, *SCAN, "example:chr20", *arguments])
        return subprocess.run(
            f"{command_line} {redirections}", shell=True, capture_output=True, cwd=tmp_path
        )

    expected = cli(*SCAN, "example:chr20").stdout
    assert run_redirected("2>&-").stdout == expected
    assert run_redirected("<&- >&- 2>&-", "-o", "h.tsv").returncode == 0
    assert (tmp_path / "h.tsv").read_bytes() == expected
    result = run_redirected(">&-")
    assert result.returncode == 1
    assert result.stderr == b"error: standard output: it is closed; write to a file instead\n"


def test_scan_batches_rejects_file_truncated_during_scan(write, example_sequence):
    path = write("s.fa", f">a\n{example_sequence * 100}\n")
    batches = ms.scan_batches("jaspar:MA0139.2", path)
    os.truncate(path, 10_000_000)
    with pytest.raises(ms.InputError, match="shrank by"):
        list(batches)


def test_scan_skips_empty_records_with_warning(cli, write, example_sequence):
    write(
        "s.fa",
        f">a\nSequence unavailable\n>b\n{example_sequence * 9}\n>c\n>d\nA\n>e\nSequence unavailable",
    )
    result = cli(*SCAN, "s.fa")
    assert set(result.table["sequence"]) == {"b"}
    assert "warning: skipped 3 of 5 records" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("format", ["tsv", "parquet"])
def test_scan_reports_full_disk(cli, format):
    cli(*SCAN, "example:chr20", "-o", "/dev/full", "--format", format).assert_error(1, "space")


def test_scan_escapes_formulas_in_csv_and_tsv(cli, write):
    write("s.fa", '>=HYPERLINK("x")\nGATTACAG\n>-2+3\nCTGTAATC\n')
    write(
        "m.jaspar",
        ">@id\t+name\n"
        + "".join(f"{b} [{' '.join(str(9 * (c == b)) for c in 'GATTACAG')}]\n" for b in "ACGT"),
    )
    columns = ("sequence", "motif", "name", "strand")
    for format, separator in (("csv", ","), ("tsv", "\t")):
        stdout = cli("scan", "m.jaspar", "s.fa", "--format", format).stdout
        assert pl.read_csv(stdout, separator=separator).select(columns).rows() == [
            ('\'=HYPERLINK("x")', "'@id", "'+name", "+"),
            ("'-2+3", "'@id", "'+name", "-"),
        ]


def test_thresholds_match_for_saved_and_counted_background(cli):
    assert cli("background", "example:chr20", "--order", 1, "-o", "bg.txt").code == 0
    actual = cli("thresholds", "jaspar:CTCF", "--background", "bg.txt").table
    assert actual.columns[:3] == ["motif", "score", "pvalue"]
    assert_frame_equal(
        actual,
        cli("thresholds", "jaspar:CTCF", "--background", "example:chr20", "--order", 1).table,
    )


def test_scan_reports_ambiguous_bases_unless_quiet(cli, write):
    write("s.fa", ">a\nACGTNNRACGT\n")
    assert cli("scan", "jaspar:Arnt", "s.fa", "--quiet").stderr == ""
    stderr = cli("scan", "jaspar:Arnt", "s.fa", "--pvalue", 1e-4).stderr
    assert "warning: 1 of 1 motifs" in stderr
    assert "(3 N" in stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_command_name(cli, command):
    assert f"motifscan {command}".encode() in cli(command, "--help").stdout


def test_help_imports_neither_polars_nor_numpy():
    script = f"""
import sys
from motifscan.cli import app
for name in {["", *COMMANDS, *LEAF_COMMANDS]}:
    assert app([*name.split(), "--help"], standalone_mode=False) == 0
print(*sys.modules, file=sys.stderr)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert set(re.findall(rb"\b(typer|polars|numpy)\b", process.stderr)) == {b"typer"}


@pytest.mark.parametrize(
    "arguments", [(*SCAN, "example:chr20", "-o", "h.bed.gz"), ("convert", "jaspar:CTCF")]
)
def test_command_without_frames_does_not_import_polars(arguments, tmp_path):
    command_line = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    result = subprocess.run(command_line, capture_output=True, check=True, cwd=tmp_path)
    assert b"numpy" in result.stderr
    assert b"polars" not in result.stderr


def test_scan_exits_silently_on_broken_pipe():
    arguments = [*COMMAND, *SCAN, "example:chr20", "--pvalue", "0.5"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("output", ["h.tsv", "h.parquet"])
@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_signal_stops_blocked_scan_and_removes_temporary_files(
    tmp_path, example_sequence, output, number, code
):
    arguments = [*COMMAND, *SCAN, "-", "--pvalue", "0.3", "-o", output]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path
    ) as process:
        process.stdin.write(f">a\n{example_sequence * 8}".encode())
        process.stdin.flush()
        while not any(tmp_path.iterdir()):
            time.sleep(0.02)
        time.sleep(0.3)
        process.send_signal(number)
        assert (process.wait(20), process.stderr.read()) == (code, b"")
    assert not any(tmp_path.iterdir())


def test_scan_shows_progress_on_terminal(tmp_path):
    reader, terminal = pty.openpty()
    arguments = [*COMMAND, *SCAN, "example:chr20", "-o", "h.tsv"]
    subprocess.run(
        arguments, stderr=terminal, cwd=tmp_path, check=True, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Scanning" in os.read(reader, 1 << 16)


@pytest.mark.parametrize(
    ("option", "path", "code", "substring"),
    [
        ("-o", "x.xlsx", 2, ".parquet"),
        ("-o", "no/x.tsv", 1, "no/x.tsv"),
        ("-o", "no/x", 1, "no/x"),
        ("--report", ".", 2, "directory"),
    ],
)
def test_invalid_output_is_rejected_before_reading_input(cli, option, path, code, substring):
    cli("evaluate", "jaspar:CTCF", "--positives", "absent.fa", option, path).assert_error(
        code, substring
    )


@pytest.mark.parametrize(
    ("restricted_path", "mode", "expected_path"),
    [("out", 0o555, "out/h.tsv"), ("out/h.tsv", 0o444, "out/h.tsv"), ("in.fa", 0, "in.fa")],
)
def test_scan_reports_permission_errors(tmp_path, write, restricted_path, mode, expected_path):
    prefix = []
    if os.geteuid() == 0:
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
            pytest.skip("root cannot drop CAP_DAC_OVERRIDE here")
    (tmp_path / "out").mkdir()
    existing_output, _ = write("out/h.tsv", "old"), write("in.fa", ">a\nACGT\n")
    (tmp_path / restricted_path).chmod(mode)
    result = subprocess.run(
        [*prefix, *COMMAND, *SCAN, "in.fa", "-o", "out/h.tsv"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert (result.returncode, result.stderr) == (1, f"error: {expected_path}: Permission denied\n")
    assert existing_output.read_text() == "old"


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGKILL")
def test_killed_scan_keeps_existing_output(tmp_path, example_sequence):
    (tmp_path / "h.tsv").write_text("old")
    arguments = [*COMMAND, *SCAN, "-", "--pvalue", "0.3", "-o", "h.tsv"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(f">a\n{example_sequence * 8}".encode())
        process.stdin.flush()
        process.kill()
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["h.tsv"]
    assert (tmp_path / "h.tsv").read_text() == "old"


def test_signal_sets_exit_code_if_library_replaces_exception(cli, monkeypatch):
    def raise_type_error(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise TypeError("not a data type") from None

    monkeypatch.setattr("motifscan.write_hits", raise_type_error)
    result = cli(*SCAN, "example:chr20")
    assert (result.code, result.stderr) == (143, "")
