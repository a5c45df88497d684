import pickle
import re
from xml.etree import ElementTree

import naive
import numpy as np
import polars as pl
import pytest

import motifscan as ms


def test_motifs_index_by_position_slice_and_identifier(jaspar, ctcf):
    assert (len(jaspar), ctcf.name, ctcf.width) == (1019, "CTCF", 15)
    assert jaspar[jaspar.index(ctcf)] is ctcf
    assert jaspar[:2].ids == ["MA0002.3", "MA0003.5"]
    assert pickle.loads(pickle.dumps(jaspar)) == jaspar


def test_select_matches_identifier_name_and_family(jaspar, ctcf):
    assert jaspar.select("MA0139").ids == jaspar.select("MA0139.2").ids == ["MA0139.2"]
    assert jaspar.select("ctcf").ids == ["MA0139.2", "MA1929.2", "MA1930.2"]
    assert "MA0148.5" in jaspar.select("FOX", "CTCF")
    assert ms.read_motifs("jaspar:MA0139.1")[0].width == 19
    assert len(ms.read_motifs("jaspar:plants,insects")) == 927 + 296
    assert ms.read_motifs("hocomoco:CTCF").ids == ["CTCF.H13CORE.0.P.B"]
    with pytest.raises(ms.InputError, match="nearest are ctcf"):
        jaspar.select("CTCFF")


@pytest.mark.parametrize(
    "values", [np.ones((4, 7)), [[1, 2, 3, -1]], [[np.nan] * 4], [], [[1, 2], [3]], [["a"] * 4]]
)
def test_from_counts_rejects_invalid_matrix(values):
    with pytest.raises(ms.InputError):
        ms.Motif.from_counts(values)


@pytest.mark.parametrize("column_count", [4, 16])
def test_reverse_complement_swaps_strands(rng, column_count):
    motif, text = (
        ms.Motif.from_weights(rng.normal(size=(6, column_count))),
        naive.generate_sequence(rng, 50),
    )
    reverse = motif.reverse_complement()
    np.testing.assert_allclose(
        naive.score_windows(reverse.matrix, text), naive.score_windows(motif.matrix, text)[:, ::-1]
    )
    assert reverse.consensus == naive.reverse_complement(motif.consensus)


def test_trim_keeps_informative_positions():
    motif = ms.Motif.from_sites(["AAGACTA", "CAGCCTC", "GAGGCAG", "TCGTCCT"])
    assert motif.column_information[[0, 2]].tolist() == [0, 2]
    assert motif.trim().sites[0] == "AGACT"
    assert motif.trim(2).consensus == "GAC"
    assert motif.trim_to(2).consensus == "AG"


def test_convert_command_trims_and_reverse_complements(cli):
    assert (
        cli("convert", "iupac:NNCAGNT", "--trim", 1, "--reverse-complement", "-o", "m.jaspar").code
        == 0
    )
    assert cli("motifs", "m.jaspar").table.row(0)[2:5] == (5, "AACTG", 8)


@pytest.mark.parametrize("background", ["uniform", [0.4, 0.1, 0.1, 0.4]])
def test_iupac_patterns_match_exactly_by_default(example_sequence, background):
    actual = ms.scan(
        "iupac:CANNTG,AGGN{1,3}WCA", example_sequence, strand="+", background=background
    )
    patterns = {"CANNTG": "CA..TG", **{f"AGG{'N' * n}WCA": f"AGG.{{{n}}}[AT]CA" for n in (1, 2, 3)}}
    for label, pattern in patterns.items():
        assert actual.filter(motif=label)["start"].to_list() == [
            m.start() for m in re.finditer(f"(?={pattern})", example_sequence)
        ]
    with pytest.raises(ms.InputError, match="IUPAC"):
        ms.read_motifs("iupac:CAXE")


def test_logo_scales_letters_by_information_and_escapes_names():
    motif = ms.Motif.from_sites(["AC", "AG"], "<b>&", "$x^$")
    root = ElementTree.fromstring(motif._repr_svg_())
    letters = [
        (use.get("href")[-1], float(use.get("transform").split()[3]))
        for use in root.findall(".//{*}use")
    ]
    assert letters == [("A", -80), ("C", -20), ("G", -20)]
    assert "<b>& $x^$" in root.itertext()


@pytest.mark.parametrize(
    ("suffix", "magic"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_logo_sanitizes_file_names(tmp_path, suffix, magic):
    motifs = [ms.Motif.from_sites(["ACGT"], label, "$x^$") for label in ("../a/b*", "x", "X")]
    ms.logo(motifs, tmp_path / f"all.{suffix}")
    ms.logo(motifs, tmp_path / "each", format=suffix)
    files = sorted(tmp_path.rglob(f"*.{suffix}"))
    assert [path.stem for path in files] == ["all", "X_3", "_._a_b_", "x"]
    assert all(path.read_bytes().startswith(magic) for path in files)


def test_read_motifs_resolves_vertebrate_names_and_gene_symbols():
    assert set(ms.read_motifs("jaspar:GATA1,CTCF").table()["taxon"]) == {"vertebrates"}
    assert ms.read_motifs("jaspar:plants", select="GATA1").ids == ["MA2388.1"]
    symbols = ["AR", "RELA", "TP53", "YY1", "POU5F1", "ZNF143", "HOXB13"]
    assert {motif.name for motif in ms.read_motifs(f"hocomoco:{','.join(symbols)}")} == set(symbols)
    assert ms.read_motifs("hocomoco:P53") == ms.read_motifs("hocomoco:TP53")


def test_hocomoco_symbols_match_annotation(reference):
    table = pl.read_csv(reference / "pairs/data/collections.tsv.gz", separator="\t")
    rows = table.filter(collection="hocomoco12_human").select("motif", "tf").rows()
    expected = {motif.split(".")[0]: symbol for motif, symbol in rows}
    actual = {motif.id.split(".")[0]: motif.name for motif in ms.read_motifs("hocomoco:core")}
    assert np.mean([actual[key] == expected[key] for key in actual.keys() & expected.keys()]) > 0.99


def test_scan_uses_homer_threshold_and_scores(write, ctcf, example_sequence):
    rows = ctcf.probabilities.round(3).clip(0.001)
    lines = [">CCASYAGRKGGC\tCTCF(Zf)/x/Homer\t6.5", *("\t".join(map(str, row)) for row in rows)]
    path = write("known.motifs", "\n".join(lines))
    scores = naive.score_windows(
        np.log(4 * rows / rows.sum(axis=1, keepdims=True)), example_sequence
    )
    assert len(ms.scan(path, example_sequence, select="CTCF")) == (scores >= 6.5).sum() > 30
    assert ms.scan(path, example_sequence, pvalue=1e-5)["pvalue"].max() <= 1e-5


def test_thresholds_warns_if_log_odds_are_not_in_bits(ctcf):
    bits = np.log2(4 * ctcf.probabilities.clip(1e-3))
    ms.thresholds(ms.Motif.from_weights(bits), score=5)
    for scale in (np.log(2), 100):
        with pytest.warns(ms.MotifscanWarning, match="not seem to be in bits"):
            ms.thresholds(ms.Motif.from_weights(bits * scale), score=5)


@pytest.mark.parametrize("suffix", ["meme", "jaspar", "transfac", "homer", "pcm"])
def test_convert_round_trips_every_width(rng, tmp_path, suffix):
    square = np.array([[7, 1, 1, 1], [1, 1, 7, 1], [1, 1, 1, 7], [1, 7, 1, 1]])
    for counts in [square, *(rng.multinomial(10, [0.25] * 4, width) for width in (1, 3, 5, 16))]:
        ms.convert(ms.Motif.from_counts(counts), tmp_path / f"m.{suffix}")
        np.testing.assert_allclose(
            ms.read_motifs(tmp_path / f"m.{suffix}")[0].probabilities, counts / 10
        )


@pytest.mark.parametrize(
    "content",
    [
        '{\n"name": "x",\n"type": "pfm",\n"matrix": [\n[1, 2, 3, 4],\n[4, 3, 2, 1]\n]\n}\n',
        "A 1.9 0 0 2.4 2.2\nC 1.4 2.3 2.6 1.7 2.0\nG 2.2 2.5 2.9 2.1 1.3\nT 0 1.8 2.0 0 0\n",
    ],
)
def test_read_motifs_rejects_unknown_format(write, content):
    with pytest.raises(ms.InputError, match=r"JSON or YAML|could be binding energies"):
        ms.read_motifs(write("m.txt", content))
