"""The same weights and thresholds give the hits of MOODS."""

import MOODS.scan
import naive
import numpy as np
import pytest

import motifscan as ms


def scan_with_moods(matrices, thresholds, sequence):
    scanner = MOODS.scan.Scanner(7)
    scanner.set_motifs([matrix.T.tolist() for matrix in matrices], [0.25] * 4, thresholds)
    return ([hit.pos for hit in hits] for hits in scanner.scan(sequence))


@pytest.mark.parametrize(("step", "interval"), [(1, slice(500_000)), (10, slice(None))])
def test_scan_matches_moods_on_example_genome(jaspar, step, interval):
    sequence = ms.read_sequences("example:genome")[0][interval]
    # On this grid sums are exact in single precision; MOODS loses hits of motifs under 7 wide.
    motifs = [
        ms.Motif.from_weights(np.round(naive.compute_weights(m) * 1024) / 1024, m.id)
        for m in jaspar
        if m.width >= 7
    ]
    scanner = ms.Scanner(motifs[::step], pvalue=1e-4, warn_unreachable=False)
    table = scanner.thresholds().drop_nulls("score")
    matrices = [
        m
        for motif_id in table["motif"]
        for w in [scanner.motifs[motif_id].matrix]
        for m in (w, w[::-1, ::-1])
    ]
    thresholds = np.repeat((np.ceil(table["score"].to_numpy() * 1024) - 0.5) / 1024, 2).tolist()
    hits_by_key = scanner.scan(sequence).partition_by("motif", "strand", as_dict=True)
    keys = [(motif_id, strand) for motif_id in table["motif"] for strand in "+-"]
    for key, expected in zip(keys, scan_with_moods(matrices, thresholds, sequence), strict=True):
        actual = hits_by_key[key]["start"].to_list() if key in hits_by_key else []
        assert actual == sorted(expected), key
    assert sum(map(len, hits_by_key.values())) > 20_000
