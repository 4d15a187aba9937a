"""Models whose truth is known, for the confidence to learn from: of every kind that users build."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discover_core import stages
from discover_core.arrays import Floats
from discover_core.features.query import QueryFeatures
from discover_core.library.index import Library
from discover_core.modelling.builder import build_atoms
from discover_core.modelling.restraints import Restraints, from_templates, held_to
from discover_core.networks.bundle import Bundle
from discover_core.networks.predict import QueryPredictor
from discover_core.options import Options
from discover_core.records import Alignment, Chain, Query
from discover_core.records.inputs import Inputs
from discover_core.records.stages import BuildTemplate, Selection
from discover_core.run import Run

_LONGEST_CHAIN, _LONGEST_DISORDERED = 450, 200
_LEAST_DISORDER, _DISORDERED_SHARE, _SMALL_MODEL_SHARE = 0.3, 0.2, 0.3
_LEFT_OUT = {"nothing": 0.12, "itself": 0.33, "cluster": 0.55}
"""How often a chain's search leaves out each of these."""


class Case(NamedTuple):
    """A model, and its truth: the native structure, or else the teacher's disorder scores."""

    restraints: Restraints
    atoms: Floats
    truth: Chain | Floats


def with_gaps(native: Chain, first: QueryFeatures, bundle: Bundle, number: int) -> Restraints:
    """Held to the native without a few stretches, as to a close template that lacks some loops and ends."""
    random, kept = np.random.default_rng(number), np.ones(len(native), dtype=bool)
    for middle in [0, len(native), *random.integers(len(native), size=1 + len(native) // 80)]:
        reach = random.integers(len(native) // 16 + 3 if middle in (0, len(native)) else 7)
        kept[max(middle - reach, 0) : middle + reach] = False
    alignment = Alignment(native.sequence, native.sequence, np.argwhere(kept).repeat(2, axis=1))
    return held_to(native, alignment, None if number % 3 else first, bundle)


def misjudged(native: Chain, usual: Restraints, predict: QueryPredictor, number: int) -> Restraints:
    """Built on the native with a poor prediction, as is a protein that ESM-2 does not know but the library does."""
    random, letters, index = np.random.default_rng(number), np.array(list(native.sequence)), np.arange(len(native))
    changed = np.where(random.random(len(native)) < random.uniform(0, 0.5), random.permutation(letters), letters)
    alignment = Alignment(native.sequence, native.sequence, np.column_stack([index, index]))
    poor = replace(predict("".join(changed)), sequence=native.sequence)
    template = BuildTemplate(native, alignment, np.full(len(native), random.uniform(0.85, 1)), random.uniform(0.6, 1))
    return from_templates(native.sequence, [template], poor, usual.bundle)


class Cases:
    """Searches a library of the training and validation chains, with the latter and with disordered proteins.

    Args:
        rows: the chains' `id`, `split` and `cluster`.
        scores: the teacher's, by the sequence of a full-length protein.
        options: for the usual language model, and last for the smallest.
    """

    def __init__(
        self,
        library: Library,
        rows: Sequence[Mapping[str, str]],
        scores: Mapping[str, Floats],
        options: Sequence[Options],
    ) -> None:
        random, self.library = np.random.default_rng(0), library
        self.places = np.array([library.places[row["id"]] for row in rows])
        self.clusters = np.array([row["cluster"] for row in rows])
        lengths = library.lengths[self.places]
        valid = {
            row["cluster"]: at
            for at, row in enumerate(rows)
            if row["split"] == "valid" and lengths[at] <= _LONGEST_CHAIN
        }
        self.valid = sorted(
            valid.values(), key=lambda at: random.exponential() / lengths[at]
        )  # Long ones first, mostly.
        pieces = [(text[:_LONGEST_DISORDERED], one[:_LONGEST_DISORDERED]) for text, one in sorted(scores.items())]
        self.disordered = [
            pieces[at] for at in random.permutation(len(pieces)) if (pieces[at][1] > 0.5).mean() > _LEAST_DISORDER
        ]
        self.runs = [Run((), replace(one, library=library.folder)) for one in options]
        self.small = QueryPredictor(options[-1].bundle)

    def searched(self, number: int) -> tuple[Restraints, Chain | Floats, Selection, QueryFeatures]:
        """One query's usual restraints, its truth, its hits, and the first pass's prediction."""
        random, allowed = np.random.default_rng(number), self.places
        run = self.runs[-1 if number % 100 >= 100 * (1 - _SMALL_MODEL_SHARE) else 0]
        truth: Chain | Floats
        if self.disordered and random.random() < _DISORDERED_SHARE:
            sequence, truth = self.disordered[number % len(self.disordered)]
        else:
            at, left_out = (
                self.valid[number % len(self.valid)],
                random.choice(list(_LEFT_OUT), p=list(_LEFT_OUT.values())),
            )
            truth = self.library.chain(self.places[at])
            kept = {"itself": allowed != allowed[at], "cluster": self.clusters != self.clusters[at]}
            sequence, allowed = truth.sequence, allowed[kept.get(left_out, slice(None))]
        prediction, allowed = stages.predict(Query("", sequence), Inputs(), run.bundle, 0), np.sort(allowed)
        chosen = run.search(prediction, stages.scan([prediction], [allowed], self.library, run.method.scan)[0], allowed)
        first = prediction.windows[0].features
        return from_templates(sequence, chosen.windows[0], first, run.bundle), truth, chosen, first

    def __call__(self, number: int) -> list[Case]:
        """A query's usual model, one from templates alone or held to a good or bad hit, and one on its native."""
        usual, truth, chosen, first = self.searched(number)
        hit = chosen.hits[(0, len(chosen.hits) // 2, -1)[number % 3]]
        held = held_to(hit.template, hit.alignment, first, usual.bundle)
        other = [
            replace(usual, prediction=None),
            held,
            replace(usual, prediction=None),
            replace(held, prediction=None),
        ][number % 4]
        built = [usual, other] if usual.sources and len(hit.alignment.pairs) >= 10 else [usual]
        if isinstance(truth, Chain):
            built.append(
                with_gaps(truth, first, usual.bundle, number)
                if number % 2
                else misjudged(truth, usual, self.small, number)
            )
        return [Case(one, build_atoms(one), truth) for one in built]
