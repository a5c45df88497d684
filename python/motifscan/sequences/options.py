"""Options that select regions and convert them to sequences."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..constants import MAX_POSITION, Split
from ..errors import UsageError, check_choice, check_range
from ..runtime.options import Options, list_names
from .partition import GenomePartition

if TYPE_CHECKING:
    from .genome import GenomeSource

type AliasSource = str | os.PathLike[str] | Mapping[str, str] | None


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    """Options for converting regions to sequences."""

    genome: GenomeSource | None = None
    width: int | None = None
    top: int | None = None
    chromosomes: Iterable[str] | None = None
    split: Split | None = None
    strict: bool = False
    skip_missing: bool = False
    region_format: str | None = None
    signal: str | int | None = None
    aliases: AliasSource = None

    def __post_init__(self) -> None:
        check_choice("split", self.split or "test", ("train", "test"))
        for option, value in {"top": self.top, "width": self.width}.items():
            check_range(option, 1 if value is None else value, 1, MAX_POSITION)

    @property
    def partition(self) -> GenomePartition:
        return GenomePartition(tuple(list_names(self.chromosomes)), self.split)


@dataclass(frozen=True, kw_only=True)
class PromoterOptions(Options):
    """The annotation features to select, and the extent of their promoters."""

    feature: str | None = None
    upstream: int | None = None
    downstream: int | None = None
    stop_at_gene: bool = False

    def __post_init__(self) -> None:
        check_range("upstream", self.upstream or 0, 0, MAX_POSITION)
        check_range("downstream", self.downstream or 0, 0, MAX_POSITION)
        if self.stop_at_gene and not self.upstream:
            raise UsageError(f"`stop_at_gene` needs `upstream` above 0, got {self.upstream}")

    @property
    def is_requested(self) -> bool:
        return self.upstream is not None or self.downstream is not None
