"""Pairs of remote relatives, for training and testing aligners, and how an alignment compares with their reference."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest

import numpy as np

from discover_core.alphabet import encode
from discover_core.arrays import Array
from discover_core.formats.labels import FAMILY, FOLD, Label
from discover_core.records import Alignment, Chain

_TRIES, _PARTNERS = 40, 12
_IDENTITY, _TM, _LONGEST = 0.25, 0.5, 400


def candidate_pairs(labels: Mapping[str, Label], split: str | None, count: int) -> list[list[tuple[str, str]]]:
    """`count` lists without a pair in common, of domains of one fold and different families. The folds take turns."""
    random, folds = np.random.default_rng(0), defaultdict(list)
    for name in sorted(name for name, label in labels.items() if split in (None, label.split)):
        folds[labels[name].sccs[:FOLD]].append(name)
    by_fold = []
    for names in folds.values():
        drawn = {tuple(sorted((a, b))) for a in names for b in random.permutation(names)[:_PARTNERS].tolist()}
        pairs = sorted(pair for pair in drawn if labels[pair[0]].shared(labels[pair[1]]) < FAMILY)
        by_fold.append([random.permutation(pairs[at]).tolist() for at in random.permutation(len(pairs))])
    dealt = [(pair[0], pair[1]) for turn in zip_longest(*by_fold) for pair in turn if pair]
    return [dealt[at::count][:_TRIES] for at in range(min(count, len(dealt)))]


def first_usable(
    pairs: Iterable[tuple[str, str]], chain: Callable[[str], Chain]
) -> tuple[Chain, Chain, Alignment] | None:
    """The first pair with a TM-score over 0.5 that is under 25% identical, and TM-align's close pairs."""
    from discover_core.evaluation.tm_align import tm_align
    from discover_core.search.exclude import identities

    for query, template in (map(chain, pair) for pair in pairs):
        letters = encode(template.sequence)
        if max(len(query), len(template)) <= _LONGEST:
            (identity,) = identities(query.sequence, letters, np.zeros(1, int), np.array([len(letters)]))
            reference, tm, _ = tm_align(query, template)
            if tm > _TM and max(identity, reference.identity) < _IDENTITY:
                return query, template, reference
    return None


def shifts(pairs: Array, reference: Array) -> Array:
    """For each of the reference's pairs: how far off along the template it is aligned, or infinity if it is not.

    >>> shifts(np.array([[0, 0], [1, 4]]), np.array([[0, 0], [1, 1], [2, 2]])).tolist()
    [0.0, 3.0, inf]
    """
    partner = dict(pairs.tolist())
    return np.array([abs(partner.get(i, np.inf) - j) for i, j in reference.tolist()], dtype=float)
