"""What is known about a template beyond its coordinates, packed into bytes."""

from typing import NamedTuple

import numpy as np

from discover_core.alphabet import BACKGROUND
from discover_core.arrays import Array, Bytes, Floats, Int8s

VECTOR_SCALE, LOG_ODDS_SCALE, FRACTION_SCALE, TURN_SCALE = 200, 10, 127, 256
"""Factors before rounding: for vectors, half-bit log-odds, frequencies and accessibility, and angles in turns."""
_EXTENDED = np.radians([-90, 140])


def log_odds(profile: Floats) -> Floats:
    """(L, 20) frequencies as log-odds in half bits, the scale of a PSI-BLAST matrix."""
    return 2 * np.log2(np.maximum(profile, 1e-3) / BACKGROUND)


def pack_traits(accessibility: Floats, torsions: Floats) -> Bytes:
    """(L, 3) bytes of the (L,) relative accessibility, and of the (L, 2) phi and psi in radians.

    An angle that is NaN, at an end or a break, gets the value of an extended chain.
    """
    turns = np.where(np.isnan(torsions), _EXTENDED, torsions) / (2 * np.pi)
    return np.rint(np.column_stack([accessibility * FRACTION_SCALE, turns * TURN_SCALE])).astype(int).astype(np.uint8)


class TemplateFeatures(NamedTuple):
    """A row for each residue, of one template or of a whole library's templates end to end."""

    vectors: Int8s
    """(L, 64): the learned vector."""
    profiles: Int8s
    """(L, 40): log-odds of the sequence profile, then frequencies of the structure profile (L_t and f_s in Eq 2)."""
    traits: Array
    """(L, 4) uint8: secondary structure state, accessibility, phi and psi."""

    @classmethod
    def pack(
        cls,
        vector: Floats,
        profile: Floats,
        structure_profile: Floats,
        states: Bytes,
        accessibility: Floats,
        torsions: Floats,
    ) -> "TemplateFeatures":
        """Scale real values and round them to bytes.

        vector: (L, 64). profile, structure_profile: (L, 20) frequencies. states: (L,) secondary structure.
        accessibility, torsions: as in `pack_traits`.
        """
        profiles = np.concatenate([log_odds(profile) * LOG_ODDS_SCALE, structure_profile * FRACTION_SCALE], axis=1)
        vectors, profiles = (np.rint(x).clip(-127, 127).astype(np.int8) for x in (vector * VECTOR_SCALE, profiles))
        return cls(vectors, profiles, np.column_stack([states, pack_traits(accessibility, torsions)]))

    @property
    def states(self) -> Bytes:
        """(L,): HELIX, STRAND or COIL."""
        return np.ascontiguousarray(self.traits[:, 0])

    @property
    def profile(self) -> Floats:
        """(L, 20): the sequence profile, as frequencies again."""
        return BACKGROUND * np.exp2(self.profiles[:, :20] / np.float32(2 * LOG_ODDS_SCALE))
