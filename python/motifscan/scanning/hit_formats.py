"""Writing hits as tables, BED, GFF3 or FIMO's TSV."""

from collections.abc import Mapping

from ..files.output import (
    TABLE_FORMATS,
    Destination,
    Frames,
    choose_format,
    is_compressed,
    open_file,
)
from ..files.writer import TableFormat, write_frames
from ..runtime import provenance
from ..runtime.public_api import public_api
from .hits import HitBatches, build_empty_hits

FORMATS = TABLE_FORMATS | {".bed": "bed", ".gff": "gff3", ".gff3": "gff3", ".fimo": "fimo"}


@public_api(fork_safe=True)
def write_hits(
    hits: Frames,
    output: Destination = None,
    *,
    format: str | None = None,
    about: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> None:
    """Write hits as a table, or in the format of another program.

    In text, p-values and q-values have three digits and are rounded up, so that a hit still
    passes when its p-value is used as the cut-off. Parquet keeps all their digits.

    Parameters
    ----------
    hits
        The result of `scan` or `scan_batches`. Added columns are written to tables, and as
        attributes to GFF3. An unconsumed result of `scan_batches` is fastest, because the scan's
        worker threads encode it.
    output
        The file; its suffix selects the format. By default TSV goes to standard output.
    format
        "tsv", "csv", "parquet", "bed", "gff3" or "fimo". BED's score is -100 log10(p), up to 1000.
        GFF3 and FIMO coordinates are 1-based and inclusive.
    about
        Additional keys and values for Parquet's metadata or GFF3's `#!key value` lines, where
        `motifscan` stores the provenance. The other formats have no metadata.

    Examples
    --------
    >>> ms.write_hits(ms.scan_batches("jaspar:MA0139.2", "example:chr20"), "ctcf.bed.gz")
    """
    about = {**provenance.get_file_metadata(hits), **(about or {})}
    table_format = TableFormat(
        choose_hit_format(output, format), is_compressed(output), about, is_hit_table=True
    )
    with open_file(output) as file:
        if isinstance(hits, HitBatches) and hits.can_write_directly:
            hits.write(file, table_format)
        else:
            write_frames(hits, file, table_format, make_empty_frame=build_empty_hits)


def choose_hit_format(output: Destination, format: str | None) -> str:
    return choose_format(output, "gff3" if format == "gff" else format, FORMATS, "tsv")
