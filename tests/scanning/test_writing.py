"""Writing hits and other tables to files."""

import gzip
import io
import os
import subprocess
from datetime import date
from urllib.parse import unquote

import duckdb
import numpy as np
import polars as pl
import pytest
from conftest import COMMAND
from frames import cast_categoricals, round_up_pvalues
from polars.testing import assert_frame_equal

import motifscan as ms
from motifscan.sequences.collection import LazyRegions
from motifscan.sequences.options import RegionOptions
from motifscan.sequences.sources import open_sequences

NAMES = ["h.tsv", "h.csv", "h.parquet", "h.bed.gz", "h.gff3", "h.fimo"]


@pytest.fixture(scope="module")
def sequences(example_sequence):
    """Sequences long enough for several blocks, and for several row groups of hits."""
    return {"a": example_sequence * 6, "short": "AC", "b": example_sequence[:5000]}


def read_tsv(source, **options):
    return pl.read_csv(source, separator="\t", quote_char=None, **options)


@pytest.mark.parametrize("name", ["h.tsv", "h.parquet", "h.bed.gz"])
def test_scan_output_is_invariant_to_threads_and_simd(tmp_path, sequences, name):
    ms.Sequences(sequences).write(tmp_path / "s.fa")
    written = set()
    for threads, level in [(1, "avx512"), (3, "avx2"), (2, "sse4.2"), (2, "baseline")]:
        subprocess.run(
            [*COMMAND, "scan", "jaspar:vertebrates", "s.fa", "-o", name, f"--threads={threads}"],
            cwd=tmp_path,
            env=os.environ | {"MOTIFSCAN_SIMD": level},
            check=True,
        )
        written.add((tmp_path / name).read_bytes())
    assert len(written) == 1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("has_regions", [False, True])
def test_write_hits_is_identical_for_stream_and_frame(
    tmp_path, jaspar, sequences, name, has_regions
):
    regions = pl.DataFrame({"sequence": ["a", "b"], "start": [70, 9], "end": [700_000, 4000]})
    arguments = (
        {"sequences": regions, "genome": sequences} if has_regions else {"sequences": sequences}
    )
    arguments |= {"matched": True, "index": True, "warn_unreachable": False}
    frame = ms.scan(jaspar, **arguments)
    written = set()
    for hits in (ms.scan_batches(jaspar, **arguments), frame, frame.iter_slices(50_001)):
        ms.write_hits(hits, tmp_path / name, about={"motifscan": "the same"})
        written.add((tmp_path / name).read_bytes())
    assert len(frame) > 1 << 17
    assert len(written) == 1


@pytest.mark.filterwarnings("ignore:left out", "ignore:clipped")
@pytest.mark.parametrize("options", [{}, {"qvalues": True}, {"strand": "+", "no_overlaps": True}])
def test_scan_of_streamed_regions_matches_in_memory(
    tmp_path, monkeypatch, jaspar, example_sequence, rng, options
):
    genome = tmp_path / "g.fa"
    ms.Sequences({"1": example_sequence[:90_000], "2": example_sequence[90_000:]}).write(genome)
    subprocess.run(["samtools", "faidx", genome], check=True)
    start = rng.integers(0, 115_000, 400)
    regions = pl.DataFrame(
        {
            "sequence": rng.choice(["chr1", "2", "absent"], 400),
            "start": start,
            "end": start + rng.integers(1, 3000, 400),
            "strand": rng.choice(["+", "-"], 400),
        }
    )
    options = options | {"genome": genome, "skip_missing": True, "index": True, "matched": True}
    expected = ms.scan(jaspar[::20], regions, **options)
    monkeypatch.setattr("motifscan.sequences.genome.BATCH_BASES", 2000)
    source = open_sequences(regions, RegionOptions(genome=genome, skip_missing=True), stream=True)
    assert isinstance(source, LazyRegions)
    assert len(expected) > 1000
    assert_frame_equal(ms.scan(jaspar[::20], regions, **options), expected)
    ms.write_hits(ms.scan_batches(jaspar[::20], regions, **options), tmp_path / "h.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "h.parquet"), expected)


def test_parquet_hits_are_compact_and_lossless(tmp_path, jaspar, example_sequence):
    path = tmp_path / "h.parquet"
    ms.write_hits(ms.scan_batches(jaspar, example_sequence), path)
    hits = ms.scan(jaspar, example_sequence)
    assert_frame_equal(pl.read_parquet(path), hits, check_exact=True)
    assert duckdb.read_parquet(str(path)).fetchall() == hits.rows()
    assert path.stat().st_size <= 11 * len(hits)


def test_text_hits_have_exact_scores_and_rounded_up_pvalues(tmp_path, jaspar, example_sequence):
    hits = ms.scan(jaspar[::20], example_sequence[:20_000], pvalue=0.01, qvalues=True)
    ms.write_hits(hits, tmp_path / "h.tsv.gz")
    actual = read_tsv(tmp_path / "h.tsv.gz", schema_overrides={"sequence": pl.String})
    expected = hits.with_columns(
        pvalue=round_up_pvalues(hits["pvalue"]), qvalue=round_up_pvalues(hits["qvalue"])
    )
    assert_frame_equal(
        cast_categoricals(actual).cast({"score": pl.Float32}),
        cast_categoricals(expected),
        check_exact=True,
    )


@pytest.mark.parametrize("column", ["score", "pvalue"])
def test_written_score_or_pvalue_reproduces_hit(cli, jaspar, example_sequence, column):
    hits = cli("scan", "jaspar:MA0139.2,MA0035.5", "example:chr20", "--pvalue", 3e-4).table
    assert len(hits) > 100
    for hit in hits.iter_rows(named=True):
        site = example_sequence[hit["start"] : hit["end"]]
        actual = ms.scan(jaspar[hit["motif"]], site, **{column: hit[column]})
        assert hit["strand"] in actual["strand"].to_list()


def test_write_hits_escapes_tabs_and_newlines(tmp_path):
    names = ["a\tb", "c\nd", "e\rf"]
    motif = ms.Motif.from_sites(["GATTACAG"], "m 1").replace(name="n;2")

    def write_and_read_rows(name):
        ms.write_hits(ms.scan_batches(motif, dict.fromkeys(names, "GATTACAG")), tmp_path / name)
        lines = (tmp_path / name).read_text().splitlines()
        return [line.split("\t") for line in lines if not line.startswith("#")]

    ms.write_hits(ms.scan_batches(motif, dict.fromkeys(names, "GATTACAG")), tmp_path / "h.tsv")
    assert pl.read_csv(tmp_path / "h.tsv", separator="\t")["sequence"].to_list() == names
    features = write_and_read_rows("h.gff3")
    assert {len(row) for row in features} == {9}
    assert [unquote(row[0]) for row in features] == names
    assert features[0][8].startswith("Name=m 1;Alias=n%3B2;")
    assert [(row[0], row[3]) for row in write_and_read_rows("h.bed")] == [
        (n, "m_1") for n in ("a_b", "c_d", "e_f")
    ]


@pytest.fixture
def table(rng):
    """Every flat type, with extremes and nulls."""
    size = 3000
    columns = {
        kind.__name__: rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, size, kind, True)
        for kind in (np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64)
    }
    strings = rng.choice(["a", "é, ü", 'say "x"', "a long one " * 30], size)
    frame = pl.DataFrame(columns).with_columns(
        single=pl.Series(rng.normal(10, 30, size), dtype=pl.Float32),
        double=pl.Series([np.inf, -np.inf, 0.0, *10.0 ** rng.uniform(-300, 300, size - 3)]),
        flag=rng.random(size) < 0.3,
        word=strings,
        label=pl.Series(strings, dtype=pl.Categorical),
    )
    with_nulls = frame.select(
        pl.when(pl.Series(rng.random(size) < 0.8)).then(name) for name in frame.columns
    )
    return pl.concat([frame, with_nulls])


@pytest.mark.parametrize("row_count", [0, 1, 129, 6000])
def test_parquet_round_trips_in_polars_and_duckdb(tmp_path, table, row_count):
    ms.write_table(table.tail(row_count), path := tmp_path / "t.parquet")
    assert_frame_equal(pl.read_parquet(path), table.tail(row_count), check_exact=True)
    assert duckdb.read_parquet(str(path)).fetchall() == table.tail(row_count).rows()


def test_parquet_statistics_preserve_filtered_rows(tmp_path, table):
    ms.write_table(table, path := tmp_path / "t.parquet")
    for name in table.drop("label").columns:
        for extreme in (table[name].min(), table[name].max()):
            predicate = pl.col(name) == pl.lit(extreme, table[name].dtype)
            assert len(pl.scan_parquet(path).filter(predicate).collect()) == len(
                table.filter(predicate)
            )


def test_csv_round_trips_flat_types_and_dates(tmp_path, table):
    table = table.with_columns(day=date(2020, 2, 29))
    ms.write_table(table, path := tmp_path / "t.csv.gz")
    buffer = io.BytesIO(gzip.decompress(path.read_bytes()))
    assert_frame_equal(pl.read_csv(buffer, schema=table.schema), table, check_exact=True)


def test_list_columns_are_accepted_only_in_parquet(tmp_path):
    table = pl.DataFrame({"a": [[1, 2], []]})
    ms.write_table(table, tmp_path / "t.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "t.parquet"), table)
    with pytest.raises(ms.UsageError, match="text cannot hold"):
        ms.write_table(table, tmp_path / "t.tsv")


@pytest.mark.parametrize("second_batch", [{"b": [1]}, {"a": [1.5]}])
def test_write_table_rejects_mismatched_batches(tmp_path, second_batch):
    with pytest.raises(ms.UsageError, match="batch"):
        ms.write_table([pl.DataFrame({"a": [1]}), pl.DataFrame(second_batch)], tmp_path / "t.tsv")
    assert not any(tmp_path.iterdir())
