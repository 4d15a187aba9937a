"""Fitting the hit classifier on lists of hits.

The first network is cross-fitted: each member of its ensemble leaves out the queries of some folds. What follows it is
fitted on the outputs of the member that never saw the query's fold, which are as good as a new protein's.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch.nn import functional

from discover_core.arrays import Bools, Floats, Ints
from discover_core.ranking.classifier import (
    ACCURACY,
    FOLD,
    Classifier,
    Likeness,
    likeliest,
    list_features,
    pair_inputs,
    strength,
)
from discover_core.ranking.names import OF_ALIGNED_PART
from discover_core.training.hits.lists import LEFT_OUT, HitLists

log = logging.getLogger(__name__)

PARTS = 6
_BATCH, _SEEN_INPUT = 512, 3.0
WITHOUT_RELATIVE = 0.12
"""How much a list counts that has no hit of the query's fold. Half of ours have none, and far fewer of users'."""
_COUNTED = (2, 4)
"""The lists that count towards E-values: without the query's family, and without its fold."""
_LISTS_FILL = 0.3
"""Once this share of the lists' false hits is counted, many more lie past their ends, and the random ones count."""
_TAIL = 400
"""The tail of the E-values is fitted to so many of the strongest hits of other folds."""


class Shape(NamedTuple):
    """Of one network and its training. These were chosen by the cross-fitted figures of `validation`."""

    hidden: int
    penalty: float
    steps: int


SHAPES = {
    "relation": Shape(24, 5e-4, 2500),
    "accuracy": Shape(32, 3e-5, 3000),
    "list": Shape(16, 1e-4, 1500),
    "pair": Shape(12, 1e-5, 1500),
}


class Origins(NamedTuple):
    """Where each search, or each row of a table, comes from."""

    weights: Floats
    parts: Ints
    """Which member of an ensemble leaves it out. Queries of one fold share that."""
    seen: Bools
    """Whether the other networks were trained on its query."""

    def of_rows(self, shares: Sequence[Floats]) -> "Origins":
        """From those of the searches, and for each search its rows' shares of its weight."""
        own = np.repeat(np.arange(len(shares)), list(map(len, shares)))
        return Origins(self.weights[own] * np.concatenate(shares), self.parts[own], self.seen[own])


def _fit_network(
    name: str, features: Floats, truth: Floats, origins: Origins, offset: Floats | None = None
) -> tuple[dict[str, Floats], Floats]:
    """An ensemble's weights, and each row's output from the member that left out the row's part.

    It minimises the cross-entropy of `truth`, where that is not NaN, against the outputs plus `offset`. A seen query's
    hits look better than a new one's would. One more input marks those, and is dropped afterwards, as if 0.
    """
    shape, generator, (weights, parts, seen) = SHAPES[name], torch.Generator().manual_seed(0), origins
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - centre) / spread, _SEEN_INPUT * seen])
    offset = np.zeros(truth.shape) if offset is None else offset
    x, y, base = (torch.tensor(values, dtype=torch.float32) for values in (inputs, truth, offset))
    size, outputs = x.shape[1], y.shape[1]
    sizes = [(size, shape.hidden), (1, shape.hidden), (shape.hidden, outputs), (size, outputs), (1, outputs)]
    parameters = [(0.05 * torch.randn(PARTS, *one, generator=generator)).requires_grad_() for one in sizes]
    hidden, hidden_bias, output, direct, output_bias = parameters
    random, optimiser = np.random.default_rng(0), torch.optim.Adam(parameters, fused=True)
    chances = [weights * ((parts != part) | (parts == part).all()) for part in range(PARTS)]
    drawn = np.stack([random.choice(len(x), (shape.steps, _BATCH), p=own / own.sum()) for own in chances], 1)
    for step, rows in enumerate(torch.from_numpy(drawn)):
        odds = (x[rows] @ hidden + hidden_bias).tanh() @ output + x[rows] @ direct + output_bias + base[rows]
        loss = functional.binary_cross_entropy_with_logits(odds, y[rows].nan_to_num(), y[rows].isfinite().float())
        squares = hidden.square().sum() + output.square().sum() + 0.1 * direct.square().sum()
        optimiser.zero_grad()
        (loss + shape.penalty * squares / PARTS).backward()
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / shape.steps)
        optimiser.step()
    held_out = np.zeros(truth.shape)
    with torch.no_grad():
        for part in range(PARTS):
            own = x[parts == part]
            inner = (own @ hidden[part] + hidden_bias[part]).tanh()
            held_out[parts == part] = (inner @ output[part] + own @ direct[part] + output_bias[part]).numpy()
        joined = {"hidden": torch.cat(list(hidden), 1)[:-1], "hidden_bias": hidden_bias.flatten()}
        joined |= {"output": torch.cat([*output, direct.sum(0)[:-1]]) / PARTS, "output_bias": output_bias.mean(0)[0]}
    judged, known = held_out + offset, np.isfinite(truth) * (weights * ~seen)[:, None]
    losses = (known * (np.logaddexp(0, judged) - np.nan_to_num(truth) * judged)).sum(axis=0) / known.sum(axis=0).clip(
        1e-9
    )
    log.info("%s: %d rows, cross-fitted loss %s", name, len(x), losses.round(5))
    arrays = {key: value.detach().numpy() for key, value in joined.items()} | {"centre": centre, "spread": spread}
    return {f"{name}.{key}": value.astype(np.float32) for key, value in arrays.items()}, judged


def _list_weights(search: HitLists) -> Floats:
    """(lists,)."""
    has_relative = (search.members & (search.truth[:, FOLD, None] != 0)).any(axis=0)
    return np.where(has_relative, 1, WITHOUT_RELATIVE)


def _attention(search: HitLists, members: Bools) -> Floats:
    """How much each of a list's hits counts towards accuracy: those that could be chosen count most."""
    worth = np.nan_to_num(search.truth[members, ACCURACY]) * search.coverage[members]
    return 0.15 + (worth / max(worth.max(initial=0), 0.3)) ** 4


def _false_rate(searches: Sequence[HitLists], odds: Sequence[Sequence[Floats]]) -> dict[str, Floats]:
    """The log share of templates of other folds that reach each strength, and the slope with which its tail falls.

    The top of the curve is counted among stage 1's best in the large lists, and the bulk among templates that were
    drawn at random for a small one. `odds` are those of each list of each search.
    """
    counted = [(one, own) for one, own in zip(searches, odds, strict=True) if one.strangers]

    def false(at: int, at_random: bool = False) -> Floats:
        kept = [
            ((one.truth[:, FOLD] == 0) & (one.at_random | (not at_random)))[one.members[:, at]] for one, _ in counted
        ]
        return np.concatenate([strength(own[at][rows]) for (_, own), rows in zip(counted, kept, strict=True)])

    top, drawn = np.sort(np.concatenate(list(map(false, _COUNTED)))), false(len(LEFT_OUT), at_random=True)
    tail = top[-min(_TAIL, len(top) // 2) :]
    strengths = np.linspace(drawn.min(), tail[0], 60)
    above, sampled = (np.count_nonzero(values >= strengths[:, None], axis=1) for values in (top, drawn))
    listed, bulk = above / (len(_COUNTED) * sum(one.strangers for one, _ in counted)), sampled / len(drawn)
    rates = np.maximum(listed, np.where(listed >= _LISTS_FILL * listed[0], bulk, 0))
    return {
        "false_rate": np.stack([strengths, np.log(rates)]),
        "false_rate_slope": np.array([1 / (tail - tail[0]).mean()]),
    }


def _attended(search: HitLists) -> Floats:
    """(hits,): the most `_attention` that each gets in any list."""
    return np.max([np.bincount(np.flatnonzero(m), _attention(search, m), len(m)) for m in search.members.T], axis=0)


def _list_rows(search: HitLists, alone: Floats) -> tuple[Floats, ...]:
    """The features, the truth and the weight of each hit of each list. Likely hits count more."""
    rows = []
    for members, share in zip(search.members.T, _list_weights(search), strict=True):
        odds, others = alone[members], likeliest(alone[members])
        among = np.ix_(members, np.flatnonzero(members)[others])
        own = list_features(odds, others, Likeness(search.cosine[among], search.overlap[among]))
        rows.append((own, search.truth[members], share * (0.1 + expit(odds[:, FOLD]) ** 0.25)))
    return tuple(map(np.concatenate, zip(*rows, strict=True)))


def _pair_rows(search: HitLists, alone: Floats, classifier: Classifier) -> Floats:
    others = likeliest(alone)
    judged = classifier.in_list(alone, others, Likeness(search.cosine[:, others], search.overlap[:, others]))
    return pair_inputs(search.pair_features, judged[search.pair_truth[:, 0].astype(int)])


def _split(rows: Floats, sizes: Sequence[int] | Ints) -> list[Floats]:
    return np.split(rows, np.cumsum(sizes)[:-1])


def fit_classifier(searches: Sequence[HitLists], origins: Origins) -> tuple[dict[str, Floats], list[list[Floats]]]:
    """The classifier's weights, and for each search and each of its lists the cross-fitted (hits, 3) log-odds."""
    features, truth = (np.concatenate([getattr(one, name) for one in searches]) for name in ("features", "truth"))
    shares = [one.members @ _list_weights(one) for one in searches]
    of_part, attended = features[:, : len(OF_ALIGNED_PART)], list(map(np.multiply, shares, map(_attended, searches)))
    weights, relation = _fit_network("relation", of_part, truth[:, :ACCURACY], origins.of_rows(shares))
    fitted, accuracy = _fit_network("accuracy", features, truth[:, ACCURACY:], origins.of_rows(attended))
    weights, alone = weights | fitted, _split(np.hstack([relation, accuracy]), list(map(len, shares)))

    listed, truths, counts = zip(*map(_list_rows, searches, alone), strict=True)
    features, truth = np.concatenate(listed), np.concatenate(truths)
    fitted, odds = _fit_network("list", features, truth, origins.of_rows(counts), features[:, : truth.shape[1]])
    by_search = zip(searches, _split(odds, list(map(len, counts))), strict=True)
    by_list = [_split(own, search.members.sum(axis=0)) for search, own in by_search]
    weights |= fitted | _false_rate(searches, by_list)

    pairs = [_pair_rows(search, own, Classifier(weights)) for search, own in zip(searches, alone, strict=True)]
    truth, of_pairs = np.concatenate([one.pair_truth[:, 1:] for one in searches]), [np.ones(len(x)) for x in pairs]
    return weights | _fit_network("pair", np.concatenate(pairs), truth, origins.of_rows(of_pairs))[0], by_list
