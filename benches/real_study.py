"""A study of real peaks, reads and arrays, with discovery and the motifs of two databases.

Usage: real_study.py OUTPUT_DIRECTORY. It also takes the screenshot of the explorer that the manual shows.
"""

import shutil
import sys
from pathlib import Path

from harness import REFERENCE, load_chr20, ms

import polars as pl
from playwright.sync_api import sync_playwright

DATA, DISCOVERY_DATA = REFERENCE / "benchmarks/data", REFERENCE / "discovery"
# All peaks are on chr20. Splitting it into numbered chunks gives a training and a test partition.
CHUNK_SIZE = 3_000_000


def write_genome(path):
    starts = range(0, len(load_chr20()), CHUNK_SIZE)
    chunks = {
        f"chr{start // CHUNK_SIZE + 1}": load_chr20()[start : start + CHUNK_SIZE]
        for start in starts
    }
    ms.Sequences(chunks).write(path)


def write_peaks(source, path):
    peaks = pl.read_csv(source, separator="\t", has_header=False)
    chromosome, start, end = peaks.columns[:3]
    chunk = pl.col(start) // CHUNK_SIZE
    peaks = peaks.filter(chunk == pl.col(end) // CHUNK_SIZE).with_columns(
        pl.format("chr{}", chunk + 1).alias(chromosome), pl.col(start, end) % CHUNK_SIZE
    )
    peaks.write_csv(path, separator="\t", include_header=False)


def generate_datasets(directory):
    def build_row(name, factor, kind, platform, path, **options):
        metadata = {"dataset": name, "factor": factor, "kind": kind, "platform": platform}
        return metadata | {"path": str(path)} | options

    for source in sorted(REFERENCE.glob("scanning/data/peaks/*")):
        name = source.name.split(".")[0]
        if "DNase" not in name:
            write_peaks(source, directory / f"{name}.narrowPeak")
            yield build_row(
                name, name.split("_")[1], "peaks", "ChIP-seq", directory / f"{name}.narrowPeak"
            )
    for path in sorted(DATA.glob("pbm/*_[HM][KE].tsv.gz")):
        name = path.name.split(".")[0]
        yield build_row(name, name.split("_")[0].upper(), "pbm", "PBM", path, linker="CCTGTG")
    flanks = {"flank5": "TGTCGT", "flank3": "GA"}
    yield build_row("GATA3_SELEX", "GATA3", "selex", "HT-SELEX", DATA / "selex/GATA3*", **flanks)
    yield build_row(
        "CTCF_SELEX", "CTCF", "selex", "HT-SELEX", DISCOVERY_DATA / "selex_CTCF/train.cycle[1-4]*"
    )
    yield build_row(
        "CTCF_SMiLE", "CTCF", "selex", "SMiLE-seq", DISCOVERY_DATA / "selex_CTCFsmile/train.cycle1*"
    )


def list_database_motifs(factors):
    rows = [
        {"path": f"{tool.lower()}:{factor}", "factor": factor, "tool": tool}
        for tool in ("JASPAR", "HOCOMOCO")
        for factor in factors
    ]
    return pl.DataFrame(rows)


if __name__ == "__main__":
    directory = Path(sys.argv[1]).resolve()
    directory.mkdir(exist_ok=True)
    write_genome(directory / "genome.fa")
    sheet = pl.DataFrame(list(generate_datasets(directory)))
    motifs = list_database_motifs(sheet["factor"].unique().sort())
    study = ms.study.run(
        sheet, motifs, directory / "study", discover=True, genome=directory / "genome.fa"
    )
    ms.write_table(study.approval)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.goto((directory / "study/index.html").as_uri() + "#factor=CEBPB")
        page.screenshot(path=directory / "explorer.png")
