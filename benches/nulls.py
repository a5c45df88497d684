"""The false positive rate of each test on null input.

    python benches/nulls.py [SEEDS] [TEST...] [INPUT...]

A run is false if it makes any call. Every level is 0.05 a run, unless the row says otherwise.
For example, `20 enrich yeast_regions` runs one cell of the table.
"""

import functools
import sys
import tempfile

from harness import REFERENCE, load_chr20, ms, print_header, print_row

import numpy as np
import polars as pl

JASPAR = ms.read_motifs("jaspar:vertebrates")
FUNGI = ms.read_motifs("jaspar:fungi")
DATA = REFERENCE / "accuracy/data"
COUNT = 1500


@functools.cache
def load_genome():
    return ms.Sequences({"chr20": load_chr20()})


def sample_regions(rng, count=COUNT, length=200):
    """Sample non-overlapping regions without N."""
    starts = rng.choice(len(load_chr20()) // 1000 - 1, 2 * count, replace=False) * 1000
    starts = [start for start in starts.tolist() if "N" not in load_chr20()[start : start + 1000]]
    regions = pl.DataFrame({"sequence": "chr20", "start": starts[:count]})
    return regions.with_columns(end=pl.col("start") + length)


def extract_sequences(table):
    return list(ms.read_sequences(table, genome=load_genome()))


def generate_dna(rng, count, length, gc):
    frequencies = [(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2]
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), (count, length), p=frequencies)
    return [values.tobytes().decode() for values in bases]


def sample_random_regions(rng):
    return sample_regions(rng), None, load_genome()


def sample_longer_regions(rng):
    regions = sample_regions(rng, 2 * COUNT, rng.integers(100, 300, 2 * COUNT))
    return regions[:COUNT].with_columns(pl.col("end") + 50), regions[COUNT:], load_genome()


def sample_regions_richer_in_gc(rng):
    regions = sample_regions(rng, 2 * COUNT)
    gc = np.array([s.count("G") + s.count("C") for s in extract_sequences(regions)]) / 200
    noisy = gc + rng.normal(0, 0.1, len(gc))
    is_gc_rich = noisy > np.median(noisy)
    return regions.filter(is_gc_rich), regions.filter(~is_gc_rich), load_genome()


def sample_three_shifted_replicates(rng):
    regions = sample_regions(rng, COUNT // 3)
    replicates = (regions.with_columns(pl.col("start", "end") + shift) for shift in (0, 9, 20))
    return pl.concat(replicates), None, load_genome()


def sample_fasta_alone(rng):
    return extract_sequences(sample_regions(rng)), None, None


def sample_dna_rich_in_at(rng):
    return generate_dna(rng, COUNT, 200, 0.3), generate_dna(rng, COUNT, 200, 0.35), None


def sample_uniformly(rng, count, contigs, start=0, end=None):
    """Sample regions of 200 bases without N, which may overlap, from the mapping `contigs`."""
    names, lengths = list(contigs), np.array([len(bases) for bases in contigs.values()])
    indices = rng.choice(len(names), 2 * count, p=lengths / lengths.sum())
    starts = rng.integers(start, end or lengths[indices] - 200, 2 * count).tolist()
    rows = (
        (names[index], offset, offset + 200)
        for index, offset in zip(indices, starts, strict=True)
        if "N" not in contigs[names[index]][offset : offset + 200]
    )
    return pl.DataFrame(list(rows)[:count], ["sequence", "start", "end"], orient="row")


def sample_15_regions(rng):
    return sample_regions(rng, 15), None, load_genome()


def sample_150_regions(rng):
    return sample_regions(rng, 150), None, load_genome()


def sample_50000_regions(rng):
    return sample_uniformly(rng, 50_000, {"chr20": load_chr20()}), None, load_genome()


def sample_200000_regions(rng):
    return sample_uniformly(rng, 200_000, {"chr20": load_chr20()}), None, load_genome()


def sample_one_domain(rng):
    start = int(rng.choice([*range(1, 25), *range(30, 61)])) * 1_000_000
    regions = sample_uniformly(rng, COUNT, {"chr20": load_chr20()}, start, start + 1_000_000)
    return regions, None, load_genome()


@functools.cache
def load_yeast():
    return ms.read_sequences(DATA / "yeast/sacCer3.fa.gz")


def sample_yeast_regions(rng):
    contigs = dict(zip(load_yeast().names, load_yeast(), strict=True))
    return sample_uniformly(rng, COUNT, contigs), None, load_yeast()


@functools.cache
def load_promoters():
    """Return human promoters as one contig, the genes that end it, and the expressed genes."""
    table = pl.read_csv(DATA / "promoters.tsv.gz", separator="\t")
    ends = pl.col("sequence").str.len_chars().cast(pl.Int64).cum_sum()
    genes = table.select(
        chrom=pl.lit("chr1"), start=ends - 50, end=ends, name="gene", strand=pl.lit("+")
    )
    genome = ms.Sequences({"chr1": "".join(table["sequence"])})
    return genome, genes, table.filter("active")["gene"].to_list()


def sample_expressed_genes_alone(rng):
    genome, _, expressed = load_promoters()
    return rng.choice(expressed, 500, replace=False).tolist(), None, genome


def sample_expressed_genes_against_expressed(rng):
    genes, _, genome = sample_expressed_genes_alone(rng)
    return genes, load_promoters()[2], genome


SETS = [
    sample_random_regions,
    sample_longer_regions,
    sample_regions_richer_in_gc,
    sample_three_shifted_replicates,
    sample_fasta_alone,
    sample_dna_rich_in_at,
]
# Only `enrich` and `analyze` are measured on these.
ENRICHMENT_SETS = [
    sample_15_regions,
    sample_150_regions,
    sample_50000_regions,
    sample_200000_regions,
    sample_one_domain,
    sample_yeast_regions,
    sample_expressed_genes_alone,
    sample_expressed_genes_against_expressed,
]


def get_options(positives, genome):
    """Return the motifs and the input options of `enrich` and `analyze`."""
    is_genes = genome is not None and isinstance(positives, list)
    options = {"annotation": load_promoters()[1]} if is_genes else {"whole": True}
    is_yeast = genome is not None and len(genome) > 1
    return options | {"motifs": FUNGI if is_yeast else JASPAR, "genome": genome}


def count_calls(table, column="qvalue", level=0.05):
    return (table[column] < level).sum() or 0


def measure_evaluate(positives, negatives, genome, seed):
    table = ms.evaluate(JASPAR, positives, negatives, genome=genome, leading=0, seed=seed)
    return count_calls(table)


def measure_enrich(positives, negatives, genome, seed):
    options = get_options(positives, genome)
    table = ms.enrich(positives=positives, negatives=negatives, seed=seed, **options)
    return max(count_calls(table), table["independent"].count())


def measure_discover(positives, negatives, genome, seed):
    return len(ms.discover(positives, negatives, genome=genome, count=1, known=None, seed=seed))


def measure_analyze(positives, negatives, genome, seed):
    with tempfile.TemporaryDirectory() as directory:
        options = get_options(positives, genome) | {"negatives": negatives, "seed": seed}
        return len(ms.analyze(positives, directory, **options))


def measure_pairs(positives, negatives, genome, seed):
    table = ms.pairs(JASPAR[seed % 20 :: 20], positives, negatives, genome=genome, seed=seed)
    return table["exclusive"].sum() or 0


def measure_spacing(positives, negatives, genome, seed):
    short_motifs = [motif for motif in JASPAR if motif.width <= 10]
    anchor = short_motifs[np.random.default_rng(seed).integers(len(short_motifs))]
    return count_calls(ms.spacing(JASPAR, positives, anchor=anchor, genome=genome, whole=True))


def measure_qvalues(rng):
    """Return the fraction of motifs with a hit at q < 0.05 in 1 Mb of AT-rich DNA."""
    hits = ms.scan(JASPAR, generate_dna(rng, 1, 1_000_000, 0.3), qvalues=True)
    return hits.filter(pl.col("qvalue") < 0.05)["motif"].n_unique() / len(JASPAR)


def measure_quality(rng):
    """Return the fraction of motifs that are called enriched in shuffled genomic DNA."""
    sequences = extract_sequences(sample_regions(rng, 500, 500))
    shuffled = ms.negatives(sequences, seed=int(rng.integers(1000)))
    table = ms.quality(JASPAR[int(rng.integers(10)) :: 10], shuffled)
    return (table["verdict"] == "enriched").mean()


def measure_compare(rng):
    """Return the fraction of motifs, made of unrelated columns, with a match at q < 0.05."""
    columns = np.concatenate([motif.probabilities for motif in JASPAR])
    matrices = rng.choice(columns, (200, 12))
    motifs = [
        ms.Motif.from_probabilities(p, f"q{i}", site_count=500) for i, p in enumerate(matrices)
    ]
    matches = ms.compare(motifs, JASPAR).filter(pl.col("qvalue") < 0.05)
    return matches["motif_a"].n_unique() / len(motifs)


def measure_variants(rng):
    """Return the fraction of random SNVs and motifs with a change at p < 0.05."""
    positions = sample_regions(rng)["start"] + 500
    refs = [load_chr20()[offset] for offset in positions]
    alts = [rng.choice([base for base in "ACGT" if base != ref]) for ref in refs]
    snvs = pl.DataFrame({"sequence": "chr20", "position": positions, "ref": refs, "alt": alts})
    table = ms.variants(JASPAR[int(rng.integers(10)) :: 10], snvs, genome=load_genome(), pvalue=1)
    return (table["change_pvalue"] < 0.05).mean()


def select_tests(default_names, names):
    selected = (name for name in default_names if name in names or not names)
    return {name: globals()[f"measure_{name}"] for name in selected}


def main(seed_count, names):
    tests = select_tests(["evaluate", "enrich", "discover", "analyze", "pairs", "spacing"], names)
    print_header(f"False runs of {seed_count} (calls)", *tests)
    inputs = {sample.__name__.removeprefix("sample_"): sample for sample in SETS + ENRICHMENT_SETS}
    for number, (input_name, sample_sets) in enumerate(inputs.items()):
        measured = [name for name in tests if sample_sets in SETS or name in ("enrich", "analyze")]
        if not measured or (input_name not in names and not inputs.keys().isdisjoint(names)):
            continue
        counts = {name: [] for name in tests}
        for seed in range(seed_count):
            sets = sample_sets(np.random.default_rng([number, seed]))
            for name in measured:
                counts[name].append(tests[name](*sets, seed))
        cells = (f"{np.count_nonzero(c)} ({sum(c)})" if c else "" for c in counts.values())
        print_row(input_name.replace("_", " "), *cells)
    print_header("Test", "what is counted", "fraction")
    for name, test in select_tests(["qvalues", "quality", "compare", "variants"], names).items():
        fractions = [test(np.random.default_rng(seed)) for seed in range(seed_count)]
        print_row(name, test.__doc__.removeprefix("Return "), float(np.mean(fractions)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:])
