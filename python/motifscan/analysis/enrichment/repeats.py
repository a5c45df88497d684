"""Whether a motif is enriched only because its sites lie in copies of a repeat."""

from ..._typing import Floats
from ..sites import Sites

MAJORITY = 0.5
# Unrelated flanks are similar by chance for up to this fraction of the sites.
_MIN_REPEAT_FRACTION = 0.15


def is_repeat_marker(sites: Sites, control_sites: Sites, fractions: Floats) -> bool:
    """Return whether repeat copies explain the excess of `sites` over `control_sites`.

    `fractions` are the fractions of both classes with a site. Sites that concentrate around the
    summit are bound, whether or not they lie in a repeat.
    """
    repeat_fraction = sites.compute_repeat_fraction()
    if repeat_fraction < _MIN_REPEAT_FRACTION or sites.are_positioned:
        return False
    if repeat_fraction > MAJORITY:
        return True
    # A short motif also has many sites outside the repeat, but those add nothing to the excess.
    control_fraction = control_sites.compute_repeat_fraction(len(sites))
    repeat_excess = fractions[0] * repeat_fraction - fractions[1] * control_fraction
    return bool(repeat_excess > MAJORITY * (fractions[0] - fractions[1]))
