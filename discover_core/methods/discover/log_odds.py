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
from discover_core.features.query import DISTANCES, OMEGAS, PER_NAT, PHIS, THETAS
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import mean_field, superpose
from discover_core.kernels.align import expected_accuracy, local_alignment, maximum_expected_accuracy
from discover_core.kernels.pairs import THETA_BACK, bins_below, contacts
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
_STEPS_ABOVE = 16 * PER_NAT
"""No bin of the background counts as rarer than a stored probability of so many steps."""


def _log_odds(ratio: Floats) -> Floats:
    """Of a predicted probability over the background's."""
    return np.log((1 - DOUBT) * ratio + DOUBT)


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
        longest, apart = len(self.features.background) // 2, np.arange(1 - length, length)
        background = self.features.background[apart.clip(-longest, longest) + longest]
        close, index = np.abs(apart) < LEAST_SEPARATION, np.arange(length)
        by_pair = index - index[:, None] + length - 1

        ratio = self.features.beyond(REACH) / np.exp(background[:, near : DISTANCES.stop]).sum(axis=1)[by_pair]
        far = (_log_odds(ratio) * ~close[by_pair] * by_distance / unit).astype(np.float32)
        # Stored bytes are steps of -log(p). Adding those of the background gives a place among `ratios`.
        ratios = np.exp(np.arange(_STEPS_ABOVE, -256, -1) / PER_NAT)
        steps = np.where(close[:, None], len(ratios), np.rint(PER_NAT * background).clip(-_STEPS_ABOVE) + _STEPS_ABOVE)
        levels = np.r_[_log_odds(ratios) / unit, np.zeros(256)].astype(np.float32)

        parts = [slice(0, near), OMEGAS, THETAS, PHIS, THETAS, PHIS]
        offsets = np.cumsum([0, *(part.stop - part.start for part in parts)])
        tables = np.zeros((length, offsets[-1], -(-length // mean_field.ROW_STEP) * mean_field.ROW_STEP), np.int8)
        for code, part in enumerate(parts):
            own, expected = (pairs.transpose(1, 0, 2), steps[::-1]) if code >= THETA_BACK else (pairs, steps)
            mean_field.fill_tables(
                tables[:, offsets[code] : offsets[code + 1]],
                np.ascontiguousarray(own[:, :, part]),
                np.ascontiguousarray(expected[:, part].T, np.int32),
                levels * np.float32(by_angle if code else by_distance),
                0 * far if code else far,
            )
        return mean_field.Tables(tables, far, offsets[:-1], bins_below(ORIENTED), unit)

    def posterior(self, chain: Chain, features: TemplateFeatures, least: float = -np.inf) -> Posterior:
        """Each pair's probability, by mean-field iterations that start from the residue scores alone.

        They stop after the first if the log partition function is then under `least`.
        """
        letters, states, extend = encode(chain.sequence), features.states, self.features.extend
        residue_scores, blosum = self.scorer.matrix(features, letters), self.blosum.take(letters, axis=1)
        sequences = sequence_match(self.letters, letters, blosum)
        closeness, neighbours = _closeness(sequences, len(self.letters)), contacts(chain.backbone, REACH, 1, ORIENTED)
        base = _RESIDUE_WEIGHT * residue_scores
        if closeness:
            base += closeness * blosum
        opening, extend = (1 + closeness) * self.features.opening, extend + closeness / 2
        log_total, probability, _ = posterior(base, states, opening, extend)
        totals, geometry = [log_total], np.zeros_like(base)
        base += _SHIFT
        for done in range(self.settings.iterations if self.settings.uses_geometry else 0):
            mean_field.update(geometry, _DAMPING if done else 0.0, probability, self.tables, neighbours)
            log_total, probability, _ = posterior(base + geometry, states, opening, extend)
            totals.append(log_total)
            if totals[1] < least:
                break
        log_totals = totals[0], totals[:2][-1], log_total
        return Posterior(probability, residue_scores, geometry, log_totals, neighbours, sequences)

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

    def _match(self, chain: Chain, features: TemplateFeatures, result: Posterior) -> Match:
        return Match(result.log_totals[-1], self.decode(chain, result))

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """The decoded alignment, whose raw score is the log partition function."""
        return self._match(chain, features, self.posterior(chain, features))

    def attempt(self, chain: Chain, features: TemplateFeatures, least: float) -> tuple[float, Match | None]:
        """The score after one iteration, and the alignment too if that is at least `least`."""
        result = self.posterior(chain, features, least)
        return result.log_totals[1], self._match(chain, features, result) if result.log_totals[1] >= least else None


class ReferenceAligner(LogOdds):
    """The aligner at its default settings, on whose alignments the hit classifier was fitted."""

    def __init__(self, window: Window) -> None:
        super().__init__(window, LogOddsAlign())
        self.hit_features = HitFeatures(window)

    def _match(self, chain: Chain, features: TemplateFeatures, result: Posterior) -> Match:
        """The alignment with its evidence, which costs little while the posterior is at hand."""
        pairs = self.decode(chain, result)
        of_hit, of_pairs = self.hit_features(chain, features, result, pairs)
        return Match(result.log_totals[-1], pairs, evidence=Evidence(of_hit, of_pairs, of_hit, pairs))

    def describe(self, chain: Chain, features: TemplateFeatures, pairs: Ints) -> Evidence:
        """The evidence for another aligner's pairs."""
        result = self.posterior(chain, features)
        own = self.decode(chain, result)
        reference = self.hit_features(chain, features, result, own)[0]
        return Evidence(*self.hit_features(chain, features, result, pairs), reference, own)
