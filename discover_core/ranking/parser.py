"""Cutting a protein into domains by its contacts, whether predicted or known from templates.

Stretches with almost no contacts have no fold, and are set aside. The rest is cut in two where few contacts cross: at
one place, or at two, which makes a discontinuous domain. A fitted model accepts or rejects the cut, and each half is
cut again.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bools, Floats, Ints
from discover_core.features.query import QueryFeatures
from discover_core.geometry import runs

CONTACT_DISTANCE = 10.0
SMALLEST_DOMAIN = 30
_SHORTEST_SEGMENT, _SHORTEST_FOLDLESS, _STEP = 12, 15, 2
LEAST_SEPARATION, _REMOTE = 3, 8
"""The least separation of a contact that holds a domain together, and of one that shows a fold."""
_BALANCE, _SECOND_CUT = 1.1, 1.3
"""A cut's cost is its contacts over this power of the two sides' own, and this much more if it cuts twice."""
CUT_FEATURES = ("one", "crossing", "smaller_side", "larger_side", "fewer_residues", "more_residues", "discontinuous")


class Cut(NamedTuple):
    """The best way to cut some residues in two."""

    sides: tuple[Ints, Ints]
    features: Floats
    """CUT_FEATURES: logarithms of contacts across and within, and of residues."""


def predicted_contacts(features: QueryFeatures) -> Floats:
    """(L, L): how surely each two residues touch. Squaring the probabilities silences the many unlikely pairs."""
    index = np.arange(len(features))
    return features.within(CONTACT_DISTANCE) ** 2 * (np.abs(index - index[:, None]) >= LEAST_SEPARATION)


def running_mean(values: Floats) -> Floats:
    """(L,): each residue's value, averaged with those of four neighbours on either side."""
    return np.convolve(np.pad(values, 4, "edge"), np.ones(9) / 9, "valid")


def has_fold(contacts: Floats, least: float) -> Bools:
    """(L,): false in long stretches whose residues have, on average, fewer than `least` remote contacts."""
    index = np.arange(len(contacts))
    remote = np.minimum((contacts * (np.abs(index - index[:, None]) >= _REMOTE)).sum(axis=1), 2 * least)
    folded = running_mean(remote) >= least
    for first, last in runs(~folded):
        folded[first:last] = last - first < _SHORTEST_FOLDLESS
    return folded


def best_cut(contacts: Floats, residues: Ints) -> Cut | None:
    """Of these residues, into a stretch of them and the rest. None if they are too few for two domains."""
    if (count := len(residues)) < 2 * SMALLEST_DOMAIN + _STEP:
        return None
    sums = np.pad(contacts[np.ix_(residues, residues)].cumsum(axis=0, dtype=float).cumsum(axis=1), ((1, 0), (1, 0)))
    places = np.r_[0, _SHORTEST_SEGMENT : count - _SHORTEST_SEGMENT + 1 : _STEP, count]
    a, b = places[:, None], places[None, :]
    inner = np.maximum(sums[b, count] - sums[a, count], 0) + 1
    outer, twice = np.maximum(sums[count, count] - inner, 0) + 1, (a > 0) & (b < count)
    crossing = np.maximum(inner - 1 - (sums[b, b] - 2 * sums[a, b] + sums[a, a]), 0) + 1
    costs = crossing / (inner * outer) ** _BALANCE * np.where(twice, _SECOND_CUT, 1)
    costs[np.minimum(b - a, count - (b - a)) < SMALLEST_DOMAIN] = np.inf
    at = np.unravel_index(costs.argmin(), costs.shape)
    first, last = places[at[0]], places[at[1]]
    sizes = [crossing[at], *sorted((inner[at], outer[at])), *sorted((last - first, count - last + first))]
    sides = residues[first:last], np.r_[residues[:first], residues[last:]]
    return Cut(sides, np.r_[1, np.log(sizes), twice[at]])


def cut_up(contacts: Floats, residues: Ints, accept: Callable[[Cut], bool]) -> list[Ints]:
    """The parts of these residues that are left when every accepted cut is made, by their first residue."""
    if (cut := best_cut(contacts, residues)) is None or not accept(cut):
        return [residues]
    return sorted((part for side in cut.sides for part in cut_up(contacts, side, accept)), key=lambda part: part[0])


def parse_domains(contacts: Floats, weights: Mapping[str, Floats]) -> list[Ints]:
    """Each domain's residues. `weights` has the `cut` coefficients, and the fewest contacts of a `fold`."""
    folded = np.flatnonzero(has_fold(contacts, float(weights["fold"][0])))
    if len(folded) < np.clip(len(contacts), _SHORTEST_FOLDLESS, SMALLEST_DOMAIN):
        return []
    domains = cut_up(contacts, folded, lambda cut: bool(cut.features @ weights["cut"] > 0))
    segments = (np.split(residues, np.flatnonzero(np.diff(residues) > 1) + 1) for residues in domains)
    return [np.concatenate([one for one in own if len(one) >= _SHORTEST_SEGMENT] or own) for own in segments]
