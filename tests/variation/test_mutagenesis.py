import naive
import numpy as np
import polars as pl
import pytest
import simulation

import motifscan as ms


def compute_naive_changes(model, sequences, **options):
    """Score every complete mutant. Return the changes, flattened in model-major order."""
    changes = []
    for sequence in sequences:
        mutants = [
            sequence[:position] + base + sequence[position + 1 :]
            for position, ref in enumerate(sequence.upper())
            for base in "ACGT"
            if ref in "ACGT" and base != ref
        ]
        scores = ms.score_matrix(model, [sequence, *mutants], **options)
        scores = np.log2(scores) if options.get("method") == "occupancy" else scores
        changes.append(scores[1:] - scores[0])
    return np.vstack(changes).T.ravel()


@pytest.fixture
def sequences(rng):
    return [
        naive.generate_sequence(rng, 50),
        naive.generate_sequence(rng, 20) + "N" + naive.generate_sequence(rng, 25).lower(),
        naive.generate_sequence(rng, 16),
    ]


@pytest.mark.parametrize("method", ["best", "occupancy"])
@pytest.mark.parametrize("options", [{}, {"strand": "+"}, {"combine": True}])
def test_mutagenesis_of_motifs_matches_brute_force(rng, sequences, method, options):
    motifs = [naive.generate_motif(rng, width, f"w{width}") for width in (3, 8, 16)]
    table = ms.mutagenesis(motifs, sequences, method=method, **options)
    assert table.columns[:6] == ["sequence", "position", "ref", "alt", "motif", "change"]
    expected = compute_naive_changes(motifs, sequences, method=method, **options)
    np.testing.assert_allclose(table["change"], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kernel", [None, "gkm_esttrunc"])
def test_mutagenesis_of_svm_matches_brute_force(sequences, kernel):
    model = ms.train.svm(*simulation.simulate_contrast(1), kernel=kernel)
    np.testing.assert_allclose(
        ms.mutagenesis(model, sequences)["change"],
        compute_naive_changes(model, sequences),
        atol=1e-4,
    )


def test_mutagenesis_accepts_function_as_model():
    table = ms.mutagenesis(lambda sequences: [sequence.count("G") for sequence in sequences], "AG")
    assert table.select("ref", "alt", "change").rows() == [
        ("A", "C", 0), ("A", "G", 1), ("A", "T", 0), ("G", "A", -1), ("G", "C", -1), ("G", "T", -1),
    ]  # fmt: skip


def test_mutagenesis_uses_region_coordinates_and_strand():
    genome = {"c": "CCCCCCCCCCTTTATCCCCCCCCC"}
    region = pl.DataFrame({"sequence": ["c"], "start": [5], "end": [20], "strand": ["-"]})
    table = ms.mutagenesis("iupac:GATAAA", region, genome=genome, strand="+")
    assert table["position"].unique().sort().to_list() == list(range(5, 20))
    assert table.filter(pl.col("change") < 0)["position"].unique().sort().to_list() == list(
        range(10, 16)
    )


def test_importance_is_positive_only_on_site(cli, write):
    write("s.fa", ">s\nTTTTTTTTCACGTGTTTTTTTT\n")
    table = cli("importance", "jaspar:MA0058.4", "s.fa").table
    assert table.filter(pl.col("importance") > 0)["position"].to_list() == list(range(8, 14))
    cli("importance", "jaspar:CTCF", "s.fa").assert_error(2, "one model")


def test_mutagenesis_rejects_too_many_substitutions(cli):
    cli("mutagenesis", "jaspar:vertebrates", "example:chr20").assert_error(1, "50,000,000")


def test_saved_figures_do_not_clip_labels(tmp_path):
    from matplotlib.image import imread

    motif = ms.read_motifs("jaspar:MA0139.2")[0].replace(
        name="a factor with a very long name indeed"
    )
    hits = ms.scan(motif, "example:chr20")
    figures = [
        ms.plots.locus(hits),
        ms.plots.mutagenesis_map(ms.mutagenesis(motif, motif.consensus)),
    ]
    for figure in figures:
        figure.savefig(tmp_path / "f.png")
        image = imread(tmp_path / "f.png")
        assert all((edge == 1).all() for edge in (image[0], image[-1], image[:, 0], image[:, -1]))
