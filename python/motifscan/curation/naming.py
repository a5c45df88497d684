"""Names of motif groups, derived from their factors."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..motifs.motif import Motif

_STEM = re.compile(r"NR\d|[A-Z]{1,3}")
# Generic zinc finger prefixes, which identify no family.
_GENERIC_STEMS = ("ZNF", "ZFP", "ZBT", "ZSC", "ZKS", "PRD")
_MAX_FAMILIES, _MIN_FRACTION, _MAX_LENGTH = 3, 0.12, 24


def derive_group_name(factors: Sequence[str]) -> str:
    """Derive a name: FOX from FOXA1, FOXP4 and Foxo1; JUN/BACH1 from JUN, JUNB and BACH1."""
    factors = [re.sub(r"\s+", "_", factor) for factor in factors]
    if len({factor.upper() for factor in factors}) == 1:
        return factors[0]
    # Prefer monomers: a dimer does not identify which subunit defines the cluster.
    monomers = [factor for factor in factors if "::" not in factor]
    factors = monomers if 3 * len(monomers) > len(factors) else factors
    families: dict[str, list[str]] = {}
    for name in (part for factor in factors for part in factor.upper().split("::")):
        stem = _STEM.match(name)
        family = stem[0] if stem and stem[0] not in _GENERIC_STEMS else name
        families.setdefault(family, []).append(name)
    ranked, prefixes, factor_count = sorted(families.values(), key=len, reverse=True), [], 0
    for names in ranked[:_MAX_FAMILIES]:
        if 2 * factor_count <= len(factors) or len(names) >= _MIN_FRACTION * len(factors):
            prefixes.append(_find_common_prefix(names)[:_MAX_LENGTH])
            factor_count += len(names)
    if len(prefixes) == 1 and len(prefixes[0]) < 3:
        prefixes = sorted(set(ranked[0]))[:_MAX_FAMILIES]
    return "/".join(prefixes)


def get_family(motif: Motif) -> str | None:
    """Return the motif's TFClass family, unless that is a catch-all of unrelated zinc fingers."""
    family = motif.metadata.get("family", "")
    is_catch_all = "zinc fingers" in family or family == "BED zinc finger factors"
    return None if is_catch_all else family.removesuffix(" factors") or None


def _find_common_prefix(names: Sequence[str]) -> str:
    prefix = os.path.commonprefix(list(names))
    # KLF1 and KLF12 share KLF, not KLF1.
    if any(name[len(prefix) : len(prefix) + 1].isdigit() for name in names):
        prefix = prefix.rstrip("0123456789")
    return prefix.rstrip("-_.") or names[0]


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Append _2, _3 and so on to repeated names, ignoring case."""
    counts, seen, labels = Counter[str](), set[str](), []
    for name in names:
        label = name
        while label.upper() in seen:
            counts[name] += 1
            label = f"{name}_{counts[name] + 1}"
        seen.add(label.upper())
        labels.append(label)
    return labels
