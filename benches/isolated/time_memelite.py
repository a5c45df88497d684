# /// script
# requires-python = "==3.11.*"
# dependencies = ["memelite==0.5.0", "numpy"]
# ///
"""memelite's FIMO and Tomtom. Numba compiles them before the timing."""

import memelite
from common import encode_one_hot, time_requested_job


def prepare_scan(probabilities, sequences, pvalue):
    # memelite scores N as 0, so the hits in the gaps of a chromosome would exhaust the memory.
    encoded = encode_one_hot([sequences[0].replace("N", "")] if len(sequences) == 1 else sequences)
    motifs = {str(index): matrix for index, matrix in enumerate(probabilities)}
    memelite.fimo({"0": motifs["0"]}, encoded[:1, :, :1000].copy(), threshold=pvalue)
    return lambda: memelite.fimo(motifs, encoded, threshold=pvalue)


def prepare_compare(queries, targets):
    memelite.compute_tomtom_pvalues(targets[:2], targets, n_nearest=10, n_jobs=1)
    return lambda: memelite.compute_tomtom_pvalues(queries, targets, n_nearest=10, n_jobs=1)


if __name__ == "__main__":
    time_requested_job(globals())
