"""Files of every kind at a chosen scale. The human DNA is chr20, on which the kernels were tuned."""

import functools
import gzip
import subprocess
from pathlib import Path

from harness import REFERENCE, load_chr20, ms

import numpy as np
import polars as pl

HOCOMOCO = ms.read_motifs("hocomoco:core")


@functools.cache
def load_ungapped_chr20():
    return load_chr20().replace("N", "")


def write_inputs(scale):
    """Write all inputs to the working directory.

    Scale 1 is 5 Mb, 200,000 reads, 5,000 peaks, 20,000 variants, 40,000 probes, 1,611 motifs.
    """
    rng = np.random.default_rng(1)
    base_count = int(5e6 * scale)
    sequence = load_ungapped_chr20()
    coli = ms.read_sequences(REFERENCE / "quality/data/ecoli_k12_genome.fa.gz")[0]
    masked = "".join(ms.read_sequences(REFERENCE / "scanning/data/softmasked_3Mb.fa.gz"))
    repeats = masked.translate(str.maketrans("", "", "ACGTN")) + "A" * 20_000 + "CA" * 20_000
    genomes = {
        "human.fa.gz": sequence,
        "coli.fa": coli,
        "repeats.fa": repeats,
        "at.fa": _decode_sequences(
            rng.choice(4, (1, min(base_count, 5_000_000)), p=[0.4, 0.1, 0.1, 0.4])
        )[0],
    }
    for name, dna in genomes.items():
        ms.read_sequences({"1": (dna * (base_count // len(dna) + 1))[:base_count]}).write(name)
    Path("genome.fa").write_text(f">1\n{sequence}\n")
    subprocess.run(["samtools", "faidx", "genome.fa"], check=True)
    _write_peaks(sequence, max(int(5000 * scale), 100), rng)
    write_variants(sequence, int(20_000 * scale), rng)
    _write_assays(scale, rng)
    _write_split_genome(sequence)
    _write_metrics(scale, rng)
    motifs = [HOCOMOCO[i % len(HOCOMOCO)] for i in range(int(len(HOCOMOCO) * scale))]
    motifs = [motif.replace(id=f"M{i}") for i, motif in enumerate(motifs)]
    ms.convert(motifs, "many.meme")
    ms.convert(motifs[::16], "some.meme")
    ms.convert([m for m in HOCOMOCO if m.width >= 25], "wide.meme")
    ms.convert(HOCOMOCO[::16], "hundred.meme")
    ms.convert(HOCOMOCO[7::330], "five.meme")
    sites = ms.scan("jaspar:MA0139.2", sequence[: int(2e5 * max(scale, 0.2))])["start"]
    ms.read_sequences([sequence[max(offset - 8, 0) : offset + 24] for offset in sites]).write(
        "sites.fa"
    )
    sheet = [("p", "peaks", "peaks.bed"), ("r", "selex", "cycle*"), ("a", "pbm", "array.tsv")]
    sheet = pl.DataFrame(sheet, ["dataset", "kind", "path"], orient="row")
    sheet.with_columns(factor=pl.lit("CTCF")).write_csv("datasets.csv")
    Path("motifs.csv").write_text("path,factor\nhundred.meme,CTCF\n")


def _decode_sequences(codes):
    return [row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]]


def _write_peaks(sequence, count, rng):
    """Write peaks around CTCF sites, in descending order of score."""
    hits = ms.scan("jaspar:MA0139.2", sequence, pvalue=3e-4, no_overlaps=True)
    hits = hits.filter(pl.col("start").is_between(1000, len(sequence) - 1000)).top_k(
        count, by="score"
    )
    start = hits["start"] - rng.integers(70, 130, len(hits))
    peaks = pl.DataFrame({"chrom": "1", "start": start, "end": start + 200, "name": "."})
    peaks.with_columns(hits["score"]).write_csv("peaks.bed", separator="\t", include_header=False)
    positives = ms.read_sequences([sequence[offset : offset + 200] for offset in start])
    positives.write("peaks.fa")
    ms.negatives(positives).write("negatives.fa")


def _write_split_genome(sequence):
    """Write the same peaks on two chromosomes, so that one can be held out."""
    middle = len(sequence) // 2
    ms.read_sequences({"1": sequence[:middle], "2": sequence[middle:]}).write("halves.fa")
    peaks, is_second_half = ms.read_regions("peaks.bed"), pl.col("start") >= middle
    peaks.with_columns(
        pl.col("start", "end", "summit") - middle * is_second_half, sequence=1 + is_second_half
    ).write_csv("halves.tsv", separator="\t")
    Path("halves.csv").write_text(
        "dataset,factor,kind,path,genome\np,CTCF,peaks,halves.tsv,halves.fa\n"
    )


def _write_metrics(scale, rng):
    """Write 200,000 measurements: ten motifs for each factor, by four metrics on five datasets."""
    factor, motif, dataset, metric = np.indices((int(1000 * scale), 10, 5, 4)).reshape(4, -1)
    columns = {"factor": factor, "motif": 10 * factor + motif, "dataset": 5 * factor + dataset}
    table = pl.DataFrame(columns | {"metric": metric, "value": rng.random(len(metric))})
    table.write_csv("metrics.tsv", separator="\t")


def write_variants(sequence, count, rng):
    """Write `count` variants, of which 10% are deletions."""
    rows = (
        (offset, sequence[offset], "CGTA"["ACGT".find(sequence[offset])])
        if i % 10
        else (offset, sequence[offset : offset + 4], sequence[offset])
        for i, offset in enumerate(np.sort(rng.integers(100, len(sequence) - 100, count)))
    )
    lines = "".join(f"1\t{offset + 1}\t.\t{ref}\t{alt}\n" for offset, ref, alt in rows)
    Path("v.vcf").write_text(f"#CHROM\tPOS\tID\tREF\tALT\n{lines}")


def _write_assays(scale, rng):
    for cycle, site_interval in [(1, 20), (2, 4)]:
        codes = rng.integers(0, 4, (int(100_000 * scale), 40), np.uint8)
        codes[::site_interval, 10:17] = [0, 2, 0, 3, 0, 0, 2]
        lines = "".join(f"@r\n{read}\n+\n{'I' * 40}\n" for read in _decode_sequences(codes))
        Path(f"cycle{cycle}.fq.gz").write_bytes(gzip.compress(lines.encode(), 1))
    probes = _decode_sequences(rng.integers(0, 4, (int(40_000 * scale), 35), np.uint8))
    row, col = np.divmod(np.arange(len(probes)), 200)
    signal = rng.lognormal(7, 0.3, len(probes)) * [1 + 3 * ("GATAAG" in p) for p in probes]
    pl.DataFrame({"sequence": probes, "signal": signal, "row": row + 1, "col": col + 1}).write_csv(
        "array.tsv", separator="\t"
    )
