"""`footprints`: accuracy, error rates and speed. About 5 minutes.

python benches/footprints.py [accuracy] [splits] [mouse] [chr20] [scale] [bam]
"""

import re
import subprocess
import timeit
from pathlib import Path

from harness import CHR20, REFERENCE, measure_command, ms, print_header, print_row, run_cases

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from motifscan import _core
from motifscan.accessibility.footprints.statistics import MIN_PEAKS, AccessibilityModel
from motifscan.sequences.composition import Composition

DATA = REFERENCE / "accessibility/data"
FRAGMENTS = DATA / "GM12878_atac.chr20.fragments.tsv.gz"
PEAKS = DATA / "GM12878_atac.chr20.peaks.bed.gz"


def read_tsv(path, has_header=True):
    return pl.read_csv(path, separator="\t", has_header=has_header)


def write_bed(frame, path):
    frame.write_csv(path, separator="\t", include_header=False)
    return path


def measure_accuracy():
    genome = ms.read_sequences(CHR20)
    ms.footprints(FRAGMENTS, Path("out"), peaks=PEAKS, genome=genome)
    labels = read_tsv(REFERENCE / "accessibility/expected/GM12878_sites.tsv.gz")
    sites = pl.read_parquet(Path("out/sites.parquet")).cast({"motif": pl.String})
    factors = labels.join(sites, on=["motif", "start", "end"]).partition_by("factor")
    print_header("Score", f"mean auROC of {len(factors)} factors")
    for score in ("binding_score", "tobias", "cut_count", "protection"):
        print_row(score, np.mean([roc_auc_score(part["bound"], part[score]) for part in factors]))
    print_row("bias, bits per cut", read_tsv(Path("out/libraries.tsv"))["bias_bits"][0])
    rng = np.random.default_rng(1)
    permuted = [
        ms.Motif(rng.permutation(motif.counts), "counts", motif.id)
        for motif in ms.read_motifs("jaspar:vertebrates")
    ]
    null = ms.footprints(FRAGMENTS, peaks=PEAKS, genome=genome, motifs=permuted)
    print_header("Motifs", "tested", "with a footprint at q < 0.05", "first")
    for label, table in {
        "JASPAR": read_tsv(Path("out/motifs.tsv")),
        "permuted": null,
    }.items():
        print_row(label, table["qvalue"].count(), (table["qvalue"] < 0.05).sum(), table["motif"][0])


def measure_splits(split_count=30):
    """Compare random halves of one library."""
    fragments, genome = read_tsv(FRAGMENTS, False)[:, :3], ms.read_sequences(CHR20)
    rng, tables = np.random.default_rng(1), []
    for _ in range(split_count):
        is_first = pl.Series(rng.random(len(fragments)) < 0.5)
        paths = [
            write_bed(fragments.filter(mask), Path(name))
            for name, mask in {"a.bed": is_first, "b.bed": ~is_first}.items()
        ]
        tables.append(ms.footprints(paths, peaks=PEAKS, genome=genome).drop_nulls("z"))
    print_header(f"{split_count} splits", "p < 0.05", "splits with a call")
    for z, qvalue in [("z", "qvalue"), ("protection_z", "protection_qvalue")]:
        rate = (pl.concat(tables)[z].abs() > 1.96).mean()
        print_row(z, f"{rate:.1%}", sum((table[qvalue] < 0.05).any() for table in tables))


def measure_mouse():
    """Apply the test of accessibility to published counts, for which there are no reads."""
    counts = read_tsv(DATA / "mouse_atac.chr19.tsv.gz")
    sequences = ms.read_sequences(DATA / "mouse_atac.chr19.fa.gz")
    motifs = ms.read_motifs("jaspar:vertebrates")
    has_site = ms.score_matrix(motifs, sequences, method="count").T > 0
    is_tested = has_site.sum(axis=1) >= MIN_PEAKS
    pairs = [([f"{tissue}_1"], [f"{tissue}_2"]) for tissue in ("hindbrain", "kidney", "liver")]
    print_header("Comparison", "p < 0.05", "largest z")
    for sides in [*pairs, (["liver_1", "liver_2"], ["hindbrain_1", "hindbrain_2"])]:
        a, b = (counts[side].sum_horizontal().to_numpy().astype(float) for side in sides)
        model = AccessibilityModel.from_contrast(a, b, Composition(sequences).gc)
        z = model.compute_z(np.nonzero(has_site), len(motifs)) * is_tested
        rate, top = np.mean(abs(z[is_tested]) > 1.96), motifs[int(abs(z).argmax())]
        print_row(
            " against ".join(map("+".join, sides)), f"{rate:.1%}", f"{top.name} {abs(z).max():.1f}"
        )


def print_usage(label, *arguments):
    usage = measure_command("footprints", *arguments, "-o", Path("out"), "--threads", 1)
    print_header("Job", "CPU s", "wall s", "peak MB")
    print_row(label, *usage)


def measure_chr20():
    print_usage("chr20 library", FRAGMENTS, "--peaks", PEAKS, "-g", CHR20)


def measure_scale(copy_count=107):
    """Copy the library onto contigs that each have chr20's peaks, with other bases cut out."""
    peaks, fragments = read_tsv(PEAKS, False), read_tsv(FRAGMENTS, False)[:, :3]
    starts, ends = peaks[:, 1].to_numpy(), peaks[:, 2].to_numpy()
    # Keep 1 kb around each peak; a fragment elsewhere moves to an unplaced position without peaks.
    is_kept = np.zeros(64_000_000, bool)
    for start, end in zip(starts, ends, strict=True):
        is_kept[start - 1000 : end + 1000] = True
    positions = np.cumsum(is_kept) - 1
    bases = np.frombuffer(ms.read_sequences(CHR20)[0].encode(), np.uint8)
    contig = bases[is_kept[: len(bases)]].tobytes().decode() + "N" * 12_000
    left, right = fragments[:, 1].to_numpy(), fragments[:, 2].to_numpy()
    moved = np.where(is_kept[left] & is_kept[right], positions[left], len(contig) - 11_000)
    library = pl.DataFrame({"start": moved, "end": moved + right - left})
    # Barcodes make the repeated fragments distinct, for 50 million in all.
    barcoded = pl.concat(library.with_columns(barcode=pl.lit(b * 16)) for b in "ACG")[:467_300]
    regions = pl.DataFrame({"start": positions[starts], "end": positions[starts] + ends - starts})
    with (
        Path("genome.fa").open("w") as genome,
        Path("peaks.bed").open("w") as peak_file,
        Path("fragments.tsv").open("w") as fragment_file,
    ):
        for name in (f"c{index}" for index in range(copy_count)):
            genome.write(f">{name}\n{contig}\n")
            write_bed(regions.select(pl.lit(name), pl.all()), peak_file)
            write_bed(barcoded.select(pl.lit(name), pl.all()), fragment_file)
    subprocess.run(["bgzip", "--compress-level", "1", Path("fragments.tsv")], check=True)
    label = f"{copy_count * len(barcoded):,} fragments, {copy_count * len(peaks):,} peaks"
    inputs = "--peaks", Path("peaks.bed"), "-g", Path("genome.fa")
    print_usage(label, Path("fragments.tsv.gz"), *inputs)


def measure_bam(copy_count=100):
    """Time reading alone, on copies of real single-cell reads with their bases."""
    path = Path("reads.bam")
    subprocess.run(
        ["samtools", "cat", "-o", path, *[DATA / "muscle_scatac.hg38.bam"] * copy_count], check=True
    )
    header = subprocess.check_output(["samtools", "view", "-H", path], text=True)
    contigs = [(name, int(length)) for name, length in re.findall(r"SN:(\S+)\tLN:(\d+)", header)]
    windows = np.array([(i, 0, length // 3) for i, (_, length) in enumerate(contigs)], np.uint64)
    arguments = path, Path(), contigs, {}, windows, {}, 20, True, _core.Job(1, None)
    jobs = {
        "motifscan": lambda: _core.footprints.Fragments.read(*arguments),
        "samtools view -c": lambda: subprocess.check_output(["samtools", "view", "-c", path]),
    }
    print_header(f"Reading {52_276 * copy_count:,} reads", "wall s")
    for label, job in jobs.items():
        print_row(label, min(timeit.repeat(job, number=1, repeat=3)))


if __name__ == "__main__":
    run_cases(globals())
