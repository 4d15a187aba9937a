"""Fitting the chain CRF and TreeCRF by maximum likelihood, and counting their contact potential."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Array
from discover_core.contacts import contacts_of
from discover_core.features.template import TemplateFeatures
from discover_core.kernels import tree
from discover_core.kernels.posterior import posterior
from discover_core.methods.treecrf.crf import EXTEND, LOCAL, OPENING, PAIR, Chained, Fields, Lattice, choose_band
from discover_core.records import Chain
from discover_core.work import in_threads

log = logging.getLogger(__name__)

_START = np.array([0, 0.3, 0.3, 0.3, -0.2, 0.2, 5, 5, 3, 0.3, 0, 0, 0])
_BAND, _PENALTY = 48, 0.01


def count_potential(chains: Iterable[Chain]) -> Array:
    """(20, 20): contacts of two amino acids over those expected from how many each has."""
    counts = np.ones((UNKNOWN + 1, UNKNOWN + 1))
    for chain in chains:
        np.add.at(counts, tuple(encode(chain.sequence)[contacts_of(chain)].T), 1)
    counts = (counts + counts.T)[:UNKNOWN, :UNKNOWN]
    return counts * counts.sum() / np.outer(counts.sum(axis=0), counts.sum(axis=0))


@dataclass
class Example:
    """A query, a template, and their true pairs. Each method gives a negative log-likelihood and its gradient."""

    fields: Fields
    partners: Array
    template: TemplateFeatures
    pairs: Array

    @cached_property
    def local(self) -> Array:
        """As `Fields.local`."""
        return self.fields.local(self.template)

    @cached_property
    def observed(self) -> Array:
        """The true alignment's score is this times the weights."""
        counts, (i, j), skipped = np.zeros(len(_START)), self.pairs.T, np.diff(self.pairs, axis=0).sum(axis=1) - 2
        counts[LOCAL], counts[EXTEND] = self.local[:, i, j].sum(axis=1), -np.maximum(skipped - 1, 0).sum()
        counts[OPENING] = -np.bincount(self.template.states[j[:-1][skipped > 0]], minlength=3)
        touching = np.isin(self.partners[j], j) & (self.partners[j] > j)
        counts[PAIR] = self.fields.paired[:, i[touching], i[np.searchsorted(j, self.partners[j[touching]])]].sum(axis=1)
        return counts

    def chain_loss(self, weights: Array) -> tuple[float, Array]:
        """Over all alignments, without pair terms."""
        chained, expected = Chained.of(self.local, self.template.states, weights), self.observed.copy()
        log_total, matched, gapped = posterior(*chained)
        expected[LOCAL] = np.tensordot(self.local, matched, 2)
        expected[OPENING] = -np.bincount(chained.states, gapped.sum(axis=0), 3)
        expected[EXTEND] = (posterior(*chained._replace(extend=chained.extend + 1e-5))[0] - log_total) / 1e-5
        return log_total - self.observed[: PAIR.start] @ weights[: PAIR.start], expected - self.observed

    def set_band(self, weights: Array, size: int) -> None:
        """By these weights of the chain CRF. It holds the true alignment."""
        guide = Chained.of(self.local, self.template.states, weights)
        self.band = choose_band(guide, size, guide.best(), self.pairs)

    def tree_loss(self, weights: Array) -> tuple[float, Array]:
        """Over the alignments within the band."""
        chained, expected = Chained.of(self.local, self.template.states, weights), np.zeros(len(weights))
        lattice = Lattice(chained, np.tensordot(weights[PAIR], self.fields.paired, 1), self.partners, self.band)
        log_total, matched, steps, terms = lattice.sums()
        expected[LOCAL] = np.tensordot(self.local, matched, 2)
        expected[PAIR] = [np.vdot(lattice.on_contacts(field), terms) for field in self.fields.paired]
        zeros, length = np.zeros_like(chained.scores), len(chained.states)

        def counted(opening: float, extend: float) -> Array:
            costs = tree.step_scores(*self.band, zeros, np.full(length, opening, np.float32), extend)
            return np.einsum("jab,jab->j", steps, costs)  # A step that is never taken has no weight.

        expected[OPENING], expected[EXTEND] = np.bincount(chained.states, counted(1, 0.0)[1:], 3), counted(0, 1.0).sum()
        return log_total - self.observed @ weights, expected - self.observed


def _maximise(
    loss: Callable[[Example, Array], tuple[float, Array]],
    examples: Sequence[Example],
    start: Array,
    steps: int,
    threads: int,
) -> Array:
    """BFGS, whose first guess at the curvature is the spread of the examples' gradients."""

    def each_loss(weights: Array) -> tuple[Array, Array]:
        values, gradients = zip(*in_threads(lambda example: loss(example, weights), examples, threads), strict=True)
        return np.array(values), np.array(gradients)

    def total(weights: Array) -> tuple[float, Array]:
        values, gradients = each_loss(weights)
        log.info("loss %.3f at %s", values.mean(), weights.round(2))
        return values.sum() + _PENALTY * weights @ weights, gradients.sum(axis=0) + 2 * _PENALTY * weights

    gradients = each_loss(start)[1]
    inverse = np.linalg.inv(gradients.T @ gradients + np.eye(len(start)))
    options = {"maxiter": steps, "hess_inv0": (inverse + inverse.T) / 2, "xrtol": 1e-3}
    return minimize(total, start, jac=True, method="BFGS", options=options).x


def fit_crf(examples: Sequence[Example], steps: int, threads: int) -> dict[str, Array]:
    """The chain's weights, and then from those the tree's."""
    chain = _maximise(Example.chain_loss, examples, _START, 2 * steps, threads)
    for example in examples:
        example.set_band(chain, _BAND)
    return {"chain": chain, "tree": _maximise(Example.tree_loss, examples, chain, steps, threads)}
