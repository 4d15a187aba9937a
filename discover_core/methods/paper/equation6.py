"""The paper's stage 2 for one query: align a template by distances and orientations, over the whole grid."""

import numpy as np

from discover_core.alphabet import BACKGROUND, COIL
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.features.query import DISTANCES, ORIENTED_WITHIN, QueryFeatures, probabilities
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import double_dp
from discover_core.kernels.align import align_lanes, as_pairs
from discover_core.kernels.double_dp import GAUSSIANS, UNIT
from discover_core.kernels.pairs import DISTANCE_BINS, Contacts, bins_below, contacts
from discover_core.methods.paper import DoubleDynamicAlign
from discover_core.records import Chain
from discover_core.records.stages import Match

THRESHOLDS = range(6, 15)
EXTENSIONS = np.array([1 / 5, 1 / 10, 1 / 100, 1 / 1000])
"""The grid's extension costs, as shares of the opening cost. Each is tried with every Gaussian."""
_OPENING = np.where(np.arange(3) == COIL, 1.0, 2.0)
_MOST_CELLS = 40_000_000
"""The runs go through in groups of at most this many cells, at nine bytes each."""


def _apart(pairs: Contacts, positions: Ints, separation: int) -> Contacts:
    """The pairs that are at least this far apart in the full chain."""
    keep = np.abs(positions[pairs.owners()] - positions[pairs.partners]) >= separation
    starts = np.concatenate([[0], np.cumsum(keep)])[pairs.starts].astype(np.int32)
    return Contacts(starts, pairs.partners[keep], pairs.codes[keep])


class Equation6:
    """Holds the query's likely contacts, each with a table of what every template bin scores."""

    def __init__(self, features: QueryFeatures, settings: DoubleDynamicAlign) -> None:
        self.features, self.iterations = features, settings.iterations
        index = np.arange(len(features))
        rows, partners = np.nonzero((features.within(8) >= 0.2) & (np.abs(index - index[:, None]) >= 5))
        self.starts = np.searchsorted(rows, np.arange(len(features) + 1)).astype(np.int32)
        self.partners = partners.astype(np.int32)
        self.tables = self._tables(probabilities(features.pairs[rows, partners]), settings)
        self.mirrored = self._tables(probabilities(features.pairs[partners, rows]), settings)
        self.weights = double_dp.separation_weights(len(features))
        self.skip_query = np.repeat(_OPENING[features.secondary.argmax(axis=1), None], 3, axis=1)
        self.skip_template = np.tile(_OPENING, (len(features), 1))

    @staticmethod
    def _tables(predicted: Floats, settings: DoubleDynamicAlign) -> Floats:
        """For each pair, what every template bin scores: Eq 6's weighted thresholds, then the angles' bins."""
        under = np.array([np.arange(DISTANCE_BINS) < bins_below(threshold) for threshold in THRESHOLDS])
        weights = 1 / (1 + np.exp(np.abs(np.array(THRESHOLDS) - 10)))
        distance = (predicted[:, DISTANCES] @ under.T * weights) @ under
        oriented = predicted[:, : bins_below(ORIENTED_WITHIN)].sum(axis=1, keepdims=True)
        angles = predicted[:, DISTANCES.stop :] * oriented
        return np.column_stack([settings.distance * distance, settings.orientation * angles]).astype(np.float32)

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """The best run's raw score and pairs. Ties go to the earliest run."""
        positions, states = chain.positions, features.states
        close, near = (
            _apart(contacts(chain.backbone, cutoff), positions, s) for cutoff, s in ((8, 6), (THRESHOLDS[-1], 5))
        )
        profile = np.rint(UNIT * np.log2((self.features.profile / BACKGROUND) @ features.profile.T) / 5).astype(
            np.int32
        )
        first = double_dp.compare_rows(self.starts, self.partners, self.tables, self.weights, close, positions)
        group = int(np.clip(_MOST_CELLS // (profile.size * len(EXTENSIONS)), 2, GAUSSIANS))
        runs = [
            self._iterate(first[:, :, g : g + group], profile, near, positions, states)
            for g in range(0, GAUSSIANS, group)
        ]
        scores, partners = (np.concatenate(part) for part in zip(*runs, strict=True))
        return Match(float(scores.max()), as_pairs(partners[scores.argmax()]))

    def _iterate(
        self, first: Floats, profile: Ints, near: Contacts, positions: Ints, states: Bytes
    ) -> tuple[Floats, Ints]:
        """Run some Gaussians with every extension cost. Sums stand in for means, with the gap costs scaled to match."""
        total = np.repeat(np.rint(first * UNIT).astype(np.int32) + profile[:, :, None], len(EXTENSIONS), axis=2)
        current = np.repeat(profile[:, :, None], total.shape[2], axis=2)
        moves, extend = np.empty(total.shape, np.uint8), np.tile(EXTENSIONS, first.shape[2])
        partners = np.full((len(extend), len(total)), -1, np.int32)
        for done in range(self.iterations):
            if done:
                total += current
            down, across, longer = [
                np.rint(UNIT * (done + 1) * cost).astype(np.float32)
                for cost in (self.skip_query, self.skip_template, extend)
            ]
            previous, (_, partners) = partners, align_lanes(total, states, down, across, longer, True, moves)
            double_dp.revote(
                self.starts, self.partners, self.mirrored, self.weights, near, positions, previous, partners, current
            )
        distinct = {run.tobytes(): lane for lane, run in enumerate(partners)}  # Runs that end alike score alike.
        scores = {
            k: self._objective(as_pairs(partners[n]), current[:, :, n], profile, states) for k, n in distinct.items()
        }
        return np.array([scores[run.tobytes()] for run in partners]), partners

    def _objective(self, pairs: Ints, current: Ints, profile: Ints, states: Bytes) -> float:
        """Geometry, plus profile, less half the gap costs with extensions at a hundredth."""
        i, j = pairs.T
        skipped = pairs[1:] - pairs[:-1] - 1
        opening = np.column_stack([self.skip_query[i[:-1], 0], _OPENING[states[j[:-1]]]])
        gaps = ((opening + 0.01 * (skipped - 1)) * (skipped > 0)).sum()
        # `current` holds the profile once and every pair of pairs from both its ends.
        return float((current[i, j].sum() + profile[i, j].sum()) / (2 * UNIT) - gaps / 2)
