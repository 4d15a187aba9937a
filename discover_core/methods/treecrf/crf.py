"""TreeThreader's conditional random field for one query. The chain CRF is the same model without its pair terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from discover_core.alphabet import BACKGROUND, UNKNOWN
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.contacts import CONTACT
from discover_core.features import template as packing
from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import tree
from discover_core.kernels.align import Gaps, as_pairs, best_alignment, expected_accuracy, maximum_expected_accuracy
from discover_core.kernels.posterior import posterior
from discover_core.methods.treecrf import WIDEST_BAND, TreeAlign, nesting
from discover_core.records import Chain
from discover_core.records.stages import Match

LOCAL, OPENING, EXTEND, PAIR = slice(0, 6), slice(6, 9), 9, slice(10, 13)
"""Where the weights lie: of `Fields.local`; gap costs by the template's state; and of `Fields.paired`."""
_STATE_SHARES = np.array([0.37, 0.22, 0.41], np.float32)
_SHARPNESS, _WIDENING = 1.6, 2.25
"""The single best path is kept more often by a wider band of a sharper model. Chosen on the validation folds."""
_FADING = 0.9
"""For choosing the band: how a deletion's chance is taken to fall with each further position."""


class Fields:
    """The features that the weights multiply."""

    def __init__(self, features: QueryFeatures, potential: Floats) -> None:
        """`potential` is (20, 20): how much more often two amino acids touch than by chance."""
        self.features, self.potential = features, np.pad(potential, (0, 1), constant_values=1)
        self.torsions = features.likeliest_torsions().astype(np.float32)

    @cached_property
    def paired(self) -> Floats:
        """(3, L, L), for two residues on a contact: one; their profiles' contact potential; their predicted contact."""
        profile = self.features.profile
        fit = profile @ np.log(self.potential[:UNKNOWN, :UNKNOWN]) @ profile.T
        return np.array([np.ones_like(fit), fit, np.log1p(self.features.within(CONTACT) / 0.02)], np.float32)

    def local(self, template: TemplateFeatures) -> Floats:
        """(6, query, template): one, and the paper's five features."""
        query, (_, area, *angles) = self.features, template.traits.T.astype(np.float32)
        turned = [self.torsions[:, k, None] - angles[k] * np.float32(2 * np.pi / packing.TURN_SCALE) for k in range(2)]
        wrapped = [turn - np.float32(2 * np.pi) * np.rint(turn / np.float32(2 * np.pi)) for turn in turned]
        surroundings = np.log((template.profiles[:, 20:] + 0.5) / (packing.FRACTION_SCALE * BACKGROUND))
        fields = [
            np.ones_like(turned[0]),
            np.log((query.profile / BACKGROUND) @ template.profile.T),
            np.log(query.secondary / _STATE_SHARES + 0.02)[:, template.states],
            1 - 2 * np.abs(query.accessibility[:, None] - area / packing.FRACTION_SCALE),
            np.sqrt((wrapped[0] ** 2 + wrapped[1] ** 2) / 2),
            query.profile @ surroundings.T,
        ]
        return np.array(fields, dtype=np.float32)

    def partners(self, chain: Chain) -> Ints:
        """The nested contacts: by mutual information if the template came with an alignment, or by the potential."""
        return nesting.nested_partners(chain, self.potential)


class Chained(NamedTuple):
    """The model without pair terms, for one template."""

    scores: Floats
    states: Bytes
    opening: Floats
    extend: float

    @classmethod
    def of(cls, local: Floats, states: Bytes, weights: Floats) -> "Chained":
        """Weigh the features."""
        scores = np.tensordot(weights[LOCAL].astype(np.float32), local, 1)
        return cls(scores, states, np.tile(weights[OPENING], (len(scores), 1)), float(weights[EXTEND]))

    def best(self) -> Ints:
        """A good path. Where both sequences have a gap it pays two openings, so it may miss the optimum."""
        return best_alignment(self.scores, self.states, Gaps(self.opening, self.opening, self.extend), local=True)[1]


def path_of(pairs: Ints, length: int) -> tree.Band:
    """An alignment's one state at each of the template's positions."""
    before = np.searchsorted(pairs[:, 1], np.arange(length), side="right")
    kinds = np.where(before == 0, tree.BEFORE, np.where(before == len(pairs), tree.AFTER, tree.DELETED))
    kinds[pairs[:, 1]] = tree.MATCHED
    return tree.Band(kinds, np.r_[0, pairs[:, 0]][before])


def choose_band(chained: Chained, size: int, *kept: Ints) -> tree.Band:
    """Each position's likeliest states under the chain CRF, with those of the `kept` alignments."""
    (rows, length), (_, matched, gapped) = chained.scores.shape, posterior(*chained)
    chances = np.zeros((length, 2, rows), np.float32)
    chances[:, 0] = matched.T
    for j in range(1, length):
        chances[j, 1] = gapped[:, j - 1] + _FADING * chances[j - 1, 1]
    for kinds, residues in (path_of(pairs, length) for pairs in kept):
        inner = np.flatnonzero(kinds >= tree.MATCHED)
        chances[inner, kinds[inner] - tree.MATCHED, residues[inner]] = np.inf
    size = min(size - 2, 2 * rows)
    best = np.sort(np.argpartition(-chances.reshape(length, -1), size - 1, axis=1)[:, :size], axis=1)
    band = tree.Band(np.full((length + 2, size + 2), -1, np.int32), np.zeros((length + 2, size + 2), np.int32))
    band.kinds[1:-1, :2], band.kinds[0, 0], band.kinds[-1, 0] = (tree.BEFORE, tree.AFTER), tree.BEFORE, tree.AFTER
    band.kinds[1:-1, 2:], band.residues[1:-1, 2:] = tree.MATCHED + best // rows, best % rows
    return band


@dataclass
class Lattice:
    """The whole model for one template, within a band."""

    chained: Chained
    pair_scores: Floats
    """(query, query): what two residues score on a contact of the tree."""
    partners: Ints
    band: tree.Band

    def __post_init__(self) -> None:
        self.products, self.contacts = nesting.products_of(self.partners)
        scores, states, opening, extend = self.chained
        self.steps = tree.step_scores(*self.band, scores, opening[0, states].astype(np.float32), extend)
        self.terms = self.on_contacts(self.pair_scores)

    def on_contacts(self, values: Floats) -> Floats:
        """(contacts, S, S): a (query, query) matrix at the states of each contact's ends, or 0 unless both match."""
        first, second = np.where(self.band.kinds == tree.MATCHED, self.band.residues, -1)[self.contacts.T + 1]
        return np.pad(values, (0, 1))[first[:, :, None], second[:, None, :]].astype(np.float32)

    def best(self) -> tuple[float, Ints]:
        """Tree-Viterbi's score and pairs."""
        score, path = tree.best_path(self.steps, self.products, self.terms)
        kinds, residues = (values[np.arange(len(path)) + 1, path] for values in self.band)
        return float(score), as_pairs(np.where(kinds == tree.MATCHED, residues, -1))[:, ::-1].copy()

    def sums(self) -> tuple[float, Floats, Floats, Floats]:
        """The log partition function, and the probabilities of the pairs and of the steps' and terms' cells."""
        log_total, steps, terms = tree.inside_outside(self.steps, self.products, self.terms)
        j, state = np.nonzero(self.band.kinds[1:-1] == tree.MATCHED)
        probability = np.zeros(self.chained.scores.shape, np.float32)
        probability[self.band.residues[j + 1, state], j] = steps.sum(axis=1)[j, state]
        return log_total, probability, steps, terms


class TreeCrf:
    """Aligns one query. `weights` has the `potential`, and the weights of the `chain` and of the `tree`."""

    def __init__(self, features: QueryFeatures, settings: TreeAlign, weights: Mapping[str, Floats]) -> None:
        self.fields, self.settings, self.weights = Fields(features, weights["potential"]), settings, weights

    @cached_property
    def _pair_scores(self) -> Floats:
        return np.tensordot(self.settings.distance * self.weights["tree"][PAIR], self.fields.paired, 1)

    def lattices(self, chain: Chain, features: TemplateFeatures) -> Callable[..., Lattice]:
        """A function of the band's size, its guide's sharpness, and alignments that it must hold.

        The chain CRF guides the band. With pair terms off, it is the model too.
        """
        local, partners = self.fields.local(features), self.fields.partners(chain)
        guide = Chained.of(local, features.states, self.weights["chain"])
        chained = Chained.of(local, features.states, self.weights["tree"]) if self.settings.distance else guide
        guided = guide.best()

        def lattice(size: int, sharpness: float = 1, *kept: Ints) -> Lattice:
            sharpened = (
                guide if sharpness == 1 else Chained.of(local, features.states, sharpness * self.weights["chain"])
            )
            return Lattice(chained, self._pair_scores, partners, choose_band(sharpened, size, guided, *kept))

        return lattice

    def viterbi(self, lattices: Callable[..., Lattice]) -> tuple[float, Ints]:
        """Tree-Viterbi's score and pairs. It is cheaper than the sums, and so gets a wider band."""
        return lattices(min(int(_WIDENING * self.settings.band), WIDEST_BAND), _SHARPNESS).best()

    def align(self, chain: Chain, features: TemplateFeatures) -> Match:
        """The log partition function, the pairs, and their probabilities."""
        lattices = self.lattices(chain, features)
        best = [self.viterbi(lattices)[1]] if self.settings.decoding == "viterbi" else []
        log_total, probability = lattices(self.settings.band, 1, *best).sums()[:2]
        pairs = best[0] if best else maximum_expected_accuracy(expected_accuracy(probability))
        return Match(log_total, pairs, probability[tuple(pairs.T)].clip(0, 1))
