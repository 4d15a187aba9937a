"""The default method's stage 2 for one query: align a template by log-odds of distance and orientation.

An alignment's weight is exp(pair scores - gap costs + geometry), where geometry sums, over every two aligned
pairs, how much likelier the template's distance and orientation are under the query's prediction than in any
protein. Mean-field iterations, each a sum over all alignments, give every pair's probability.

The constants were chosen on the validation folds.
"""

from dataclasses import replace

import numpy as np

from discover_core.alphabet import blosum62, encode
from discover_core.arrays import Floats, Ints
from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, probabilities
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import mean_field, superpose
from discover_core.kernels.align import expected_accuracy, local_alignment, maximum_expected_accuracy
from discover_core.kernels.pairs import bins_below, contacts
from discover_core.kernels.posterior import posterior
from discover_core.methods.discover import LogOddsAlign
from discover_core.methods.discover.vectors import learned_scorer
from discover_core.ranking.features import HitFeatures, Posterior
from discover_core.records import Chain
from discover_core.records.stages import Evidence, Match, Window
from discover_core.search.sequence import SequenceMatch, sequence_match

REACH, ORIENTED = 16.0, 11.0
"""Template pairs past the first distance all fall in one bin, and past the second their angles do not count."""
DOUBT = 0.1
"""The share of the background that is mixed into each prediction, which bounds what a surprise costs."""
DISTANCE_WEIGHT, ORIENTATION_WEIGHT = 0.035, 0.015
LEAST_SEPARATION = 3
"""Query residues that are closer than this in the sequence say nothing of the fold."""
_RESIDUE_WEIGHT, _SHIFT = 0.8, 0.3
"""The factor of stage 1's pair scores, and what is added to them once geometry counts."""
_DAMPING = 0.3
"""The share of the geometry term that each iteration keeps from the one before."""
_PER_NAT = 16
"""Log-odds are tabulated as bytes, in these steps."""


def _closeness(match: SequenceMatch, length: int) -> float:
    """The weight of BLOSUM62, from 0 to 3. The networks learnt from remote pairs, so a close homologue needs it."""
    if match.identical == length:
        return 3.0
    identity = match.identical / max(len(match.pairs), 1)
    return float(np.clip((match.surprise - 4) / 8, 0, 1) * np.interp(identity, [0.2, 0.6, 1], [0, 1, 3]))


class LogOdds:
    """Holds one window's tables of log-odds. With `neighbourhood`, the pair scores include Eq 4."""

    def __init__(self, window: Window, settings: LogOddsAlign, neighbourhood: bool = False) -> None:
        self.features, self.sketch, self.settings = window.features, window.sketch, settings
        self.scorer = learned_scorer(replace(self.features, scan_shift=0.0), neighbourhood)
        self.letters = encode(self.features.sequence)
        self.blosum = blosum62()[self.letters].astype(np.float32)
        self.tables = self._tables(DISTANCE_WEIGHT * settings.distance, ORIENTATION_WEIGHT * settings.orientation)

    def _tables(self, by_distance: float, by_angle: float) -> mean_field.Tables:
        """For every two query residues, the weighted log-odds of each bin that a template pair can fall in."""
        unit = max(by_distance, by_angle, 1e-9) / _PER_NAT
        pairs, length, near = self.features.pairs, len(self.features), bins_below(REACH)
        offsets = np.cumsum([0, near, *(part.stop - part.start for part in (OMEGAS, THETAS, PHIS, THETAS, PHIS))])
        tables = np.zeros((length, offsets[-1], -(-length // mean_field.ROW_STEP) * mean_field.ROW_STEP), np.int8)
        far, background = np.zeros((length, length), np.float32), np.exp(self.features.background)
        longest = len(background) // 2

        def gather(values: Floats, back: Floats) -> Floats:
            last = values[:, near : DISTANCES.stop].sum(axis=1, keepdims=True)
            return np.concatenate([last, values[:, :near], values[:, OMEGAS.start :], back[:, THETAS.start :]], axis=1)

        expected = (1 - DOUBT) / gather(background, background[::-1])
        weights = np.where(np.arange(expected.shape[1]) <= near, by_distance / unit, by_angle / unit).astype(np.float32)
        for k in range(length):
            apart = np.arange(length) - k
            predicted = gather(probabilities(pairs[k]), probabilities(pairs[:, k]))
            scores = np.log(predicted * expected[apart.clip(-longest, longest) + longest] + DOUBT) * weights
            scores[np.abs(apart) < LEAST_SEPARATION] = 0
            scores[:, 1 : near + 1] -= scores[:, :1]
            far[k], tables[k, :, :length] = scores[:, 0], np.rint(scores[:, 1:]).clip(-127, 127).T
        return mean_field.Tables(tables, far, offsets[:-1], bins_below(ORIENTED), unit)

    def posterior(self, chain: Chain, features: TemplateFeatures) -> Posterior:
        """Each pair's probability, by mean-field iterations that start from the residue scores alone."""
        letters, states, extend = encode(chain.sequence), features.states, self.features.extend
        residue_scores, blosum = self.scorer.matrix(features, letters), self.blosum.take(letters, axis=1)
        sequences = sequence_match(self.letters, letters, blosum)
        closeness, neighbours = _closeness(sequences, len(self.letters)), contacts(chain.backbone, REACH, 1, ORIENTED)
        base = _RESIDUE_WEIGHT * residue_scores
        if closeness:
            base += closeness * blosum
        opening, extend = (1 + closeness) * self.features.opening, extend + closeness / 2
        first_total, probability, _ = posterior(base, states, opening, extend)
        log_total, geometry = first_total, np.zeros_like(base)
        base += _SHIFT
        for done in range(self.settings.iterations if self.settings.uses_geometry else 0):
            mean_field.update(geometry, _DAMPING if done else 0.0, probability, self.tables, neighbours)
            log_total, probability, _ = posterior(base + geometry, states, opening, extend)
        return Posterior(probability, residue_scores, geometry, (first_total, log_total), neighbours, sequences)

    def decode(self, chain: Chain, result: Posterior) -> Ints:
        """The alignment of maximum expected accuracy, in which pairs also gain by lying near the superposed sketch."""
        worth, closeness = expected_accuracy(result.probability), _closeness(result.sequences, len(self.letters))
        pairs, pull = maximum_expected_accuracy(worth), 2 * self.settings.superposition * (1 - closeness)
        if pull > 0 and len(pairs) >= 3:
            trace, scale = chain.trace.astype(float), max(superpose.tm_scale(len(pairs)), 2.5)
            moving, fixed = trace[pairs[:, 1]], self.sketch[pairs[:, 0]]
            squares = superpose.search(moving, fixed, scale, False)[2]
            rotation, shift = superpose.superpose(moving, fixed, (1 + squares / scale**2) ** -2)
            superpose.add_nearness(worth, self.sketch / scale, (trace @ rotation + shift) / scale, pull, 0.05)
            pairs = local_alignment(worth, 0.2, 0)[1]
        return pairs

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """The decoded alignment, whose raw score is the log partition function."""
        result = self.posterior(chain, features)
        return Match(result.log_totals[1], self.decode(chain, result))


class ReferenceAligner(LogOdds):
    """The aligner at its default settings, on whose alignments the hit classifier was fitted."""

    def __init__(self, window: Window) -> None:
        super().__init__(window, LogOddsAlign())
        self.hit_features = HitFeatures(window)

    def _described(self, chain: Chain, features: TemplateFeatures, pairs: Ints | None) -> tuple[float, Evidence]:
        result = self.posterior(chain, features)
        own = self.decode(chain, result)
        reference = described = self.hit_features(chain, features, result, own)
        if pairs is not None:
            described = self.hit_features(chain, features, result, pairs)
        evidence = Evidence(*described, reference[0], own)
        return result.log_totals[1], evidence

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """The alignment with its evidence, which costs little while the posterior is at hand."""
        score, evidence = self._described(chain, features, None)
        return Match(score, evidence.reference_pairs, evidence=evidence)

    def describe(self, chain: Chain, features: TemplateFeatures, pairs: Ints) -> Evidence:
        """The evidence for another aligner's pairs."""
        return self._described(chain, features, pairs)[1]
