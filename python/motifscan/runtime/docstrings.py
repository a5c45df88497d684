"""Descriptions of the shared parameters, for docstrings and `--help`."""

import inspect
import re
import textwrap
from collections.abc import Mapping

PARAMETERS = {
    "motifs": "A motif file in any format, a directory, a bundled collection such as "
    "'jaspar:vertebrates', 'hocomoco:CTCF' or 'iupac:CANNTG', a `Motif`, or a list of these.",
    "sequences": "A FASTA, FASTQ or 2bit file, strings, or regions together with `genome`.",
    "positives": "The bound sequences, or regions together with `genome`.",
    "negatives": "The unbound sequences or regions, or 'shuffle' for dinucleotide shuffles. By "
    "default, matched regions if there is a `genome`, and otherwise shuffles.",
    "select": "Keep only the motifs with this identifier, name or family.",
    "layout": "Whether positions are the rows or the columns of a headerless matrix, if ambiguous.",
    # RegionOptions
    "genome": "The genome that regions lie on: FASTA or 2bit.",
    "width": "Use a window of this many bases around each summit or midpoint.",
    "top": "Use only this many regions, the strongest.",
    "chromosomes": "Use only the regions on these chromosomes, separated by commas.",
    "split": "Use only the training split (odd autosomes) or the test split (even ones). Contigs "
    "without a number are split in alternating blocks of 100 kb.",
    "strict": "Reject regions that extend past their contig, instead of clipping them.",
    "skip_missing": "Skip what the genome or annotation lacks (contigs, positions and genes), "
    "instead of rejecting the input.",
    "region_format": "The layout of the regions, such as bed, narrowPeak or homer, or of a gene "
    "list. By default it is detected and logged.",
    "signal": "The column with each region's strength, by name or by number from 1. In a "
    "column of p-values, the smallest is the strongest.",
    "aliases": "A table with other names of the contigs of the genome or annotation, those of one "
    "contig in each row.",
    "annotation": "A GTF or GFF, to add the `gene` whose start is nearest and the `distance` from it.",
    # PromoterOptions
    "feature": "The type of GTF or GFF rows to take. By default, genes.",
    "upstream": "Take a promoter, with this many bases before each 5' end.",
    "downstream": "Take a promoter, with this many bases from each 5' end on.",
    "stop_at_gene": "End the upstream part at the nearest other gene, on either strand.",
    # WeightOptions
    "background": "The base frequencies that scores and p-values assume: 'uniform' (the default), "
    "a model file, or sequences to count them in. These are not control sequences, as HOMER's "
    "background is; for those, give `negatives`.",
    "order": "The Markov order of the background. By default a model's own, or 0 for sequences.",
    "pseudocount": "Added to the counts of each position, in the background's proportions.",
    "strand": "The strand to scan. By default both, unless the motif file says +.",
    # Cutoff
    "pvalue": "The largest p-value of a hit. Without any cut-off it is 1e-4, with the threshold "
    "kept between 0 bits and each motif's best score.",
    "score": "The lowest score of a hit, in bits.",
    "relative_score": "The lowest score of a hit, from 0 (a motif's worst) to 1 (its best).",
    "err": "The largest expected recognition rate (ERR) of a hit: the fraction of the windows in "
    "`calibration` that score as well.",
    "calibration": "Sequences to count ERRs in, or saved ERR tables.",
    # Edits
    "reverse_complement": "Reverse-complement each motif.",
    "trim": "Cut positions with fewer bits of information than this off both ends.",
    "trim_to": "Keep this many adjacent positions, the most informative.",
    # LinkerOptions
    "linker": "The constant bases after each probe. By default those that the table names, or the "
    "ending that all its probes share.",
    "linker_length": "How many bases of the linker a factor can reach.",
    "linker_before": "Put the linker's last bases before the probe, as Codebook's pipeline did.",
    # Scanning and scoring
    "skip_masked": "Skip lower-case (soft-masked) bases.",
    "single_strand": "Use only the given strand, as for RNA.",
    "matched": "Add the column `matched`: the site, as the motif reads it.",
    "index": "Add the column `index`: the sequence's number in the input, to tell equal names apart.",
    "qvalues": "Add the column `qvalue`: Benjamini-Hochberg's, for each motif over all windows. "
    "The background is then counted in the input, unless one is given.",
    "no_overlaps": "Keep only the best of a motif's overlapping hits, on either strand.",
    "warn_unreachable": "Warn about motifs whose best score is below the cut-off.",
    "method": "How a motif's windows become one score: the best hit in bits, the occupancy (the sum "
    "of 2^score), or the count of hits at a cut-off.",
    "combine": "Let all motifs act as one model, called 'set'.",
    "combine_method": "Whether the set's occupancy or count is the sum or the maximum of its motifs'.",
    "max_err": "The expected recognition rate up to which `pauprc` is taken.",
    "bootstrap": "The number of bootstrap resamples behind the 95% confidence intervals.",
    "pseudo_weight": "Added to each probability of a motif for its sum occupancy.",
    "sample": "The largest number of distinct reads to use.",
    "k": "The length of the k-mers.",
    "statistic": "How the intensities of a k-mer's probes become its score.",
    # Training and running
    "id": "The model's identifier in tables.",
    "name": "The name of its factor.",
    "report": "Also write an HTML report to this file.",
    "seed": "The seed of all random draws.",
    "threads": "The number of threads. By default, all the cores allowed.",
}

# The functions that compare a set of peaks or genes with negatives share these descriptions.
GENE_PARAMETERS = {
    "where": 'A SQL condition on the columns of a results table, such as "padj < 0.05 AND '
    'log2FoldChange > 1". It selects the positives, and the other rows are the negatives.',
    "annotation": "A GTF or GFF. The positives are then genes, whose promoters are used; the "
    "negatives may be the tested genes, or 'all'.",
    "upstream": "The bases of a promoter before the gene; by default 300.",
    "downstream": "The bases of a promoter from the start of the gene on; by default 50.",
}
SET_PARAMETERS = GENE_PARAMETERS | {
    "whole": "Use whole regions, even if they have summits.",
    "width": "The bases around each summit or midpoint. By default 200, but regions without "
    "summits are used whole.",
}
MODELS_DESCRIPTION = (
    PARAMETERS["motifs"] + " Trained models work too, and so does any function that takes a "
    "sequence of strings and returns one score for each."
)

_SECTION = re.compile(r"Parameters\n-+\n(.*?)(?=\n?\n\w+\n-+\n|\Z)", re.DOTALL)
_ENTRY = re.compile(r"^(\w+)\n((?: +.*\n?)+)", re.MULTILINE)


def complete_docstring(
    docstring: str,
    signature: inspect.Signature,
    columns: Mapping[str, str],
    descriptions: Mapping[str, str],
) -> str:
    """Complete a numpydoc docstring from the signature, so that the two cannot diverge.

    The Parameters section needs only the entries that are in neither `PARAMETERS` nor
    `descriptions`. Every entry gets its type and default. `{columns}` becomes a list of `columns`.
    """
    text = inspect.cleandoc(docstring)
    if section := _SECTION.search(text):
        inline = {name: " ".join(lines.split()) for name, lines in _ENTRY.findall(section[1])}
        merged = {**PARAMETERS, **descriptions, **inline}
        parameters = signature.parameters.values()
        entries = "\n".join(
            _format_entry(p, merged[p.name]) for p in parameters if p.name != "self"
        )
        text = f"{text[: section.start(1)]}{entries}\n\n{text[section.end(1) :].lstrip()}"
    items = (_wrap_text(f"- `{name}`: {description}") for name, description in columns.items())
    return text.replace("    {columns}", "\n".join(items))


def _format_entry(parameter: inspect.Parameter, description: str) -> str:
    default = "" if parameter.default is parameter.empty else f", default {parameter.default!r}"
    return f"{parameter.name} : {parameter.annotation}{default}\n{_wrap_text(description)}"


def _wrap_text(text: str) -> str:
    # textwrap.fill would add milliseconds to every import.
    return textwrap.indent("\n".join(re.findall(r"(\S.{0,90})(?: +|$)", text)), "    ")
