"""Stage 1's score of a template, by residue features alone.

Both methods score a pair of residues by the product of a query vector and a template vector. They differ
in the vectors, and in that Eq 2 also has three terms in differences.
"""

from dataclasses import dataclass

import numpy as np

from discover_core.alphabet import AMINO_ACIDS, COIL, encode
from discover_core.arrays import Array
from discover_core.features import template as packing
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import scan
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.library.index import Library
from discover_core.networks.hardware import integer_product
from discover_core.records import Chain
from discover_core.search.blocks import Chunks, Recurrence, best_scores, column_ranges
from discover_core.settings import ScanSettings

_FORBIDDEN = 1e4
_TALLY_BITS = 14
"""Below a free-end score's own bits, the scan counts the template residues that the alignment skips."""


def _match_table() -> Array:
    """Eq 2's M, for 21 query letters and 20 template letters."""
    table = np.eye(21, 20) * [1 if letter in "GP" else 0.7 for letter in AMINO_ACIDS]
    table[np.ix_(encode("MFILVWY"), encode("MFILVWY"))] = 1
    return table


def z_scores(values: Array) -> Array:
    """Eq 5 and 7. All zero where the values do not differ."""
    spread = values.std() if len(values) else 0
    return (values - values.mean()) / spread if spread > 1e-9 else np.zeros(len(values))


def per_column(raw: float, pairs: Array, query_length: int, template_length: int) -> float:
    """The larger of a raw score over the full alignment length, and over that without the query's end gaps."""
    skipped = int(pairs[-1, 1] - pairs[0, 1]) + 1 - len(pairs) if len(pairs) else 0
    return max(raw / (query_length + skipped), raw / (query_length + template_length - len(pairs)))


@dataclass(frozen=True)
class Scorer:
    """A query's side of stage 1, in the integers that the kernels take."""

    learned: bool
    vectors: Array
    unit: float
    """The score that an integer one stands for."""
    traits: Array
    trait_weights: Array
    neighbourhood: bool
    gaps: Gaps

    @classmethod
    def of(cls, features: QueryFeatures, settings: ScanSettings) -> "Scorer":
        """Weigh and round a query's features."""
        learned = settings.vectors == "learned"
        dense, letters, states, costs, gaps = (_learned_terms if learned else _equation_2_terms)(features, settings)
        vectors = np.column_stack([dense, letters / scan.ONE, states / scan.ONE, np.zeros(len(features))])
        unit = max(float(np.abs(vectors).max()), 1e-2) / 127
        traits = packing.pack_traits(features.accessibility, features.likeliest_torsions())
        rounded = np.rint(vectors / unit).astype(np.int8)
        return cls(learned, rounded, unit, traits, (costs / unit).astype(np.float32), settings.neighbourhood, gaps)

    def lay(self, features: TemplateFeatures, letters: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
        """Some templates' vectors and traits, in lanes."""
        dense = features.vectors if self.learned else features.profiles
        return scan.gather(dense, letters, features.traits, starts, lengths)

    def chunks(self, vectors: Array, traits: Array) -> Chunks:
        """The scores against templates that are laid in lanes."""
        rows, lanes, halo = len(self.vectors), vectors.shape[1], int(self.neighbourhood)
        for first, last in column_ranges(rows, len(vectors) - 2, lanes):
            wide = slice(first + 1 - halo, last + 1 + halo)
            scores = integer_product(self.vectors, vectors[wide].reshape(-1, vectors.shape[2]))
            if self.trait_weights.any():
                scan.add_differences(scores, self.traits, traits.reshape(4, -1), wide.start * lanes, self.trait_weights)
            if halo:
                scores = scan.add_neighbours(scores, traits[0, wide].ravel(), lanes)
            yield scores.reshape(rows, -1, lanes), traits[0, first + 1 : last + 1]

    def matrix(self, features: TemplateFeatures, letters: Array) -> Array:
        """(query, template) float32: the score of every pair with one template."""
        parts = self.chunks(*self.lay(features, letters, np.zeros(1, np.int64), np.array([len(letters)])))
        return np.concatenate([scores[:, :, 0] for scores, _ in parts], axis=1, dtype=np.float32) * np.float32(
            self.unit
        )

    def align(self, chain: Chain, features: TemplateFeatures) -> tuple[float, Array]:
        """The raw score and the pairs of stage 1's alignment."""
        return best_alignment(
            self.matrix(features, encode(chain.sequence)), features.states, self.gaps, local=self.learned
        )

    def recurrence(self) -> Recurrence:
        """The gap costs in the scores' unit."""
        opening = np.rint(self.gaps.skip_query / self.unit).astype(np.int32 if self.learned else np.int64, order="C")
        return Recurrence(
            opening, round(self.gaps.extend / self.unit), self.learned, 0 if self.learned else _TALLY_BITS
        )

    def scan(self, library: Library, templates: Array, threads: int = 1) -> Array:
        """Each template's score: the local score with learned vectors, and Eq 5's S' with Eq 2's."""
        (best,) = best_scores(
            library.starts[templates],
            library.lengths[templates],
            lambda starts, lengths: [self.chunks(*self.lay(library.features, library.letters, starts, lengths))],
            [self.recurrence()],
            threads,
        )
        if self.learned:
            return best * self.unit
        # With free ends a score is never negative, so the shorter of Eq 5's two lengths gives the larger S'.
        skipped = -best % (1 << _TALLY_BITS)
        return ((best + skipped) >> _TALLY_BITS) * self.unit / (len(self.vectors) + skipped)


_Terms = tuple[Array, Array, Array, Array, Gaps]
"""Weights of a template's dense bytes, of its letter and of its state; costs of trait differences; gap costs."""


def _learned_terms(features: QueryFeatures, _: ScanSettings) -> _Terms:
    dense, letters = features.vector[:, :-20], features.vector[:, -20:]
    average = letters.mean(axis=1, keepdims=True)  # Carried by the state, so that an unknown letter gets it too.
    states = np.repeat(average + features.scan_shift, 3, axis=1)
    gaps = Gaps(features.opening, features.opening, features.extend)
    return dense / packing.VECTOR_SCALE, letters - average, states, np.zeros(3), gaps


def _equation_2_terms(features: QueryFeatures, s: ScanSettings) -> _Terms:
    by_log_odds = s.profile * features.profile / packing.LOG_ODDS_SCALE
    by_frequency = s.structure_profile * packing.log_odds(features.profile) / packing.FRACTION_SCALE
    same_state = np.eye(3)[features.secondary.argmax(axis=1)]
    states = s.secondary * (2 * same_state - 1) + s.shift + s.accessibility + s.phi + s.psi
    costs = 2 * np.array(
        [s.accessibility / packing.FRACTION_SCALE, s.phi / packing.TURN_SCALE, s.psi / packing.TURN_SCALE]
    )
    opening = np.where(same_state * (np.arange(3) != COIL) * s.secondary > 0, _FORBIDDEN, s.gap_open)
    letters = s.hydrophobic * _match_table()[encode(features.sequence)]
    return np.column_stack([by_log_odds, by_frequency]), letters, states, costs, Gaps(opening, opening, s.gap_extend)
