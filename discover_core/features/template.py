"""What is known about a template beyond its coordinates, packed into bytes."""

from typing import NamedTuple

import numpy as np

from discover_core.alphabet import BACKGROUND
from discover_core.arrays import Array

VECTOR_SCALE, LOG_ODDS_SCALE, FRACTION_SCALE, TURN_SCALE = 200, 10, 127, 256
"""What one is, in bytes: for vectors, half-bit log-odds, frequencies and accessibility, and turns of an angle."""
_EXTENDED = np.radians([-90, 140])


def log_odds(profile: Array) -> Array:
    """Frequencies as log-odds in half bits, the scale of a PSI-BLAST matrix."""
    return 2 * np.log2(np.maximum(profile, 1e-3) / BACKGROUND)


def pack_traits(accessibility: Array, torsions: Array) -> Array:
    """(L, 3) uint8: accessibility, phi and psi. An angle that does not exist counts as extended."""
    turns = np.where(np.isnan(torsions), _EXTENDED, torsions) / (2 * np.pi)
    return np.rint(np.column_stack([accessibility * FRACTION_SCALE, turns * TURN_SCALE])).astype(int).astype(np.uint8)


class TemplateFeatures(NamedTuple):
    """By residue, for one template or for a whole library."""

    vectors: Array
    """(L, 64) int8: the learned vector."""
    profiles: Array
    """(L, 40) int8: log-odds of the sequence profile, then frequencies of the structure profile."""
    traits: Array
    """(L, 4) uint8: secondary structure state, accessibility, phi and psi."""

    @classmethod
    def pack(
        cls,
        vector: Array,
        profile: Array,
        structure_profile: Array,
        states: Array,
        accessibility: Array,
        torsions: Array,
    ) -> "TemplateFeatures":
        """Round real values to bytes."""
        profiles = np.concatenate([log_odds(profile) * LOG_ODDS_SCALE, structure_profile * FRACTION_SCALE], axis=1)
        vectors, profiles = (np.rint(x).clip(-127, 127).astype(np.int8) for x in (vector * VECTOR_SCALE, profiles))
        return cls(vectors, profiles, np.column_stack([states, pack_traits(accessibility, torsions)]))

    @property
    def states(self) -> Array:
        """(L,) uint8."""
        return np.ascontiguousarray(self.traits[:, 0])

    @property
    def profile(self) -> Array:
        """(L, 20) frequencies."""
        return BACKGROUND * np.exp2(self.profiles[:, :20] / np.float32(2 * LOG_ODDS_SCALE))
