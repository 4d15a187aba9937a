"""Pairs of remote relatives, for training and testing aligners, and how an alignment compares with their reference."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest

import numpy as np

from discover_core.alphabet import encode
from discover_core.arrays import Floats, Ints
from discover_core.formats.labels import FAMILY, FOLD, Label
from discover_core.records import Alignment, Chain

_TRIES, _PARTNERS = 40, 12
"""The most candidates in one list, and how many partners are drawn for each domain."""
_MAX_IDENTITY, _MIN_TM, _MAX_LENGTH = 0.25, 0.5, 400


def candidate_pairs(labels: Mapping[str, Label], split: str | None, count: int) -> list[list[tuple[str, str]]]:
    """Candidates for `count` pairs of domains that share a fold but not a family. The draw is seeded.

    labels: by domain name. split: the one to draw from, or None for all.

    Returns up to `count` lists of (query, template) names, with no pair in two lists; `first_usable` picks one pair
    from each. Pairs are taken from each fold in turn, so that large folds do not crowd out the others.
    """
    random, folds = np.random.default_rng(0), defaultdict(list)
    for name in sorted(name for name, label in labels.items() if split in (None, label.split)):
        folds[labels[name].sccs[:FOLD]].append(name)
    by_fold = []
    for names in folds.values():
        drawn = {tuple(sorted((a, b))) for a in names for b in random.permutation(names)[:_PARTNERS].tolist()}
        pairs = sorted(pair for pair in drawn if labels[pair[0]].shared(labels[pair[1]]) < FAMILY)
        by_fold.append([random.permutation(pairs[at]).tolist() for at in random.permutation(len(pairs))])
    interleaved = [(pair[0], pair[1]) for turn in zip_longest(*by_fold) for pair in turn if pair]
    return [interleaved[at::count][:_TRIES] for at in range(min(count, len(interleaved)))]


def first_usable(
    pairs: Iterable[tuple[str, str]], chain: Callable[[str], Chain]
) -> tuple[Chain, Chain, Alignment] | None:
    """The first pair that is alike in structure and remote in sequence, or None. `chain` loads a domain by name.

    It needs a TM-score over 0.5 by the query's length, under 25% identity by both sequence and structure alignment,
    and at most 400 residues in each chain. Returns the query, the template, and TM-align's pairs within 5 Å.
    """
    from discover_core.evaluation.tm_align import tm_align
    from discover_core.search.exclude import identities

    for query, template in (map(chain, pair) for pair in pairs):
        letters = encode(template.sequence)
        if max(len(query), len(template)) <= _MAX_LENGTH:
            (identity,) = identities(query.sequence, letters, np.zeros(1, int), np.array([len(letters)]))
            reference, tm, _ = tm_align(query, template)
            if tm > _MIN_TM and max(identity, reference.identity) < _MAX_IDENTITY:
                return query, template, reference
    return None


def shifts(pairs: Ints, reference: Ints) -> Floats:
    """For each reference pair (i, j): how many residues from j `pairs` puts i, or infinity if it leaves i out.

    >>> shifts(np.array([[0, 0], [1, 4]]), np.array([[0, 0], [1, 1], [2, 2]])).tolist()
    [0.0, 3.0, inf]
    """
    partner = dict(pairs.tolist())
    return np.array([abs(partner.get(i, np.inf) - j) for i, j in reference.tolist()], dtype=float)
