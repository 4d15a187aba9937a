"""The default method's stage 2 for one query: align a template by log-odds of distance and orientation.

An alignment's weight is exp(pair scores - gap costs + geometry), where geometry sums, over every two aligned
pairs, how much likelier the template's distance and orientation are under the query's prediction than in any
protein. Mean-field iterations, each a sum over all alignments, give every pair's probability.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from discover_core.alphabet import blosum62, encode
from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, QueryFeatures, probabilities
from discover_core.features.template import TemplateFeatures
from discover_core.geometry import Array
from discover_core.kernels import mean_field
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.kernels.pairs import Contacts, bins_below, contacts
from discover_core.kernels.posterior import posterior
from discover_core.records import Chain
from discover_core.search.stage1 import Scorer
from discover_core.settings import ScanSettings, Settings

_PER_NAT = 16


@dataclass(frozen=True)
class Tuning:
    """Chosen on the validation folds."""

    reach: float = 16.0
    """Template pairs further apart than this fall in one last bin."""
    oriented: float = 11.0
    doubt: float = 0.05
    """The share of the background that is mixed into each prediction, which bounds what a surprise costs."""
    distance: float = 0.04
    orientation: float = 0.02
    residues: float = 0.8
    shift: float = 0.0
    opening: float = 1.0
    least_anchor: float = 0.04
    damping: float = 0.3
    least_pair: float = 0.01
    gap: float = 0.05
    separation: int = 3


class Posterior(NamedTuple):
    """What the iterations end with."""

    probability: Array
    """(query, template): that the two residues are aligned."""
    residue_scores: Array
    geometry: Array
    """(query, template): the weighted log-odds of each pair with the rest of the alignment."""
    log_totals: tuple[float, float]
    """The log partition function before the first iteration and after the last."""
    neighbours: Contacts


class LogOdds:
    """Holds the query's tables."""

    def __init__(self, features: QueryFeatures, settings: Settings, tuning: Tuning = Tuning()) -> None:
        self.features, self.tuning = features, tuning
        self.iterations = settings.iterations if settings.distance or settings.orientation else 0
        self.scorer = Scorer.of(replace(features, scan_shift=0.0), ScanSettings(neighbourhood=settings.neighbourhood))
        self.letters = encode(features.sequence)
        weights = tuning.distance * settings.distance, tuning.orientation * settings.orientation
        self.unit = np.float32(max(*weights, 1e-9) / _PER_NAT)
        self.tables, self.offsets, self.far = self._tables(*(weight / self.unit for weight in weights))

    def _tables(self, by_distance: float, by_angle: float) -> tuple[Array, Array, Array]:
        """`mean_field.field`'s tables, relative to the last distance bin, and that bin's own (L, L) scores."""
        features, length, near = self.features, len(self.features), bins_below(self.tuning.reach)
        offsets = np.cumsum([0, near, *(part.stop - part.start for part in (OMEGAS, THETAS, PHIS, THETAS, PHIS))])
        tables = np.zeros((length, offsets[-1], -(-length // mean_field.ROW_STEP) * mean_field.ROW_STEP), np.int8)
        far, background, doubt = np.zeros((length, length), np.float32), np.exp(features.background), self.tuning.doubt
        longest = len(background) // 2

        def gather(values: Array, back: Array) -> Array:
            last = values[:, near : DISTANCES.stop].sum(axis=1, keepdims=True)
            return np.concatenate([last, values[:, :near], values[:, OMEGAS.start :], back[:, THETAS.start :]], axis=1)

        expected = (1 - doubt) / gather(background, background[::-1])
        weights = np.where(np.arange(expected.shape[1]) <= near, by_distance, by_angle).astype(np.float32)
        for k in range(length):
            apart = np.arange(length) - k
            predicted = gather(probabilities(features.pairs[k]), probabilities(features.pairs[:, k]))
            scores = np.log(predicted * expected[apart.clip(-longest, longest) + longest] + doubt) * weights
            scores[np.abs(apart) < self.tuning.separation] = 0
            scores[:, 1 : near + 1] -= scores[:, :1]
            far[k], tables[k, :, :length] = scores[:, 0], np.rint(scores[:, 1:]).clip(-127, 127).T
        return tables, offsets[:-1], far

    def geometry(self, neighbours: Contacts, anchors: Array, weights: Array) -> Array:
        """(query, template): each pair's weighted log-odds with the anchors."""
        oriented = bins_below(self.tuning.oriented)
        near = mean_field.field(self.tables, self.offsets, oriented, neighbours, anchors, weights)[:, : len(self.far)]
        aligned = np.bincount(anchors[:, 0], weights, len(self.far)).astype(np.float32)
        return np.multiply((near + aligned @ self.far).T, self.unit, order="C")

    def posterior(self, chain: Chain, features: TemplateFeatures) -> Posterior:
        """Iterate from the residue scores alone."""
        tuning, letters, states = self.tuning, encode(chain.sequence), features.states
        residue_scores = self.scorer.matrix(features, letters)
        first_total, probability, _ = posterior(residue_scores, states, self.features.opening, self.features.extend)
        neighbours = contacts(chain.backbone, tuning.reach)
        base, opening = tuning.residues * residue_scores + np.float32(tuning.shift), tuning.opening * self.features.opening
        log_total, geometry = first_total, np.zeros_like(base)
        for done in range(self.iterations):
            latest = self.geometry(neighbours, *mean_field.anchors_of(probability, tuning.least_anchor))
            geometry = latest + np.float32(tuning.damping) * (geometry - latest) if done else latest
            log_total, probability, _ = posterior(base + geometry, states, opening, self.features.extend)
        return Posterior(probability, residue_scores, geometry, (first_total, log_total), neighbours)

    def decode(self, result: Posterior, states: Array) -> Array:
        """The pairs of the alignment that expects to get most of them right."""
        opening = np.full((len(self.far), 3), self.tuning.gap, np.float32)
        scores = result.probability - np.float32(self.tuning.least_pair)
        return best_alignment(scores, states, Gaps(opening, opening, 0.0), local=True)[1]
