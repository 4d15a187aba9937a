"""The features by which the hit classifier judges an alignment. `names` lists them in order.

None depends on the rest of the library, or on the template's length: a domain inside a long chain gives the
same features as the domain cut out.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist
from scipy.special import logit

from discover_core.alphabet import BACKGROUND, COIL, HELIX, STRAND, blosum62, encode
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.features.template import TemplateFeatures
from discover_core.geometry import beta_carbons
from discover_core.kernels.agreement import agreement
from discover_core.kernels.pairs import DISTANCE, Contacts, bins_below
from discover_core.kernels.superpose import search, tm_scale
from discover_core.records import Chain
from discover_core.records.stages import Window
from discover_core.search.sequence import SequenceMatch, sequence_match

_CYSTEINE, _NEARBY, _WORTH_REVERSING = encode("C")[0], 11, 3.0


class Posterior(NamedTuple):
    """What the default aligner's iterations end with, for one template."""

    probability: Floats
    """(query, template): that the two residues are aligned."""
    residue_scores: Floats
    """(query, template): stage 1's score of each pair."""
    geometry: Floats
    """(query, template): the weighted log-odds of each pair with the rest of the alignment."""
    log_totals: tuple[float, float, float]
    """The log partition function before the first iteration, after it, and after the last."""
    neighbours: Contacts
    """The template's residues that lie near one another."""
    sequences: SequenceMatch
    """How the two sequences align by BLOSUM62 alone."""


def _squash(x: float) -> float:
    return float(np.arcsinh(x))


def complexity(sequence: str) -> tuple[float, float]:
    """Composition's distance from the usual, beyond chance; and the share of 4-residue words that are repeats."""
    counts = np.bincount(encode(sequence), minlength=21)[:20] + 1e-3
    shares = counts / counts.sum()
    words = [sequence[at : at + 4] for at in range(len(sequence) - 3)]
    return float(shares @ np.log(shares / BACKGROUND)) - 9.5 / len(sequence), 1 - len(set(words)) / max(len(words), 1)


class HitFeatures:
    """Holds what the features need of one window."""

    def __init__(self, window: Window) -> None:
        features, self.sketch, self.scale = window.features, window.sketch, tm_scale(window.whole_length)
        self.whole_length = window.whole_length
        self.features, self.letters, index = features, encode(features.sequence), np.arange(len(features))
        self.contact = features.within(8) * (np.abs(index - index[:, None]) >= 6)
        self.distance = features.mean_distances()
        realised = self.contact * (cdist(self.sketch, self.sketch) < 10)
        self.kept = (realised * self.contact).sum(axis=1) / (self.contact.sum(axis=1) + 0.5)
        """How sure each residue's predicted contacts are, counting only those that the sketch could make."""
        self.odds = features.profile / BACKGROUND
        information = (features.profile * np.log(self.odds + 1e-9)).sum(axis=1)
        self.own_letters = np.log(np.pad(self.odds, ((0, 0), (0, 1)), constant_values=1)[index, self.letters] + 0.01)
        torsion_peak = features.torsions.max(axis=(1, 2))
        self.residues = np.column_stack(
            [
                self.contact.sum(axis=1),
                (self.contact**2).sum(axis=1),
                features.secondary[:, [HELIX, STRAND]],
                information,
                torsion_peak,
            ]
        )

    def _of_sequences(self, letters: Bytes, match: SequenceMatch, pairs: Ints) -> list[float]:
        """A match that the reversed template makes as well comes from composition, or from a short repeat."""
        surprise = beyond = max(match.surprise, 0)
        if surprise > _WORTH_REVERSING:
            reverse = letters[::-1]
            blosum = blosum62()[self.letters].astype(np.float32).take(reverse, axis=1)
            beyond = max(surprise - max(sequence_match(self.letters, reverse, blosum).surprise, 0), 0)
        partners = np.full(len(self.letters), -1)
        partners[match.pairs[:, 0]] = match.pairs[:, 1]
        agreed, count = np.count_nonzero(partners[pairs[:, 0]] == pairs[:, 1]), len(pairs) + 1
        share = agreed / (len(match.pairs) + 1)  # It speaks for our alignment only as far as the two agree.
        surprises = [_squash(surprise * share / 4), _squash(beyond * share / 4), surprise * share / count]
        return [*surprises, beyond * share, match.identical / (len(match.pairs) + 20), agreed / count]

    def __call__(
        self, chain: Chain, template: TemplateFeatures, result: Posterior, pairs: Ints
    ) -> tuple[Floats, Floats]:
        """`names.OF_HIT` and (n, `names.OF_PAIR`) for these pairs, given the default aligner's `result`."""
        length, (i, j), letters = len(self.features), pairs.T, encode(chain.sequence)
        sure = result.probability[i, j]
        count, mass = len(pairs) + 1, float(sure.sum()) + 1
        beta = beta_carbons(chain.backbone)
        sums = agreement(self.contact, self.distance, 0.7 * tm_scale(length), beta, pairs)
        aligned = np.zeros(len(chain), dtype=bool)
        aligned[j] = True
        owners, partners, codes = result.neighbours.owners(), result.neighbours.partners, result.neighbours.codes
        touching = aligned[owners] & (codes[:, DISTANCE] < bins_below(8)) & (np.abs(owners - partners) >= 6)
        inside = slice(j[0], j[-1]) if len(j) else slice(0)
        skipped = np.diff(pairs, axis=0) - 1
        profile = np.log((self.odds[i] * template.profile[j]).sum(axis=1))
        terms = [result.residue_scores[i, j], result.geometry[i, j], profile, blosum62()[self.letters[i], letters[j]]]
        moving, fixed = chain.trace[j].astype(float), self.sketch[i]
        own_tm, _, squares = search(moving, fixed, max(tm_scale(count), 2.0), False)
        totals = [float(term @ sure) for term in terms]
        near, gaps = 1 / (1 + squares / self.scale**2), np.ones(len(pairs))
        gaps[1:-1] = (skipped[1:] + skipped[:-1]).any(axis=1)
        local = [logit(sure.clip(0.005, 0.995)), near, self.kept[i], np.sqrt(self.residues[i, 0])]
        of_pairs = np.column_stack([*local, *np.arcsinh(terms[:2]), self.letters[i] == letters[j], gaps]).astype(
            np.float32
        )
        of_hit = np.array(
            [
                *(f(total) for total in (*result.log_totals, *totals) for f in (_squash, lambda x: _squash(x / count))),
                np.log(count),
                np.log(mass),
                (sure**2).sum() / mass,
                (self.letters[i] == letters[j]) @ sure / (mass + 10),
                self.features.secondary[i, template.states[j]].sum() / count,
                *np.sqrt(np.r_[(skipped > 0).any(axis=1).sum(), skipped.sum(axis=0)] / count),
                np.sqrt(np.count_nonzero(~aligned[inside] & (template.states[inside] != COIL)) / count),
                *(sums[:, 1::2] / (sums[:, ::2] + 5)).ravel(),
                *np.sqrt(sums[:, [0, 2]] / count).ravel(),
                aligned[partners[touching]].sum() / (touching.sum() + 5),
                sums[:, 0].sum() / (self.residues[i, 0].sum() + 5),
                *self.residues[i].sum(axis=0) / count,
                *complexity(self.features.sequence[i[0] : i[-1] + 1] if len(i) else "X"),
                own_tm / count,
                _squash(own_tm / 10),
                sure @ (squares < 9) / mass,
                self.kept[i].sum() / count,
                *self._of_sequences(letters, result.sequences, pairs),
                self.own_letters[i].sum() / count,
                np.sqrt(np.count_nonzero(self.letters[i] == _CYSTEINE) / count),
                np.log(length),
                near.sum() / length,
                self.kept.mean(),
                len(pairs) / length,
                mass / length,
                sums[:, 1].sum() / (self.contact.sum() + 5),
                sums[:, 5].sum() / length**2,
                np.log(self.whole_length),
            ],
            dtype=np.float32,
        )
        return of_hit, np.hstack([of_pairs, uniform_filter1d(of_pairs, _NEARBY, axis=0)])
