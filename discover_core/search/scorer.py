"""Stage 1's score of a template, by residue features alone.

Every method scores a pair of residues by the product of a query vector and a template vector, less weighted
differences in accessibility, phi and psi. A method gives the query's side of that as `Terms`.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from discover_core.alphabet import encode
from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.features import template as packing
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import scan
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.kernels.lanes import LANES
from discover_core.library.index import Library
from discover_core.records import Chain
from discover_core.records.stages import Match
from discover_core.search.blocks import Chunks, LocalQuery, Recurrence, best_scores, local_scores

_TALLY_BITS = 14
"""Below a free-end score's own bits, the scan counts the template residues that the alignment skips."""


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

    @cached_property
    def local(self) -> LocalQuery:
        """As the kernels read it, with the gap costs of a local alignment."""
        width = scan.VECTOR_SIZE if self.learned else self.vectors.shape[1] - scan.ONE_HOT_SIZE
        one_hot, recurrence = scan.ONE * self.vectors[:, width:].astype(np.int32), self.recurrence()
        letters, states = one_hot[:, : -scan.STATES_SIZE], one_hot[:, -scan.STATES_SIZE : -1]
        return LocalQuery(
            scan.pack_query(self.vectors[:, :width], letters, states, recurrence.opening), recurrence.extend
        )

    def _chunks(self, features: TemplateFeatures, letters: Bytes, starts: Ints, lengths: Ints, step: int) -> Chunks:
        """The scores against templates in lanes, for `step` columns at a time. Each chunk overwrites the last."""
        rows, lanes, halo = len(self.vectors), len(starts), int(self.neighbourhood)
        dense, columns = features.vectors if self.learned else features.profiles, int(lengths.max())
        space = np.empty((1 + halo, len(self.local.rows) * ((step + 2 * halo) * lanes + LANES)), np.int32)
        for first in range(0, columns, step):
            count = min(step, columns - first)
            residues, traits = scan.side_by_side(features.traits, starts, lengths, first - halo, count + 2 * halo)
            scores = scan.pair_scores(self.local.rows, dense, letters, features.traits, residues, space[0])[:rows]
            if self.trait_weights.any():
                scan.add_differences(scores, self.traits, traits, self.trait_weights)
            if halo:
                scores = scan.add_neighbours(scores, traits[0], lanes, space[1])
            states = traits[0, halo * lanes :][: count * lanes].reshape(count, lanes)
            yield scores[:, : count * lanes].reshape(rows, count, lanes), states

    def matrix(self, features: TemplateFeatures, letters: Bytes) -> Floats:
        """(query, template) float32: the score of every pair with one template."""
        ((scores, _),) = self._chunks(features, letters, np.zeros(1, np.int64), np.array([len(letters)]), len(letters))
        return np.multiply(scores[:, :, 0], np.float32(self.unit), dtype=np.float32)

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
        starts, lengths, features = library.starts[templates], library.lengths[templates], library.features
        if self.learned and not self.neighbourhood:
            residues = features.vectors, library.letters, features.traits
            (best,) = local_scores([self.local], residues, starts, lengths, threads)
        else:
            best = best_scores(
                starts, lengths, partial(self._chunks, features, library.letters), self.recurrence(), threads
            )
        if self.learned:
            return best * self.unit
        # With free ends a score is never negative, so the shorter of Eq 5's two lengths gives the larger S'.
        skipped = -best % (1 << _TALLY_BITS)
        return ((best + skipped) >> _TALLY_BITS) * self.unit / (len(self.vectors) + skipped)
