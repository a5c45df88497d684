import gzip
import io
import os
import random
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import REFERENCE
from fuzzing import mutate_text

import motifscan as ms
from motifscan.files.text import Lines
from motifscan.motifs.formats import parse_motifs

SAMPLES = REFERENCE / "inputs/formats"
EXPECTED = (
    pl.read_csv(SAMPLES / "expected.tsv", separator="\t", quote_char=None).to_dicts()
    if SAMPLES.is_dir()
    else []
)
FORMATS = ["meme", "jaspar", "transfac", "homer", "hocomoco"]
COUNTS = np.array([[8, 1, 1, 0], [0, 9, 0, 1], [1, 1, 7, 1], [0, 0, 0, 10], [2, 3, 2, 3]])
BY_BASE = "A [8 0 1 0 2]\nC [1 9 1 0 3]\nG [1 0 7 0 2]\nT [0 1 1 10 3]\n"
BY_POSITION = "8 1 1 0\n0 9 0 1\n1 1 7 1\n0 0 0 10\n2 3 2 3\n"
NUMBERED = "".join(f"{i} {row}\n" for i, row in enumerate(BY_POSITION.splitlines(), 1))
MEME = "MEME version 4\nMOTIF x\nletter-probability matrix: w= 2\n0.5 0.5 0 0\n"


@pytest.mark.filterwarnings("ignore:repeated motif", "ignore:.*no regions")
@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: row["file"])
def test_readers_match_expected_sample_summaries(reference, tmp_path, row):
    def read_actual_and_expected(path):
        if "background" in row["format"]:
            bases = ms.read_background(path).reduce_order(0).to_dict()
            return [bases["A"], bases["C"]], pytest.approx(
                [float(x) for x in re.findall(r"=(0\.\d+)", row["note"])[:2]], abs=1e-4
            )
        if row["file"].startswith("motifs"):
            first, *rest = ms.read_motifs(path)
            actual = (
                1 + len(rest),
                first.id,
                first.name or None,
                first.width,
                first.kind,
                first.consensus,
            )
            return actual, tuple(row.values())[3:9]
        if row["format"] in ("FASTA", "FASTQ", "2bit"):
            lengths = ms.read_sequences(path).lengths
        else:
            regions = ms.read_regions(path)
            lengths = regions["end"] - regions["start"]
        return (len(lengths), lengths.sum()), (row["n_records"], row["total_length"])

    compressed = SAMPLES / row["file"]
    uncompressed = tmp_path / compressed.stem
    uncompressed.write_bytes(gzip.decompress(compressed.read_bytes()))
    for path in (compressed, uncompressed):
        if row["outcome"] == "read":
            actual, expected = read_actual_and_expected(path)
            assert actual == expected
        else:
            with pytest.raises(ms.InputError, match=re.escape(path.name)):
                read_actual_and_expected(path)


def test_bundled_collections_equal_the_published_files(reference, jaspar):
    data = reference / "scanning/data"
    for actual, path in [
        (jaspar, "jaspar_core_vertebrates.jaspar"),
        (ms.read_motifs("hocomoco:core"), "H13CORE_meme_format.meme.gz"),
    ]:
        expected = ms.read_motifs(data / path)
        assert actual.ids == expected.ids
        for a, b in zip(actual, expected, strict=True):
            np.testing.assert_allclose(a.counts, b.counts, atol=0.006)


@pytest.mark.parametrize(
    "text",
    [
        ">x\n" + BY_BASE,
        ">x\n" + BY_POSITION,
        "x\n" + BY_POSITION,
        ">x\nT G C A\n" + "".join(" ".join(map(str, row[::-1])) + "\n" for row in COUNTS),
        "ID x\nP0 A C G T\n" + NUMBERED + "//\n",
        "Motif x\nPos A C G T\n" + NUMBERED,
    ],
)
@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: text.replace(" ", "\t").rstrip(),
        lambda text: text.replace(" ", ",").replace("\n", ",,\n") + ",,,\n",
        lambda text: text.replace(" ", ";"),
        lambda text: text.lower(),
        lambda text: "My motifs of 2026\n\n" + text,
    ],
)
def test_read_motifs_accepts_formatting_variations(write, text, transform):
    (motif,) = ms.read_motifs(write("m.txt", transform(text)))
    assert (motif.id, motif.kind, motif.matrix.tolist()) == ("x", "counts", COUNTS.tolist())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">x\n" + BY_BASE.replace("9", "y"), "line 3: expected a number"),
        (">x\n" + BY_BASE.replace("9 ", ""), "line 3: expected 5 numbers"),
        (">x\n" + BY_BASE[:-15], "line 2: expected the letters"),
        (">x\n" + BY_POSITION.replace("0 9", "o 9"), "line 3"),
        ("x\n" + BY_POSITION.replace("0 9", "o 9"), "line 3"),
        (">x\n" + BY_POSITION.replace("7", "nan"), "line 2.*numbers"),
        (">x\n0,7\t0,1\t0,1\t0,1\n", "line 2.*comma"),
        (">x\n" + "1 2 3\n" * 5, "line 2: expected 4"),
        (">x\n" + "1 2 3 4\n" * 301, "300 bases"),
        (BY_POSITION + "\n" + BY_POSITION, "line 7: is this a new motif"),
        ("P0 A C G T\n" + NUMBERED.replace("3 1 1 7 1\n", ""), "line 4: expected the position 3"),
        (MEME, "line 3: w= 2, but 1 rows"),
        (MEME + "0.1 0.1 0.1 0.1\n", "line 3.*position 2 sum to 0.4"),
        (MEME.replace("4\n", "4\nALPHABET= ACDEFGHIKLMNPQRSTVWY\n"), "line 2: protein"),
        (">a\nACGTAC\n>b\nACGTACGT\n", "line 3.*sequence file"),
        (">x\n\n>y\n", "no motif"),
        (">caf\xe9\n".encode("latin-1"), "line 1.*UTF-8"),
        (
            '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]>\n<MEME>&d;</MEME>',
            "line 1.*entities",
        ),
        (gzip.compress(b"\n" + b"1 " * 5_000_000), "line 2: longer than the limit"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_read_motifs_reports_file_and_line_of_error(write, text, message):
    with pytest.raises(ms.InputError, match=rf"m\.txt.*{message}"):
        ms.read_motifs(write("m.txt", text))


def test_read_motifs_infers_or_requires_layout_of_square_matrix(write):
    constant, ambiguous = (
        "8 1 1 0\n0 9 0 1\n1 1 7 1\n5 0 0 5\n",
        "8 1 1 0\n0 19 0 1\n1 1 7 1\n5 0 0 9\n",
    )
    assert ms.read_motifs(write("a", constant))[0].consensus == "ACGA"
    assert ms.read_motifs(write("b", f">x\n{ambiguous}>y\n{BY_POSITION}"))[0].consensus == "ACGT"
    with pytest.raises(ms.InputError, match="`layout`"):
        ms.read_motifs(write("c", ambiguous))
    (motif,) = ms.read_motifs(write("c", ambiguous), layout="columns")
    assert motif.matrix[0].tolist() == [8, 0, 1, 5]


def test_read_motifs_warns_of_duplicate_and_empty_motifs(write):
    path = write("m", f">x\n{BY_BASE}>empty\n>x\n{BY_BASE}>x_2\n{BY_BASE}")
    with pytest.warns(ms.MotifscanWarning) as caught:
        assert ms.read_motifs(path).ids == ["x", "x_3", "x_2"]
    assert [str(w.message).split(": ")[-1] for w in caught] == ["empty", "x"]


def test_scan_defaults_to_one_strand_for_rna_motifs(write):
    path = write("m", MEME.replace("4\n", "4\nALPHABET= ACGU\nstrands: +\n") + "0 0 0 0.999\n")
    assert ms.scan(path, "AUAG", relative_score=1)["strand"].to_list() == ["+"]
    hits = ms.scan(path, "AUAG", relative_score=1, strand="both")
    assert hits["strand"].to_list() == ["+", "-", "-"]


def test_read_motifs_sorts_directory_and_skips_documentation(write, tmp_path):
    write("b.pfm", BY_POSITION)
    write("a.pfm", BY_BASE)
    write("README", "1 note\n")
    write(".hidden", "?")
    with pytest.warns(ms.MotifscanWarning, match="README"):
        assert ms.read_motifs(tmp_path).ids == ["a", "b"]
    write("c.pfm", BY_POSITION + "1 2\n")
    with pytest.raises(ms.InputError, match=r"c\.pfm, line 6"):
        ms.read_motifs(tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_convert_round_trips_and_is_readable_by_biopython(tmp_path, jaspar, format):
    motifs = jaspar[::7] + ms.read_motifs("hocomoco:core")[::200]
    path = tmp_path / f"out.{format}"
    ms.convert(motifs, path)
    actual = ms.read_motifs(path)
    assert actual.ids == motifs.ids
    assert format == "homer" or [m.name for m in actual] == [m.name for m in motifs]
    bio = pytest.importorskip("Bio.motifs")
    dialect = {"meme": "minimal", "homer": "pfm-four-columns", "hocomoco": "pfm-four-columns"}.get(
        format, format
    )
    biopython_motifs = bio.parse(io.StringIO(path.read_text()), dialect)
    for before, after, biopython_motif in zip(motifs, actual, biopython_motifs, strict=True):
        np.testing.assert_allclose(after.probabilities, before.probabilities, atol=1e-10)
        if format not in ("meme", "homer"):
            np.testing.assert_allclose(after.counts, before.counts, rtol=1e-10)
        # From MEME, Biopython rounds probabilities to whole counts.
        rounding = 2 / after.counts[0].sum() if format == "meme" else 1e-9
        np.testing.assert_allclose(
            ms.Motif.from_biopython(biopython_motif).probabilities,
            before.probabilities,
            atol=rounding,
        )


def test_convert_keeps_log_odds_and_dinucleotides_where_supported(tmp_path, rng):
    probabilities = rng.dirichlet([1] * 4, 6)
    weights, dinucleotide = (
        ms.Motif.from_weights(np.log(4 * probabilities)),
        ms.Motif.from_weights(rng.normal(size=(5, 16)), "d"),
    )
    ms.convert([weights, dinucleotide], tmp_path / "m.pwm")
    for before, after in zip(
        [weights, dinucleotide], ms.read_motifs(tmp_path / "m.pwm"), strict=True
    ):
        np.testing.assert_allclose(after.matrix, before.matrix, rtol=1e-10)
    with pytest.warns(ms.MotifscanWarning, match="log-odds became probabilities"):
        ms.convert(weights, tmp_path / "m.meme")
    np.testing.assert_allclose(
        ms.read_motifs(tmp_path / "m.meme")[0].matrix, probabilities, atol=1e-10
    )
    with pytest.raises(ms.InputError, match="dinucleotide"):
        ms.convert(dinucleotide, tmp_path / "d.meme")


def test_transfac_keeps_sites_and_families(tmp_path, ctcf):
    motifs = ms.Motifs([ms.Motif.from_sites(["ACGTA", "ACCTA"], "s", "name"), ctcf])
    ms.convert(motifs, tmp_path / "m.tf")
    assert ms.read_motifs(tmp_path / "m.tf") == motifs


def test_parse_motifs_returns_or_raises_input_error_when_fuzzed(tmp_path, jaspar):
    for format in FORMATS:
        ms.convert(jaspar[:3], tmp_path / f"seed.{format}")
    seeds = [path.read_text() for path in sorted(tmp_path.iterdir())] + [">a\nACGT\n>b\nACCT\n"]
    seeds += [
        gzip.decompress(p.read_bytes()).decode()[-30_000:] for p in sorted(SAMPLES.glob("motifs/*"))
    ]
    rng, rejected_count = random.Random(1), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 1500))):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", ms.MotifscanWarning)
            try:
                motifs = parse_motifs(Lines(Path("fuzz"), mutate_text(rng.choice(seeds), rng)))
            except ms.InputError as error:
                rejected_count += 1
                assert str(error).startswith("fuzz")  # noqa: PT017
            else:
                assert all(np.isfinite(motif.information) for motif in motifs)
    assert rejected_count > 300


def test_read_motifs_rejects_zip_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("m.txt", "ACGT")
    with pytest.raises(ms.InputError, match="zip archive"):
        ms.read_motifs(tmp_path / "m.zip")
