"""Stage 1's score of a template, by residue features alone.

Every method scores a pair of residues by the product of a query vector and a template vector, less weighted
differences in accessibility, phi and psi. A method gives the query's side of that as `Terms`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from discover_core.alphabet import encode
from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.features import template as packing
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import scan
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.library.index import Library
from discover_core.networks import hardware
from discover_core.records import Chain
from discover_core.records.stages import Match
from discover_core.search.blocks import Chunks, Recurrence, best_scores, column_ranges

_TALLY_BITS = 14
"""Below a free-end score's own bits, the scan counts the template residues that the alignment skips."""


def integer_product(left: Int8s, right: Int8s) -> Ints:
    """`left @ right.T` of int8 arrays, exactly, as int32. float32 is exact for up to 1,000 columns."""
    a, b = torch.from_numpy(left), torch.from_numpy(right).T
    return (torch._int_mm(a, b) if hardware.has_fast_integers() else (a.float() @ b.float()).int()).numpy()


class Terms(NamedTuple):
    """What each of L query residues scores for a template residue."""

    dense: Floats
    """(L, n): for each byte of its learned vector, or of its two profiles."""
    letters: Floats
    """(L, 20): for its amino acid."""
    states: Floats
    """(L, 3): for its secondary structure."""
    differences: Floats
    """(3,): the cost of each byte of difference in accessibility, phi and psi."""


@dataclass(frozen=True)
class Scorer:
    """A query's side of stage 1, in the integers that the kernels take."""

    learned: bool
    """Local alignment on the templates' learned vectors; otherwise free end gaps on their profiles."""
    vectors: Int8s
    unit: float
    """The score that an integer one stands for."""
    traits: Bytes
    trait_weights: Floats
    neighbourhood: bool
    gaps: Gaps

    @classmethod
    def of(cls, features: QueryFeatures, terms: Terms, gaps: Gaps, *, learned: bool, neighbourhood: bool) -> "Scorer":
        """Round a method's terms to bytes. With `neighbourhood`, Eq 4 is added to every pair's score."""
        dense, letters, states, costs = terms
        vectors = np.column_stack([dense, letters / scan.ONE, states / scan.ONE, np.zeros(len(features))])
        unit = max(float(np.abs(vectors).max()), 1e-2) / 127
        traits = packing.pack_traits(features.accessibility, features.likeliest_torsions())
        rounded = np.rint(vectors / unit).astype(np.int8)
        return cls(learned, rounded, unit, traits, (costs / unit).astype(np.float32), neighbourhood, gaps)

    def lay(self, features: TemplateFeatures, letters: Bytes, starts: Ints, lengths: Ints) -> tuple[Int8s, Bytes]:
        """Some templates' vectors and traits, in lanes."""
        dense = features.vectors if self.learned else features.profiles
        return scan.gather(dense, letters, features.traits, starts, lengths)

    def chunks(self, vectors: Int8s, traits: Bytes) -> Chunks:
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

    def matrix(self, features: TemplateFeatures, letters: Bytes) -> Floats:
        """(query, template) float32: the score of every pair with one template."""
        parts = self.chunks(*self.lay(features, letters, np.zeros(1, np.int64), np.array([len(letters)])))
        return np.concatenate([scores[:, :, 0] for scores, _ in parts], axis=1, dtype=np.float32) * np.float32(
            self.unit
        )

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """Stage 1's own alignment to one template."""
        scores = self.matrix(features, encode(chain.sequence))
        return Match(*best_alignment(scores, features.states, self.gaps, local=self.learned))

    def recurrence(self) -> Recurrence:
        """The gap costs in the scores' unit."""
        opening = np.rint(self.gaps.skip_query / self.unit).astype(np.int32 if self.learned else np.int64, order="C")
        return Recurrence(
            opening, round(self.gaps.extend / self.unit), self.learned, 0 if self.learned else _TALLY_BITS
        )

    def scan(self, library: Library, templates: Ints, threads: int = 1) -> Floats:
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
