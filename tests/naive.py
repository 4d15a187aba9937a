"""The slow, obvious versions that the kernels must equal.

The Eq 6 functions use only what numba can compile, because the speed benchmark compiles them as its baseline.
"""

import itertools
import math

import numpy as np

NEVER = -1e30


def align(scores, skip_query, skip_template, extend, local):
    """Gotoh's three matrices. The costs are (query, template): opening a gap after that cell."""
    rows, columns = scores.shape
    best = np.zeros((rows + 1, columns + 1))
    down, across = np.full(best.shape, NEVER), np.full(best.shape, NEVER)
    top, end_i, end_j = 0.0, 0, 0
    for i in range(1, rows + 1):
        for j in range(1, columns + 1):
            if i > 1:
                down[i, j] = max(best[i - 1, j] - skip_query[i - 2, j - 1], down[i - 1, j] - extend)
            if j > 1:
                across[i, j] = max(best[i, j - 1] - skip_template[i - 1, j - 2], across[i, j - 1] - extend)
            best[i, j] = max(best[i - 1, j - 1] + scores[i - 1, j - 1], down[i, j], across[i, j], 0 if local else NEVER)
            if best[i, j] > top and (local or i == rows or j == columns):
                top, end_i, end_j = best[i, j], i, j
    partner = np.full(rows, -1)
    i, j = end_i, end_j
    while i > 0 and j > 0 and not (local and best[i, j] == 0):
        if best[i, j] == best[i - 1, j - 1] + scores[i - 1, j - 1]:
            partner[i - 1] = j - 1
            i, j = i - 1, j - 1
        elif best[i, j] == down[i, j]:
            while down[i, j] != best[i - 1, j] - skip_query[i - 2, j - 1]:
                i -= 1
            i -= 1
        else:
            while across[i, j] != best[i, j - 1] - skip_template[i - 1, j - 2]:
                j -= 1
            j -= 1
    return top, partner


def every_alignment(rows, columns):
    """Every increasing list of pairs, the empty one too."""
    for size in range(min(rows, columns) + 1):
        for left in itertools.combinations(range(rows), size):
            for right in itertools.combinations(range(columns), size):
                yield list(zip(left, right, strict=True))


def with_neighbours(scores):
    """Eq 3 and 4."""
    padded = np.pad(scores, 1)
    return scores + (padded[:-2, :-2] + padded[2:, 2:]) / 2


def equation_2(query, template):
    """Each side is a list of residues, as dictionaries. Angles are in turns."""
    scores = np.zeros((len(query), len(template)))
    for (i, q), (j, t) in itertools.product(enumerate(query), enumerate(template)):
        a, b = q["letter"], t["letter"]
        match = 1 if (a in "MFILVWY" and b in "MFILVWY") or (a == b and a in "GP") else 0.7 * (a == b)
        turns = [min(abs(q[k] - t[k]) % 1, 1 - abs(q[k] - t[k]) % 1) for k in ("phi", "psi")]
        scores[i, j] = (
            sum(q["frequencies"] * t["log_odds"])
            + 0.66 * (1 if q["state"] == t["state"] else -1)
            + 0.39 * sum(t["structure_profile"] * q["log_odds"])
            + 1.6 * (1 - 2 * abs(q["accessibility"] - t["accessibility"]))
            + 0.19 * (1 - 2 * turns[0])
            + 0.19 * (1 - 2 * turns[1])
            + 0.31 * match
            + 0.99
        )
    return scores


def equation_6(predicted, observed, i, k, j, m, s, gaussian):
    """Query pair (i, k) against template pair (j, m).

    predicted: (L, L, 69), the chance of being under 6, 7, ... 14 Å, then of each omega, theta and phi bin.
    observed: (L, L, 4), the distance and the three angles in degrees.
    """
    weight = 0.75 if s == 5 else math.log10(1 + s)
    total = 0.0
    for at, threshold in enumerate(range(6, 15)):
        under = 1.0 if observed[j, m, 0] < threshold else 0.0
        total += 1 / (1 + math.exp(abs(threshold - 10))) * predicted[i, k, at] * under * weight * gaussian
    for angle, first, bins, lowest in ((1, 9, 24, -180), (2, 33, 24, -180), (3, 57, 12, 0)):
        for at in range(bins):
            inside = 1.0 if lowest + 15 * at <= observed[j, m, angle] < lowest + 15 * (at + 1) else 0.0
            total += predicted[i, k, first + at] * inside * weight
    return total


def partners_of(mask):
    """Each row's true columns."""
    return [np.nonzero(row)[0] for row in mask]


def compare_rows(predicted, observed, positions, own, other, x, y):
    """The first dynamic programming: `own` and `other` list each residue's contacts."""
    similarity = np.zeros((len(predicted), len(observed)))
    for i in range(len(predicted)):
        for j in range(len(observed)):
            for side in (-1, 1):
                ks, ms = own[i][(own[i] - i) * side > 0], other[j][(other[j] - j) * side > 0]
                best = np.zeros((len(ks) + 1, len(ms) + 1))
                for a, k in enumerate(ks):
                    for b, m in enumerate(ms):
                        here, there = abs(i - k), abs(positions[j] - positions[m])
                        s = min(here, there)
                        z = abs(here - there) / (y * (1 + (s - 2) ** x))
                        score = equation_6(predicted, observed, i, k, j, m, s, math.exp(-z * z / 2) if z <= 6 else 0.0)
                        best[a + 1, b + 1] = max(best[a, b] + score, best[a, b + 1], best[a + 1, b])
                similarity[i, j] += best[-1, -1]
    return similarity


def votes(predicted, observed, positions, own, partner):
    """The similarity matrix that an alignment implies, in whole thousandths."""
    similarity = np.zeros((len(predicted), len(observed)))
    for i in range(len(predicted)):
        for j in range(len(observed)):
            for k in own[i]:
                m = partner[k]
                if m >= 0 and (k - i) * (m - j) > 0 and observed[j, m, 0] < 14:
                    s = min(abs(i - k), abs(positions[j] - positions[m]))
                    if s >= 5:
                        similarity[i, j] += round(1000 * equation_6(predicted, observed, i, k, j, m, s, 1.0))
    return similarity


def double_dp(predicted, observed, positions, profile, query_open, template_open, iterations):
    """The whole grid. Returns the best objective, and its partner for each query residue."""
    index = np.arange(len(predicted))
    own = partners_of((predicted[:, :, 2] >= 0.2) & (np.abs(index[:, None] - index[None]) >= 5))
    other = partners_of((observed[:, :, 0] < 8) & (np.abs(positions[:, None] - positions[None]) >= 6))
    skip_query = query_open[:, None] + np.zeros(profile.shape)
    skip_template = template_open[None] + np.zeros(profile.shape)
    profile = np.rint(1000 * profile)
    best, best_partner = NEVER, index
    for x in (0, 1, 2):
        for y in (1, 2, 4, 8, 16, 32):
            first = np.rint(1000 * compare_rows(predicted, observed, positions, own, other, x, y))
            for extend in (200, 100, 10, 1):
                total, latest, partner = first.copy(), first, index
                for n in range(1, iterations + 1):  # The mean of n matrices, with every term taken n times.
                    partner = align(
                        total + n * profile, n * 1000 * skip_query, n * 1000 * skip_template, n * extend, True
                    )[1]
                    latest = votes(predicted, observed, positions, own, partner)
                    total += latest
                objective, last = 0.0, -1
                for i in np.nonzero(partner >= 0)[0]:
                    objective += (latest[i, partner[i]] / 2 + profile[i, partner[i]]) / 1000
                    if last >= 0 and i - last > 1:
                        objective -= (query_open[last] + 0.01 * (i - last - 2)) / 2
                    if last >= 0 and partner[i] - partner[last] > 1:
                        objective -= (template_open[partner[last]] + 0.01 * (partner[i] - partner[last] - 2)) / 2
                    last = i
                if objective > best + 1e-9:
                    best, best_partner = objective, partner
    return best, best_partner


def pair_geometry(backbone):
    """(L, L, 4): CB distance, omega, theta and phi, as trRosetta defines them, in degrees."""
    from discover_core.geometry import angle, beta_carbons, dihedral

    n, ca, cb = backbone[:, None, 0], backbone[:, None, 1], beta_carbons(backbone)[:, None]
    other_ca, other_cb = ca.transpose(1, 0, 2), cb.transpose(1, 0, 2)
    angles = [dihedral(ca, cb, other_cb, other_ca), dihedral(n, ca, cb, other_cb), angle(ca, cb, other_cb)]
    return np.dstack([np.linalg.norm(cb - other_cb, axis=2), *np.degrees(angles)])


def double_dp_inputs(features, chain, template):
    """`double_dp`'s arguments but the last, from the product's records."""
    from discover_core.alphabet import BACKGROUND, COIL
    from discover_core.features.query import DISTANCES, probabilities

    under = np.dstack([features.within(threshold) for threshold in range(6, 15)])
    predicted = np.dstack([under, probabilities(features.pairs[:, :, DISTANCES.stop :]) * under[:, :, -1:]])
    profile = np.log2((features.profile / BACKGROUND) @ template.profile.T) / 5
    opening = [np.where(states == COIL, 1.0, 2.0) for states in (features.secondary.argmax(1), template.states)]
    return predicted, pair_geometry(chain.backbone), chain.positions.astype(int), profile.astype(float), *opening
