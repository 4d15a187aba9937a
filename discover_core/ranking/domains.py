"""Searching a query by domain: which stretches get a search of their own, and where its domains finally lie."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from scipy.spatial.distance import cdist

from discover_core.arrays import Bools, Floats, Ints
from discover_core.geometry import beta_carbons, runs
from discover_core.ranking.cover import Pool, cover, pooled
from discover_core.ranking.parser import (
    CONTACT_DISTANCE,
    LEAST_SEPARATION,
    SMALLEST_DOMAIN,
    parse_domains,
    predicted_contacts,
    running_mean,
)
from discover_core.records.stages import Search, Window

SHORTLIST = 60
"""How many templates reach stage 2 for each stretch."""
_SETTLED = 0.8
"""A domain needs no search once confident hits give its residues this mean accuracy."""
_LINKER = 10
_PLACED = 0.4
"""From this accuracy on, a confident hit overrules a residue's disorder."""
_TEMPLATES_SAY = 0.15
"""The share of a hit's own contacts in the last cut. More joins domains, which touch more than is predicted."""
_UNEXPLAINED, _MARGIN = 0.15, 3
"""Residues of less accuracy are left over. A stretch takes in so many more at each end."""


def needs_own_search(residues: Ints, length: int) -> bool:
    """Whether a stretch differs enough from the whole window of this length."""
    return len(residues) < 0.85 * length


def _leaders(pool: Pool) -> Pool:
    picks = list(cover(pool.accuracy, pool.confident))
    return Pool([pool.hits[at] for at in picks], pool.accuracy[picks])


def _without_linkers(residues: Ints, leaders: Pool) -> Ints:
    """A domain's residues, but for the few at either end that lie past its main confident hit."""
    own = np.flatnonzero(max(leaders.accuracy[:, residues], key=np.sum))
    first, last = (own[0], own[-1] + 1) if len(own) else (0, len(residues))
    return residues[first if first <= _LINKER else 0 : last if len(residues) - last <= _LINKER else None]


def _holds(search: Search, name: str, residues: Ints) -> bool:
    """Whether the search aligned that template to most of these residues."""
    aligned = (search.residues[hit.alignment.pairs[:, 0]] for hit in search.hits if hit.template.name == name)
    return any(2 * np.isin(own, residues).sum() > len(residues) for own in aligned)


def _without(contacts: Floats, residues: Bools) -> Floats:
    return contacts * np.outer(~residues, ~residues)


def _with_hits(contacts: Floats, leaders: Pool) -> Floats:
    """The contacts, moved towards the confident hits' as far as those are accurate. Residues that share no hit part."""
    known, say, accuracy = np.zeros_like(contacts), np.ones_like(contacts), leaders.accuracy.max(axis=0)
    for hit in reversed(leaders.hits):
        i, j = hit.alignment.pairs.T
        beta, own = beta_carbons(hit.template.backbone)[j], np.ix_(i, i)
        known[own] = (cdist(beta, beta) < CONTACT_DISTANCE) & (np.abs(i - i[:, None]) >= LEAST_SEPARATION)
        say[own] = _TEMPLATES_SAY
    return contacts + say * np.outer(accuracy, accuracy) * (known - contacts)


def search_by_domain(
    window: Window,
    whole: Search,
    matches: Iterable[tuple[str, Ints]],
    search: Callable[[Ints], Search],
    disordered: Bools,
    weights: Mapping[str, Floats],
) -> tuple[tuple[Search, ...], tuple[Ints, ...]]:
    """All of a window's searches, with that of the `whole` first, and the residues of each of its domains.

    `search(residues)` threads a stretch. It is called for each domain that the predicted contacts show; for the
    `matches` of the sequence alone that no search has aligned, such as the copies of a repeat; and for whatever the
    confident hits then leave of the domains. The parser's `weights` cut the domains before and after.
    A `disordered` residue is in no domain, unless a confident hit places it.
    """
    sequence, contacts = window.features.sequence, predicted_contacts(window.features)
    searches, domains, length = [whole], parse_domains(_without(contacts, disordered), weights), len(sequence)

    def leaders() -> Pool:
        return _leaders(pooled(((0, one) for one in searches), sequence))

    def searched(residues: Ints) -> bool:
        """Search these residues, unless that has as good as been done."""
        shared = (
            len(np.intersect1d(residues, one.residues)) / len(np.union1d(residues, one.residues)) for one in searches
        )
        if not needs_own_search(residues, length) or max(shared) > 0.8:
            return False
        searches.append(search(residues))
        accuracy[:] = leaders().accuracy.max(axis=0, initial=0)
        return True

    def around(first: int, last: int) -> Ints:
        return np.arange(max(first - _MARGIN, 0), min(last + _MARGIN, length))

    accuracy = leaders().accuracy.max(axis=0, initial=0)
    for name, residues in matches:
        if not any(_holds(one, name, residues) for one in searches):
            searched(residues)
    for residues in domains:
        if accuracy[residues].mean() <= _SETTLED:
            searched(residues)
    folded = np.isin(np.arange(length), np.concatenate([np.zeros(0, int), *domains]))
    while True:
        unexplained = running_mean(accuracy) < _UNEXPLAINED
        left = [run for run in runs(unexplained) if folded[slice(*run)].sum() >= SMALLEST_DOMAIN]
        if not any(searched(around(*run)) for run in left):
            break
    if (best := leaders()).accuracy.any():
        refined = _without(_with_hits(contacts, best), disordered & (accuracy < _PLACED))
        placed = np.flatnonzero(accuracy)
        domains = parse_domains(refined, weights) or [np.arange(placed[0], placed[-1] + 1)]
        domains = [_without_linkers(residues, best) for residues in domains]
    return tuple(searches), tuple(domains)
