"""The features by which the hit classifier judges an alignment. `names` lists them in order.

None depends on the rest of the library, or on the template's length: a domain inside a long chain gives the
same features as the domain cut out.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from discover_core.alphabet import BACKGROUND, COIL, HELIX, STRAND, blosum62, encode
from discover_core.arrays import Floats, Ints
from discover_core.features.template import TemplateFeatures
from discover_core.geometry import beta_carbons
from discover_core.kernels.agreement import agreement
from discover_core.kernels.pairs import DISTANCE, Contacts, bins_below
from discover_core.kernels.superpose import search, tm_scale
from discover_core.records import Chain
from discover_core.records.stages import Window


class Posterior(NamedTuple):
    """What the default aligner's iterations end with, for one template."""

    probability: Floats
    """(query, template): that the two residues are aligned."""
    residue_scores: Floats
    """(query, template): stage 1's score of each pair."""
    geometry: Floats
    """(query, template): the weighted log-odds of each pair with the rest of the alignment."""
    log_totals: tuple[float, float]
    """The log partition function before the first iteration and after the last."""
    neighbours: Contacts
    """The template's residues that lie near one another."""
    closeness: float
    """The weight that BLOSUM62 had: 0 for a remote template, and 3 for the same sequence."""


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
        features, self.sketch = window.features, window.sketch
        self.features, self.letters, index = features, encode(features.sequence), np.arange(len(features))
        self.contact = features.within(8) * (np.abs(index - index[:, None]) >= 6)
        self.distance = features.mean_distances()
        realised = self.contact * (cdist(self.sketch, self.sketch) < 10)
        self.kept = (realised * self.contact).sum(axis=1) / (self.contact.sum(axis=1) + 0.5)
        """How sure each residue's predicted contacts are, counting only those that the sketch could make."""
        self.odds = features.profile / BACKGROUND
        information = (features.profile * np.log(self.odds + 1e-9)).sum(axis=1)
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

    def __call__(self, chain: Chain, template: TemplateFeatures, result: Posterior, pairs: Ints) -> Floats:
        """The features of these pairs, given the default aligner's `result` for the same template."""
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
        return np.array(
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
                np.log(length),
                (1 / (1 + squares / tm_scale(length) ** 2)).sum() / length,
                self.kept.mean(),
                len(pairs) / length,
                mass / length,
                sums[:, 1].sum() / (self.contact.sum() + 5),
                sums[:, 5].sum() / length**2,
            ],
            dtype=np.float32,
        )
