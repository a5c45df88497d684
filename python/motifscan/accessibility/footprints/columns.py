"""The columns of the tables of `footprints`."""

MOTIF_COLUMNS = {
    "sample": "the file, or the group of cells",
    "motif": "the motif's identifier",
    "name": "its factor",
    "cluster": "its family of similar motifs",
    "site_count": "its sites in the peaks",
    "protection": "log2 of the cuts that the bias predicts in its sites over those observed",
    "protection_z": "the z-score of that deficit across peaks; null with sites in fewer than 20",
    "qvalue": "the false discovery rate of a footprint",
}
CHANGE_COLUMNS = {
    "condition_a": "the condition with more of a motif whose z is positive",
    "condition_b": "the other condition",
    **{name: MOTIF_COLUMNS[name] for name in ("motif", "name", "cluster")},
    "z": "the change in accessibility of peaks with the motif, adjusted for GC content and depth",
    "log10_pvalue": "its p-value across peaks; with replicates, the larger of that and theirs",
    "qvalue": "its false discovery rate",
    "protection_z": "the change in the depth of the footprint",
    "protection_qvalue": "its false discovery rate",
    "log2_fold_change": "the change in cuts of peaks with the motif, relative to other peaks",
    "peak_count": "the peaks with a site",
    "replicate_t": "the moderated t of the change in accessibility across replicates",
    "selected": "whether the change remains after adjusting for the stronger selected motifs",
}
LIBRARY_COLUMNS = {
    "fragment_count": "fragments that pass the filters, duplicates included",
    "skipped_count": "those that do not, or lie on a contig that the genome lacks",
    "duplicate_fraction": "duplicates among the fragments near peaks",
    "fraction_in_peaks": "the fraction of cuts in peaks (FRiP)",
    "bias_bits": "what the bias model tells of a cut's position, in bits; about 1.1 for Tn5",
    "cuts": "what the bases around the fragment ends show",
}
