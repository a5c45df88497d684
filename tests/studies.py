"""Simulating and running studies, and comparing results."""

import numpy as np

import motifscan as ms
from motifscan.study.simulation import Simulator

CTCF, GATA, CEBP, ETS, FOX, SRF = (
    "MA0139.2",
    "MA0037.5",
    "MA0466.4",
    "MA0080.7",
    "MA0148.5",
    "MA0083.3",
)


def run_study(directory, output="out", **options):
    """Run the study whose sheets are in `directory`. `output` is relative to it."""
    return ms.study.run(
        directory / "datasets.csv",
        directory / "motifs.csv",
        directory / output,
        **{"threads": 1} | options,
    )


def have_equal_tables(actual, expected):
    return all(actual.table(name).equals(expected.table(name)) for name in actual.record["tables"])


def simulate_study(directory, motifs_by_factor, seed=1):
    """Simulate peaks, reads and an array per factor from JASPAR motif IDs. None omits a dataset."""
    directory.mkdir(exist_ok=True)
    simulator = Simulator(directory, len(motifs_by_factor), np.random.default_rng(seed))
    adders = simulator.add_peaks, simulator.add_reads, simulator.add_array
    for factor, motif_ids_by_assay in motifs_by_factor.items():
        for add_dataset, motif_ids in zip(adders, motif_ids_by_assay, strict=True):
            if motif_ids is not None:
                add_dataset(factor, ms.read_motifs(f"jaspar:{motif_ids}") if motif_ids else [])
    simulator.write_genome_and_sheet()
    return directory


def run_discovery_study(directory, motifs=None, output="out", **options):
    options = {"discover": True, "threads": 1} | options
    return ms.study.run(directory / "datasets.csv", motifs, directory / output, **options)


def get_verdicts(study, column="approved"):
    return dict(study.approval.select("experiment", column).rows())
