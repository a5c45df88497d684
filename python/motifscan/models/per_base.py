"""Tables with one row per base."""

import numpy as np
import polars as pl

from .._typing import Floats
from ..sequences.collection import Sequences

IMPORTANCE_COLUMNS = {
    "sequence": "the name of the sequence or region",
    "position": "counted from 0; in a region, a genome coordinate",
    "base": "the base that is there",
    "importance": "how much it adds to the score",
    **{base: f"what {base} would add there" for base in "ACGT"},
    "contig": "for regions: the contig",
}


def build_base_table(sequences: Sequences) -> pl.DataFrame:
    """Build the columns sequence, position and base, plus contig for regions."""
    records = np.repeat(np.arange(len(sequences)), sequences.lengths)
    position = np.arange(len(records)) - (sequences.lengths.cumsum() - sequences.lengths)[records]
    text = "".join(sequences.core.to_strings(0, len(sequences))).upper().replace("U", "T").encode()
    alphabet = pl.Series("base", [chr(byte) for byte in range(128)])
    bases = alphabet[np.frombuffer(text, np.uint8)]
    table = pl.DataFrame([sequences.names[records], pl.Series("position", position), bases])
    if sequences.regions is None:
        return table
    return table.with_columns(
        pl.col("position") + sequences.regions["start"][records],
        contig=sequences.regions["sequence"][records],
    )


def build_importance_table(sequences: Sequences, attributions: Floats) -> pl.DataFrame:
    """Build the `IMPORTANCE` columns from the attributions of A, C, G and T at each position."""
    hypothetical = pl.DataFrame(attributions, list("ACGT"), orient="row", nan_to_null=True)
    observed = pl.coalesce(*(pl.when(pl.col("base") == base).then(base) for base in "ACGT"), 0.0)
    table = build_base_table(sequences).hstack(hypothetical).with_columns(importance=observed)
    return table.select(column for column in IMPORTANCE_COLUMNS if column in table)
