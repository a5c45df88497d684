"""How often `compare` and `spacing` report motifs with permuted columns, and random regions.

Name cases to run fewer.
"""

from harness import REFERENCE, load_chr20, print_header, print_row, run_cases

import numpy as np

import motifscan as ms

JASPAR = ms.read_motifs("jaspar:vertebrates")
# Each set of peaks, and its anchor.
ANCHORS = {
    "HepG2_CTCF": "MA0139.2",
    "HepG2_FOXA1": "FOXA1",
    "HepG2_HNF4A": "HNF4A",
    "HepG2_MAFK": "MAFK",
    "GM12878_SPI1": "SPI1",
    "POU5F1": "POU5F1",
    "SOX2": "SOX2",
}


def permute_columns(motifs):
    rng = np.random.default_rng(1)
    return [motif.replace(matrix=rng.permutation(motif.matrix)) for motif in motifs]


def compute_matched_fraction(queries, targets):
    matches = ms.compare(queries, targets, top=30, threads=1)
    return matches.filter(matches["qvalue"] < 0.05)["motif_a"].n_unique() / len(queries)


def measure_compare():
    hocomoco = ms.read_motifs("hocomoco:core")
    fungi, plants = ms.read_motifs("jaspar:fungi"), ms.read_motifs("jaspar:plants")
    names = {motif.name.upper() for motif in JASPAR}
    shared = [motif for motif in hocomoco if motif.factor.upper() in names]
    print_header("queries, targets", "with a match at q < 0.05")
    for label, queries, targets in [
        ("permuted JASPAR vertebrates, JASPAR vertebrates", permute_columns(JASPAR), JASPAR),
        ("permuted JASPAR vertebrates, HOCOMOCO", permute_columns(JASPAR), hocomoco),
        ("permuted HOCOMOCO, JASPAR vertebrates", permute_columns(hocomoco), JASPAR),
        ("permuted JASPAR fungi, JASPAR fungi", permute_columns(fungi), fungi),
        ("permuted JASPAR plants, JASPAR plants", permute_columns(plants), plants),
        ("HOCOMOCO's motifs of JASPAR's factors, JASPAR vertebrates", shared, JASPAR),
    ]:
        print_row(label, f"{compute_matched_fraction(queries, targets):.1%}")


def load_peaks(name):
    if (directory := REFERENCE / "discovery" / name).is_dir():
        train, test = (ms.read_sequences(directory / f"{p}.pos.fa.gz") for p in ("train", "test"))
        return train + test
    path = REFERENCE / f"scanning/data/peaks/{name}.chr20.narrowPeak.gz"
    return ms.read_sequences(path, genome={"chr20": load_chr20()}, width=200)


def find_partners(motifs, sequences, anchor):
    """Return the names of the distinct partners, and the number of distinct extensions."""
    table = ms.spacing(motifs, sequences, anchor=anchor, threads=1)
    table = table.filter(table["redundant_with"].is_null())
    names = table.filter(table["qvalue"] < 0.05)["name_b"]
    return ", ".join(names) or "none", table["is_extension"].sum()


def measure_peaks():
    print_header("peaks", "partners", "extensions", "permuted partners", "extensions")
    for name, key in ANCHORS.items():
        sequences, anchor = load_peaks(name), JASPAR.select(key)[0]
        real = find_partners(JASPAR, sequences, anchor)
        print_row(name, *real, *find_partners(permute_columns(JASPAR), sequences, anchor))


def measure_random(anchor_count=15, region_count=50_000):
    rng = np.random.default_rng(1)
    starts = rng.integers(0, len(load_chr20()) - 200, region_count)
    sequences = ms.Sequences([load_chr20()[start : start + 200] for start in starts])
    short_motifs = [motif for motif in JASPAR if motif.width <= 10]
    print_header(f"anchor in {region_count:,} random regions", "partners", "extensions")
    for index in rng.choice(len(short_motifs), 20, replace=False)[:anchor_count]:
        anchor = short_motifs[index]
        print_row(anchor.name, *find_partners(JASPAR, sequences, anchor))


if __name__ == "__main__":
    run_cases(globals())
