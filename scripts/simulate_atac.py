"""Simulates the bundled ATAC-seq example: two libraries and their peaks on `example:genome`.

CTCF is bound in both libraries. GATA1 is bound, and opens its peaks, only in the treated one.
"""

import numpy as np
import polars as pl
from bundle_data import save_text

import motifscan as ms

PEAK_WIDTH = 400
FACTORS = {"CTCF": "MA0139.2", "GATA1": "MA0035.5"}
# A palindrome that resembles Tn5's preference. Each letter has twice the odds of the other bases.
PREFERENCE = "CNNNNGNCTNAGNCNNNNG"


def compute_cut_odds(bases):
    codes = np.frombuffer(bases.upper().encode(), np.uint8)
    odds = np.ones(len(codes))
    for offset, letter in enumerate(PREFERENCE, -(len(PREFERENCE) // 2)):
        odds *= 1 + (np.roll(codes, -offset) == ord(letter)) * (letter != "N")
    return odds


def select_peaks(rng, length):
    """Return 100 peaks at sites of each factor and 200 at random positions, none overlapping."""
    hits = ms.scan(f"jaspar:{','.join(FACTORS.values())}", "example:genome")
    hits = hits.sample(fraction=1, shuffle=True, seed=1).sort("pvalue", maintain_order=True)
    starts = rng.integers(length, size=300)
    columns = pl.col("name").cast(pl.String), "start", "end"
    random = pl.DataFrame({"name": "none", "start": starts, "end": starts})
    peaks = []
    for name, start, end in pl.concat([hits.select(columns), random]).rows():
        is_needed = sum(peak[0] == name for peak in peaks) < (200 if name == "none" else 100)
        is_free = all(abs(start - peak[1]) > 3 * PEAK_WIDTH for peak in peaks)
        if is_needed and is_free and 2 * PEAK_WIDTH < start < length - 2 * PEAK_WIDTH:
            peaks.append((name, start, end))
    return sorted(peaks, key=lambda peak: peak[1])


def simulate_fragments(rng, odds, peaks, depths, bound_factors):
    offsets = np.arange(-PEAK_WIDTH, PEAK_WIDTH)
    for (name, start, end), depth in zip(peaks, depths, strict=True):
        positions = start + offsets
        weights = odds[positions] * np.exp(-((offsets / 200) ** 2))
        if name in bound_factors:
            weights[(positions >= start - 2) & (positions < end + 2)] *= 0.3
        count = rng.poisson(depth * (2 if name in bound_factors else 1))
        ends = np.sort(rng.choice(positions, (count, 2), p=weights / weights.sum()))
        yield from sorted((left, right) for left, right in ends.tolist() if right - left >= 30)


def main():
    rng = np.random.default_rng(1)
    genome = ms.read_sequences("example:genome")
    contig, odds = genome.names[0], compute_cut_odds(genome[0])
    peaks = select_peaks(rng, len(odds))
    depths = rng.lognormal(np.log(30), 0.4, len(peaks))
    half = PEAK_WIDTH // 2
    rows = (f"{contig}\t{start - half}\t{start + half}\n" for _, start, _ in peaks)
    save_text("atac_peaks.bed.gz", "".join(rows))
    for name, bound_factors in {"treated": FACTORS, "control": ["CTCF"]}.items():
        fragments = simulate_fragments(rng, odds, peaks, depths, bound_factors)
        rows = (f"{contig}\t{start}\t{end}\n" for start, end in fragments)
        save_text(f"atac_{name}.tsv.gz", "".join(rows))


if __name__ == "__main__":
    main()
