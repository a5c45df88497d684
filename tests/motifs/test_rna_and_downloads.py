"""RNA motifs keep their strand, and databases are read as they are downloaded."""

import json

import pytest

import motifscan as ms

RNA = "iupac:UUUUUUU,UGCAUGU,UAGGUAGUCA,UGACUACCUA"


def get_rows(word, letters="ACGU"):
    return [[0.91 if base == letter else 0.03 for letter in letters] for base in word]


def format_rows(word, letters="ACGU", *, numbered=False):
    rows = enumerate(get_rows(word, letters), 1)
    return "".join("\t".join(map(str, [index] * numbered + row)) + "\n" for index, row in rows)


RNA_FILES = {
    "cisbp": "Pos\tA\tC\tG\tU\n" + format_rows("UGCAUGU", numbered=True),
    "transfac": "AC x\nP0 A C G U\n" + format_rows("UGCAUGU", numbered=True) + "//\n",
    "columns": ">x\nA C G U\n" + format_rows("UGCAUGU"),
    "homer": ">UGCAUGU\tx\t5.0\n" + format_rows("UGCAUGU"),
    "attract": ">s12\t7\n" + format_rows("UGCAUGU"),
    "sites": "UGCAUGU\nUGCAUGU\n",
    "jaspar": "".join(f"{b} {[9 * (b == c) for c in 'UGCAUGU']}\n" for b in "ACGU"),
}


@pytest.mark.parametrize("dialect", RNA_FILES)
def test_rna_motif_is_scanned_on_one_strand(write, dialect):
    hits = ms.scan(write("motif", RNA_FILES[dialect]), ["CCACATGCACCCTGCATGTCC"])
    assert hits.select("start", "strand").rows() == [(12, "+")]


def test_attract_width_is_no_name(write):
    assert ms.read_motifs(write("pwm.txt", RNA_FILES["attract"]))[0].name == ""


@pytest.mark.parametrize("top", [None, 1])
@pytest.mark.parametrize("method", ["cosine", "jaccard", "columns"])
def test_compare_does_not_reverse_complement_rna(method, top):
    assert set(ms.compare(RNA, method=method, top=top)["strand"]) == {"+"}
    assert "-" in set(ms.compare(RNA, method=method, top=top, single_strand=False)["strand"])


def test_compare_pvalue_counts_only_one_strand():
    pair = "iupac:TAGGTAGTCA", "iupac:TAGGTAGTCA"
    single, both = (
        ms.compare(*pair, single_strand=flag)["log10_pvalue"][0] for flag in (True, None)
    )
    assert 10 ** (both - single) == pytest.approx(2, rel=0.01)


def test_cluster_keeps_rna_reverse_complements_apart(cli, tmp_path):
    table = cli("cluster", RNA, "--save", "merged.meme").table
    assert (table["cluster"].n_unique(), set(table["strand"])) == (4, {"+"})
    assert all(motif.single_strand for motif in ms.read_motifs(tmp_path / "merged.meme"))
    dna = RNA.replace("U", "T")
    assert cli("cluster", dna).table["cluster"].n_unique() == 3
    assert cli("cluster", dna, "--single-strand").table["cluster"].n_unique() == 4
    assert cli("cluster", RNA, "--both-strands").table["cluster"].n_unique() == 3


def test_meme_file_keeps_strands_of_mixed_motifs(tmp_path):
    ms.convert("iupac:UGCAUG,TGACTCA", tmp_path / "mixed.meme")
    assert [m.single_strand for m in ms.read_motifs(tmp_path / "mixed.meme")] == [True, False]


@pytest.mark.parametrize("subdirectory", ["", "pwms_all_motifs"])
@pytest.mark.parametrize(("kind", "letters"), [("TF", "ACGT"), ("RBP", "ACGU")])
def test_read_motifs_names_cisbp_bulk_download(write, tmp_path, kind, letters, subdirectory):
    (tmp_path / "pwms_all_motifs").mkdir()
    header = "\t".join(["Pos", *letters]) + "\n"
    for id, word in {"M1_3.00": "CCACGGG", "M2_3.00": "GACACAA", "M3_3.00": ""}.items():
        write(f"pwms_all_motifs/{id}.txt", header + format_rows(word, letters, numbered=True))
    write("Zscores.txt", "joinID\tM1\nAAAAAAAA\t0.3\n")
    rows = [
        f"Motif_ID DBID {kind}_Name {kind}_Status Family_Name DBID",
        "M1_3.00 g1 INFERRED I bHLH p",
        "M1_3.00 g2 DIRECT D bHLH p",
        "M2_3.00 g3 ONE I Fox p",
        "M2_3.00 g4 TWO I Fox p",
        ". g5 NONE N Fox .",
    ]
    write(f"{kind}_Information.txt", "\r\n".join(rows).replace(" ", "\t"))
    with pytest.warns(ms.MotifscanWarning, match="M3_3.00"):
        motifs = ms.read_motifs(tmp_path / subdirectory)
    assert motifs.table().select("motif", "name", "consensus", "family").rows() == [
        ("M1_3.00", "DIRECT", "CCACGGG", "bHLH"),
        ("M2_3.00", "ONE/TWO", "GACACAA", "Fox"),
    ]
    assert motifs[0].single_strand == (kind == "RBP")


@pytest.mark.parametrize("wrap", [dict, lambda r: [r], lambda r: {"count": 1, "results": [r]}])
@pytest.mark.parametrize("indent", [None, 2])
def test_read_motifs_parses_jaspar_json(write, wrap, indent):
    counts = {base: [9.0 * (base == letter) for letter in "TGACA"] for base in "ACTG"}
    record = {"pfm": counts, "matrix_id": "MA1.1", "name": "A::B", "family": ["Fos", "Jun"]}
    (motif,) = ms.read_motifs(write("motif.json", json.dumps(wrap(record), indent=indent)))
    actual = motif.id, motif.name, motif.consensus, motif.metadata
    assert actual == ("MA1.1", "A::B", "TGACA", {"family": "Fos::Jun"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"results": [{"matrix_id": "MA1.1"}]}', "download each matrix"),
        ('{"pfm": {"A": [1], "C": [1, 2], "G": [1], "T": [1]}}', "equally long"),
        ('{"pfm": {"A": [1],\n', "line 2: invalid JSON"),
        (b"\x89HDF\r\n\x1a\n", "truncated or corrupt"),
        (">x\n" + format_rows("ACGGUACGUACAAGUU").replace("\n", "\t0\n"), "5 letters"),
        (">x\n" + format_rows("ACGG").replace("\n", "\t0\n"), "5 letters"),
        ("", "empty"),
    ],
)
def test_read_motifs_rejects_other_content(write, content, message):
    with pytest.raises(ms.InputError, match=message):
        ms.read_motifs(write("motifs", content))
