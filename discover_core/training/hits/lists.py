"""The real search's lists of hits for a training query, with the truth about each hit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discover_core.arrays import Bools, Floats, Ints
from discover_core.evaluation.tm_align import tm_align
from discover_core.kernels.superpose import search, tm_scale
from discover_core.methods.discover import LogOddsAlign
from discover_core.methods.discover.log_odds import ReferenceAligner
from discover_core.methods.discover.rounds import in_rounds
from discover_core.methods.discover.vectors import learned_scorer
from discover_core.ranking.classifier import likeness
from discover_core.ranking.domains import SHORTLIST, needs_own_search
from discover_core.ranking.names import OF_HIT
from discover_core.records import Chain
from discover_core.records.stages import Shortlist, Similar, Window
from discover_core.search.scores import with_similar
from discover_core.search.sequence import similar_templates
from discover_core.training.hits.queries import FAMILY, FOLD, FOLDLESS, SEEN, SELF, SUPERFAMILY, TrainingQuery

NOTHING = SELF + 1
LEFT_OUT = (NOTHING, SELF, FAMILY, SUPERFAMILY, FOLD)
"""A search makes a list without the query's relatives from each of these classes on, and two of small libraries."""
_DEPTH, _SIMILAR, _AT_RANDOM = 120, 10, 10
"""A cut domain's lists go this deep into stage 1, and the others' as deep as a domain's own search."""
_SMALL_LIBRARIES = (0.005, 0.1)
_AFTER_ONE, _ALIGN = OF_HIT.index("total_log_partition_after_one"), LogOddsAlign()
_TAG_LENGTH = 22
_WITH_PAIRS = 3
"""For so many hits of each search, the truth about each aligned pair is kept."""
_SAME_RESIDUES = 40
"""A hit is a relative if this many of its pairs, or half of them, lie in domains of one class."""


@dataclass(frozen=True, eq=False)
class HitLists:
    """The hits of one search, which several lists share. Each array but the last two has a row for each hit."""

    features: Floats
    truth: Floats
    """(hits, 3): the same fold, the same superfamily, and the mean accuracy of its pairs. NaN where unknown."""
    coverage: Floats
    """The aligned share of the stretch."""
    cosine: Floats
    overlap: Floats
    """With `cosine`, each (hits, hits): as in `classifier.Likeness`."""
    places: Ints
    """(hits, lists): its place in each list's order, or -1."""
    at_random: Bools
    strangers: int
    """How many templates of other folds were searched, if this search is to count towards E-values."""
    finalists: int
    """As the real search of this stretch has."""
    pair_features: Floats
    pair_truth: Floats
    """(pairs, 3): the hit, whether TM-align makes the pair too, and its accuracy."""

    @cached_property
    def members(self) -> Bools:
        """(hits, lists): which lists hold each hit. The large ones come again at the end, as `in_rounds` cuts them."""
        scores, cut = np.sinh(self.features[:, _AFTER_ONE]), np.zeros((len(self.places), len(LEFT_OUT)), bool)
        for places, kept in zip(self.places.T, cut.T, strict=False):
            order = np.argsort(places)[np.count_nonzero(places < 0) :].tolist()
            found = in_rounds(
                order, self.finalists, lambda least, at: (scores[at], at if scores[at] >= least else None)
            )
            kept[list(found)] = True
        return np.hstack([self.places >= 0, cut])


def _relation(query: TrainingQuery, residues: Ints, template: Ints) -> tuple[float, float]:
    """The truth of the same fold and superfamily, for aligned residues and the template residues' classes."""
    own = query.classes[residues]
    same = ((own == template) & (own >= 0)).sum(axis=0) >= max(min(len(own) / 2, _SAME_RESIDUES), 1)
    if same[SUPERFAMILY:].any():
        return 1, 1
    if 2 * ((own[:, FOLD] == FOLDLESS) | ((own[:, FOLD] >= 0) & (template[:, FOLD] >= 0))).sum() < len(own):
        return np.nan, np.nan
    return (float(same[FOLD]) if query.collection.by_scope or not same[FOLD] else np.nan), 0


def _closest_class(query: TrainingQuery) -> Ints:
    """(templates,): the closest class that each shares with the query, or -1."""
    collection = query.collection
    closest = np.full(len(collection.library), -1)
    for level in (FOLD, SUPERFAMILY, FAMILY, SELF):
        own = np.unique(query.classes[:, level])
        shares = np.isin(collection.classes[:, level], own[own >= 0], kind="table")
        closest[np.logical_or.reduceat(shares, collection.library.starts)] = level
    return closest


def _lists(query: TrainingQuery, window: Window, closest: Ints, depth: int, random: np.random.Generator) -> list[Ints]:
    """The templates of each list, and last some that are drawn at random."""
    library, usable = query.collection.library, query.collection.usable
    ranked = usable[np.argsort(-learned_scorer(window.features).scan(library, usable), kind="stable")]
    similar = similar_templates(window.features.sequence, library, usable, len(usable))[0]

    def without(level: int) -> Ints:
        best, close = ranked[closest[ranked] < level][:depth], similar[closest[similar] < level][:_SIMILAR]
        return with_similar(
            Shortlist(best, 0.0 * best, np.zeros(3)), Similar(close, 0.0 * close, 0.0 * close)
        ).templates

    lists = list(map(without, LEFT_OUT))
    drawn = random.choice(usable, _AT_RANDOM)
    for share in _SMALL_LIBRARIES:  # Users' own small libraries often hold a relative.
        source = lists[random.integers(len(LEFT_OUT))]
        relative = random.permutation(source[closest[source] >= FOLD])[: random.integers(2)]
        lists.append(np.unique(np.r_[source[random.random(len(source)) < share], relative, drawn]))
    return [*lists, drawn]


def _search(
    query: TrainingQuery, window: Window, residues: Ints, closest: Ints, random: np.random.Generator
) -> HitLists:
    collection, stretch = query.collection, window.take(residues)
    is_domain = query.kind in ("domain", SEEN) and len(residues) == len(query.sequence)
    *lists, drawn = _lists(query, stretch, closest, _DEPTH if is_domain else SHORTLIST, random)
    templates, aligner, library = np.unique(np.concatenate(lists)), ReferenceAligner(stretch), collection.library
    chains, features = zip(*((library.chain(at), library.features_of(at)) for at in templates.tolist()), strict=True)
    evidence = [match.evidence for match in map(aligner.align, chains, features) if match.evidence]
    native, scale = query.trace[residues].astype(float), tm_scale(len(query.sequence))
    truth, accuracies = [], []
    for template, chain, (i, j) in zip(templates, chains, (one.reference_pairs.T for one in evidence), strict=True):
        accuracies.append(1 / (1 + search(chain.trace[j].astype(float), native[i], scale, False)[2] / scale**2))
        relation = _relation(query, residues[i], collection.classes[library.span(template)][j])
        truth.append((*relation, accuracies[-1].mean() if len(i) else np.nan))

    pair_features, pair_truth = [], []
    best = np.argsort([-own.sum() for own in accuracies])[:30]
    for hit in [*random.permutation(best)[: _WITH_PAIRS - 1].tolist(), int(random.integers(len(templates)))]:
        pairs, agreed = evidence[hit].reference_pairs, np.full(len(accuracies[hit]), np.nan)
        if query.kind in ("domain", "chain", "fragment"):
            partners = dict(tm_align(_as_chain(stretch.features.sequence, native), chains[hit])[0].pairs.tolist())
            agreed = np.array([partners.get(i) == j for i, j in pairs.tolist()])
        pair_features.append(evidence[hit].pair_features)
        pair_truth.append(np.column_stack([np.full(len(pairs), hit), agreed, accuracies[hit]]))
    aligned, places = [one.reference_pairs for one in evidence], np.full((len(templates), len(lists)), -1)
    for column, one in zip(places.T, lists, strict=True):
        column[templates.searchsorted(one)] = np.arange(len(one))
    return HitLists(
        np.array([one.features for one in evidence]),
        np.array(truth),
        np.array(list(map(len, aligned))) / len(residues),
        *likeness([one.vectors for one in features], aligned, len(residues), np.arange(len(aligned))),
        places,
        np.isin(templates, drawn),
        int((closest[collection.usable] < FOLD).sum()) if is_domain else 0,
        (_ALIGN if stretch is window else _ALIGN.for_one_domain()).finalists,
        np.concatenate(pair_features),
        np.concatenate(pair_truth),
    )


def _as_chain(sequence: str, trace: Floats) -> Chain:
    numbers, chi = np.arange(len(trace), dtype=np.int32), np.full((len(trace), 4), np.nan)
    return Chain("native", "A", sequence, np.repeat(trace[:, None], 4, axis=1), numbers, " " * len(trace), chi)


def hit_lists(query: TrainingQuery, window: Window, domains: Sequence[Ints], seed: int) -> Iterator[HitLists]:
    """Of the whole query, and of up to two of its predicted `domains`. A tag, or one copy of a repeat, goes first."""
    random, closest = np.random.default_rng(seed), _closest_class(query)
    stretches = [
        domains[at] for at in random.permutation(len(domains)) if needs_own_search(domains[at], len(query.sequence))
    ]
    if query.kind == "tagged":
        stretches.insert(0, np.arange(min(len(query.sequence), _TAG_LENGTH)))
    if query.kind == "repeat":
        stretches.insert(0, np.flatnonzero(query.domains == random.choice(query.domains[query.domains >= 0])))
    for residues in [np.arange(len(query.sequence)), *stretches[: {"domain": 1, SEEN: 0}.get(query.kind, 2)]]:
        yield _search(query, window, residues, closest, random)
