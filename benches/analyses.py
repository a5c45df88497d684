"""enrich, spacing, compare, variants, mutagenesis and matrices. Name cases to run fewer."""

from functools import partial

import harness
from harness import REFERENCE, compare_timings, load_chr20, print_header, print_row

import inputs
import numpy as np
import polars as pl
from baselines import get_probabilities
from isolated.common import time_job

import motifscan as ms

JASPAR = ms.read_motifs("jaspar:vertebrates")
PEAKS = REFERENCE / "scanning/data/peaks"


def sample_windows(count, length, seed):
    sequence = inputs.load_ungapped_chr20()
    starts = np.random.default_rng(seed).integers(len(sequence) - length, size=count)
    return [sequence[start : start + length] for start in starts]


def insert_sites(sequences, *names):
    """Insert each factor's consensus into 30% of the sequences."""
    rng = np.random.default_rng(1)
    for name in names:
        consensus = JASPAR.select(name)[0].consensus
        offsets = rng.integers(len(sequences[0]) - len(consensus), size=len(sequences))
        sequences = [
            sequence[:offset] + consensus + sequence[offset + len(consensus) :]
            if rng.random() < 0.3
            else sequence
            for sequence, offset in zip(sequences, offsets, strict=True)
        ]
    return sequences


def measure_enrich():
    print_header("enrich, JASPAR, 200 bp", "CPU s")
    for count in (100, 5000, 20_000, 200_000):
        windows = insert_sites(sample_windows(count, 200, 1), "FOXA1", "HNF4A", "CEBPB")
        positives = ms.read_sequences(windows)
        negatives = ms.read_sequences(sample_windows(count, 200, 2))
        job = partial(ms.enrich, JASPAR, positives, negatives=negatives, threads=1)
        print_row(f"{count:,} + {count:,}", time_job(job))


def measure_families():
    """Print the rank of the factor's family on the 18 sets on which SEA, AME and HOMER were run."""
    genome = ms.Sequences({"chr20": load_chr20()})
    names = pl.read_csv(REFERENCE / "everyday/expected/enrichment_ranks.tsv.gz", separator="\t")
    print_header("Set", "first motif", "rank of the family", "SEA's", "independent motifs")
    for name, sea_rank in names.select("set", "sea_family_rank").rows():
        factor = name.split("_")[-1]
        if (peaks := PEAKS / f"{name}.chr20.narrowPeak.gz").exists():
            table = ms.enrich(JASPAR, peaks, genome=genome, top=1000, width=100)
        else:
            directory = REFERENCE / "learning/data" / factor
            table = ms.enrich(
                JASPAR, directory / "train.pos.fa.gz", negatives=directory / "train.other.fa.gz"
            )
        table = table.filter(pl.col("z") > 0)
        families = {get_family(motif) for motif in JASPAR if motif.name.upper() == factor}
        rank = [get_family(JASPAR[label]) in families for label in table["motif"]].index(True) + 1
        independent = table.drop_nulls("independent").sort("independent")["name"]
        print_row(name, table["name"][0], rank, sea_rank, ", ".join(independent))


def get_family(motif):
    """Return the family as in the baselines' ranks, where CTCF, REST and AP-1 are families."""
    if motif.name.upper() in ("CTCF", "CTCFL", "REST"):
        return motif.name[:4].upper()
    family = motif.metadata.get("family") or motif.id
    return "AP-1" if "Jun" in family or "Fos" in family else family


def measure_spacing():
    print_header("spacing, JASPAR", "CPU s", "top partner")
    for name, anchor in {"sox2": "MA0143.5", "oct4": "MA1115.2"}.items():
        peaks = ms.read_sequences(REFERENCE / f"quality/data/{name}_peaks.fa.gz")
        job = partial(ms.spacing, JASPAR, peaks, anchor=JASPAR[anchor], threads=1)
        top_partner = job().select("name_b", "side", "orientation", "gap").row(0)
        print_row(name, time_job(job), " ".join(map(str, top_partner)))


def measure_compare():
    print_header("Ten hits each, with p-values", "CPU s", "memelite", "ratio")
    targets = get_probabilities(JASPAR)
    for label, queries in {"JASPAR x JASPAR": JASPAR, "HOCOMOCO x JASPAR": inputs.HOCOMOCO}.items():
        matrices = get_probabilities(queries)
        seconds = harness.time_isolated("memelite", "compare", queries=matrices, targets=targets)
        compare_timings(label, partial(ms.compare, queries, JASPAR, top=10, threads=1), seconds)
    print_row("cluster, JASPAR", time_job(lambda: ms.cluster(JASPAR, threads=1)), "", "")

    expected = pl.read_csv(REFERENCE / "everyday/expected/retrieval.tsv.gz", separator="\t")
    top_by_query = dict(
        ms.compare(inputs.HOCOMOCO, JASPAR, top=1).select("motif_a", "motif_b").rows()
    )
    print_header("Top hit", "correct factor, %", "correct family, %")
    top_hits = [top_by_query[query] for query in expected["query"]]
    for label, hits in {"motifscan": top_hits, "memelite": expected["memelite_top"]}.items():
        is_correct = []
        for factor, hit in zip(expected["factor"], hits, strict=True):
            matches = [motif for motif in JASPAR if motif.name.upper() == factor.upper()]
            families = [motif.metadata.get("family") for motif in matches]
            is_same_family = JASPAR[hit].metadata.get("family") in families
            is_correct.append((hit in [motif.id for motif in matches], is_same_family))
        print_row(label, *(100 * np.mean(is_correct, axis=0)).tolist())


def measure_mutagenesis():
    sequences = sample_windows(20, 500, 3)
    positives = insert_sites(sample_windows(500, 100, 1), "CTCF")
    negatives = sample_windows(500, 100, 2)
    models = {
        "one motif": JASPAR["MA0139.2"],
        "100 motifs": JASPAR[:100],
        "a linear SVM": ms.train.svm(positives, negatives),
    }

    def score_mutants(model):
        for sequence in sequences:
            mutants = [
                sequence[:offset] + b + sequence[offset + 1 :]
                for offset in range(len(sequence))
                for b in "ACGT"
                if b != sequence[offset]
            ]
            ms.score(model, mutants, threads=1)

    print_header("mutagenesis, 20 x 500 bp", "CPU s", "score on all mutants", "ratio")
    for label, model in models.items():
        job = partial(ms.mutagenesis, model, sequences, threads=1)
        compare_timings(label, job, time_job(partial(score_mutants, model)))


def measure_commands():
    print_header("Whole command, two threads", "CPU s", "wall s", "MB")
    sequence, rng = inputs.load_ungapped_chr20(), np.random.default_rng(1)
    ms.Sequences({"1": sequence}).write("genome.fa")
    inputs.write_variants(sequence, 1_000_000, rng)
    starts = np.sort(rng.integers(len(sequence) - 500, size=500_000))
    peaks = pl.DataFrame({"chrom": "1", "start": starts, "end": starts + 500})
    peaks.write_csv("peaks.bed", separator="\t", include_header=False)
    ms.convert([inputs.HOCOMOCO[i % 1611].replace(id=f"M{i}") for i in range(20_000)], "many.meme")
    variants = "variants jaspar:vertebrates v.vcf -g genome.fa -o v.parquet"
    counts = "score jaspar:vertebrates peaks.bed -g genome.fa --method count"
    jobs = {
        "a million variants": variants,
        "a million variants, one row each": f"{variants} --per-variant",
        "counts in 500,000 x 500 bp, to h5ad": f"{counts} -o x.h5ad",
        "counts in 500,000 x 500 bp, to mtx": f"{counts} -o x.mtx",
        "cluster, 20,000 motifs": "cluster many.meme -o c.tsv",
    }
    for label, command_line in jobs.items():
        print_row(label, *harness.measure_command(*command_line.split(), "--threads", 2))


if __name__ == "__main__":
    harness.run_cases(globals())
