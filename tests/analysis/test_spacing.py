import numpy as np
import polars as pl
import pytest
import simulation

import motifscan as ms

ANCHOR, PARTNER = "CCTTTGTC", "ATGCAAAT"


def create_motif(pattern, name):
    counts = [
        [94 if base == consensus_base else 2 for base in "ACGT"] for consensus_base in pattern
    ]
    return ms.Motif.from_counts(counts, name, name)


def simulate_peaks(rng, pattern, anchor=ANCHOR):
    with_both = simulation.implant_sites(rng, simulation.generate_sequences(rng, 120, 200), pattern)
    return with_both + simulation.implant_sites(
        rng, simulation.generate_sequences(rng, 600, 200), anchor
    )


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (ANCHOR + "N" * 7 + PARTNER, ("downstream", "same", 7)),
        (ANCHOR + simulation.reverse_complement(PARTNER), ("downstream", "opposite", 0)),
        (PARTNER + "N" * 21 + ANCHOR, ("upstream", "same", 21)),
        (simulation.reverse_complement(PARTNER) + "NN" + ANCHOR, ("upstream", "opposite", 2)),
    ],
)
def test_spacing_finds_planted_gap_on_either_strand(rng, jaspar, pattern, expected):
    partners = [*list(jaspar)[:40], create_motif(PARTNER, "partner")]
    table = ms.spacing(
        partners, simulate_peaks(rng, pattern), anchor=create_motif(ANCHOR, "anchor")
    )
    best = table.row(0, named=True)
    assert (best["motif_b"], best["side"], best["orientation"], best["gap"]) == (
        "partner",
        *expected,
    )
    assert 105 <= best["count"] <= 125
    assert best["expected"] < 3
    assert table.filter(pl.col("qvalue") < 0.01, pl.col("redundant_with").is_null()).height == 1


def test_spacing_finds_and_saves_overlapping_composite(rng, tmp_path):
    pattern, partner = "CCTTTGTCAGGCAT", create_motif("TCAGGCAT", "partner")
    table = ms.spacing(
        partner,
        simulate_peaks(rng, pattern),
        anchor=create_motif(ANCHOR, "anchor"),
        save=tmp_path / "c.meme",
        report=tmp_path / "r.html",
    )
    assert table.select("side", "orientation", "gap").row(0) == ("downstream", "same", -2)
    assert table["log10_pvalue"][0] < -20
    assert ms.read_motifs(tmp_path / "c.meme")[0].consensus == pattern
    assert "Partners of anchor" in (tmp_path / "r.html").read_text()


def test_spacing_ignores_repeat_copies(rng):
    element = (
        "".join(simulation.generate_sequences(rng, 1, 30))
        + ANCHOR
        + "ACGGT"
        + PARTNER
        + "".join(simulation.generate_sequences(rng, 1, 30))
    )
    table = ms.spacing(
        create_motif(PARTNER, "partner"),
        simulate_peaks(rng, element),
        anchor=create_motif(ANCHOR, "anchor"),
    )
    assert table["qvalue"].item() > 0.05


@pytest.mark.parametrize("anchor", ["MA0143.5", "MA0035.5", "MA0139.2"])
def test_spacing_finds_nothing_in_random_regions(jaspar, anchor):
    text = ms.read_sequences("example:genome")[0]
    starts = np.random.default_rng(1).choice(len(text) // 400 - 1, 3000, replace=False) * 400
    table = ms.spacing(
        jaspar, [text[start : start + 200] for start in starts], anchor=jaspar[anchor]
    )
    assert table["qvalue"].min() > 0.05


@pytest.mark.parametrize(
    ("content", "expected"),
    [("", "no sequences"), (">a\n" + "A" * 100 + "\n", "no sequence has a site")],
    ids=["empty", "no_site"],
)
def test_spacing_rejects_invalid_input(cli, write, content, expected):
    write("input.fa", content)
    run = cli("spacing", "jaspar:FOS", "--anchor", "jaspar:MA0139.2", "--positives", "input.fa")
    run.assert_error(1, expected)


def test_spacing_reports_extension_if_partner_fits_part_of_flank(rng, tmp_path):
    peaks = simulate_peaks(rng, ANCHOR + "AGTTGCAACGGCTA")
    table = ms.spacing(
        create_motif("TGCAAC", "fragment"),
        peaks,
        anchor=create_motif(ANCHOR, "anchor"),
        report=tmp_path / "r.html",
    )
    assert table.select("gap", "is_extension", "qvalue").row(0) == (3, True, 1)
    assert table["log10_pvalue"].item() < -20
    assert "The site of anchor extends downstream" in (tmp_path / "r.html").read_text()


def test_spacing_does_not_report_self_overlap_as_partner(rng, tmp_path):
    anchor = create_motif("GACTTGCAGA", "anchor")
    peaks = simulate_peaks(rng, "GACTTGCAGACTTGCAGA", "GACTTGCAGA")
    table = ms.spacing(anchor, peaks, anchor=anchor, report=tmp_path / "r.html")
    assert table.select("gap", "is_self_overlap", "qvalue").row(0) == (-2, True, 1)
    assert "overlaps the" not in (tmp_path / "r.html").read_text().split("<table")[0]


@pytest.mark.parametrize("is_permuted", [False, True])
def test_spacing_finds_sox_adjacent_to_pou5f1_but_no_permuted_partner(
    rng, reference, jaspar, is_permuted
):
    partners = [*jaspar[::8], *jaspar.select("SOX2", "SOX15")]
    partners = list({motif.id: motif for motif in partners}.values())
    if is_permuted:
        partners = [motif.replace(matrix=rng.permutation(motif.matrix)) for motif in partners]
    peaks = reference / "discovery/POU5F1/train.pos.fa.gz"
    table = ms.spacing(partners, peaks, anchor=jaspar.select("POU5F1")[0])
    actual = table.filter(pl.col("qvalue") < 0.05, pl.col("redundant_with").is_null())["name_b"]
    assert [name[:3].upper() for name in actual] == ([] if is_permuted else ["SOX"])
    assert table["is_extension"].any()
