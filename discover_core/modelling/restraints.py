"""What a model is built from. Both builders take the same restraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discover_core.arrays import Bools, Floats, Ints
from discover_core.features.query import QueryFeatures
from discover_core.kernels.superpose import tm_scale
from discover_core.networks.bundle import Bundle
from discover_core.records import Alignment, Chain
from discover_core.records.stages import BuildTemplate

_SMALLEST_ERROR, _LARGEST_ERROR = 0.7, 6
"""The range of a template's expected error, in ångströms."""
_SHIPPED = Bundle()


@dataclass(frozen=True)
class TermWeights:
    """Of the built-in builder's energy. `training.term_weights` chooses them on the validation chains."""

    templates: float = 0.3
    """Of their distances, beside a prediction that has read them."""
    unread_templates: float = 1.2
    """The same where there is no second pass."""
    distances: float = 0.25
    """With `orientations`, of the predictions."""
    orientations: float = 0.3
    torsions: float = 0.6


_TERM_WEIGHTS = TermWeights()


@dataclass(frozen=True, eq=False)
class Source:
    """One template, and how far to believe it."""

    chain: Chain
    alignment: Alignment
    trust: Floats
    """(n,) from 0 to 1, for each aligned pair."""
    error: float
    """How far its residues are expected to lie from the query's, in ångströms."""
    restraint_weight: float
    """From 0 to 1: how firmly the model's atoms are held to this template's."""

    def on_query(self, values: Floats | Bools, fill: float) -> Floats:
        """Values of the aligned pairs, laid out by query residue."""
        result = np.full((len(self.alignment.query), *values.shape[1:]), fill, np.float32)
        result[self.alignment.pairs[:, 0]] = values
        return result

    @cached_property
    def settled(self) -> Floats:
        """(L,): the trust in each query residue, lowered beside gaps and breaks, where the chain has to move."""
        (i, j), trust = self.alignment.pairs.T, self.trust.astype(float)
        trace, along = self.chain.trace[j], np.diff(self.chain.positions[j])
        for at in np.flatnonzero((np.diff(i) != along) | (np.diff(j) > 1)).tolist():
            first, last = at, at + 1
            while np.linalg.norm(trace[last] - trace[first]) > 2 + 2.2 * (i[last] - i[first]) and last - first < 20:
                first, last = max(first - 1, 0), last + 1
                if last == len(i):
                    break
            trust[first + 1 : last] = 0  # As many residues as it takes to span the gap at ease.
            trust[max(first - 1, 0) : last + 2] *= 0.6
            trust[first : last + 1] *= 0.6
        return self.on_query(trust, 0)


@dataclass(frozen=True, eq=False)
class Restraints:
    """A sequence, its templates with the main one first, and its predictions unless the protocol is template only."""

    sequence: str
    sources: tuple[Source, ...]
    prediction: QueryFeatures | None
    bundle: Bundle = _SHIPPED
    """Holds the Ramachandran tables, and the networks that give the confidence."""
    weights: TermWeights = _TERM_WEIGHTS
    second_pass: bool = False
    """Whether the prediction has read the templates."""

    @property
    def template_weight(self) -> float:
        """Of the templates' own distances."""
        return self.weights.templates if self.prediction and self.second_pass else self.weights.unread_templates

    def untemplated(self) -> Ints:
        """The residues that no template covers."""
        covered = [i for source in self.sources for i in source.alignment.pairs[:, 0]]
        return np.setdiff1d(np.arange(len(self.sequence)), covered)


def _source(template: BuildTemplate) -> Source:
    """The error is the distance at which each aligned residue would give the expected TM-score."""
    length, count = len(template.alignment.query), len(template.reliability)
    quality = float(np.clip(template.expected_tm * length / count, 0.1, 0.99))
    error = float(np.clip(tm_scale(length) * np.sqrt(1 / quality - 1), _SMALLEST_ERROR, _LARGEST_ERROR))
    trust = template.weight * template.reliability
    return Source(
        template.chain, template.alignment, trust, _SMALLEST_ERROR if template.held else error, template.closeness
    )


def from_templates(
    sequence: str, templates: Sequence[BuildTemplate], prediction: QueryFeatures | None, bundle: Bundle = _SHIPPED
) -> Restraints:
    """The restraints of a selection's templates, and of the prediction if one is given.

    That goes through the second pass, unless the model is held to one conformation.
    """
    sources = tuple(map(_source, templates))
    if prediction is None or any(template.held for template in templates):
        return Restraints(sequence, sources, prediction, bundle)
    from discover_core.networks.second_pass import refined

    return Restraints(sequence, sources, refined(prediction, templates, bundle), bundle, second_pass=True)


def held_to(
    chain: Chain, alignment: Alignment, prediction: QueryFeatures | None, bundle: Bundle = _SHIPPED
) -> Restraints:
    """Keep one chosen conformation. The prediction only places what the template does not cover."""
    return from_templates(alignment.query, [BuildTemplate.holding(chain, alignment)], prediction, bundle)
