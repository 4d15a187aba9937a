import math

import naive
import numpy as np
import pytest

from discover_core.kernels.align import Gaps, align_lanes, as_pairs, best_alignment
from discover_core.kernels.posterior import posterior


@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_every_lane_equals_gotoh_ties_included(seed, local):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(1, 25, 2)
    scores = random.integers(-4, 5, (rows, columns, 19)).astype(np.int32)
    states = random.integers(0, 3, columns).astype(np.uint8)
    opening, extend = random.integers(1, 6, (2, rows, 3)).astype("f4"), random.integers(0, 3, 19).astype("f4")
    best, partners = align_lanes(scores, states, *opening, extend, local, np.empty(scores.shape, np.uint8))
    for lane in range(19):
        score, partner = naive.align(scores[:, :, lane], *opening[:, :, states], extend[lane], local)
        assert best[lane] == score
        assert partners[lane].tolist() == partner.tolist()
        alone = best_alignment(scores[:, :, lane], states, Gaps(*opening, extend[lane]), local=local)
        assert (alone[0], alone[1].tolist()) == (score, as_pairs(partner).tolist())


def test_nothing_worth_aligning_gives_no_pairs():
    gaps = Gaps(np.ones((3, 3)), np.ones((3, 3)), 1)
    score, pairs = best_alignment(-np.ones((3, 4)), np.zeros(4, np.uint8), gaps, local=False)
    assert score == 0
    assert pairs.shape == as_pairs(np.full(3, -1)).shape == (0, 2)


@pytest.mark.parametrize("seed", range(15))
def test_posterior_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(1, 7, 2)
    scores = random.normal(0, random.choice([1, 8]), (rows, columns)).astype("f4")
    states, opening, extend = random.integers(0, 3, columns).astype(np.uint8), random.uniform(0, 3, (rows, 3)), 0.4
    total, paired, gapped = 0.0, np.zeros((rows, columns)), np.zeros((rows, columns))
    for pairs in naive.every_alignment(rows, columns):
        gaps = [
            (i, j, k - i + m - j - 2) for (i, j), (k, m) in zip(pairs, pairs[1:], strict=False) if k - i + m - j > 2
        ]
        weight = math.exp(
            sum(scores[p] for p in pairs) - sum(opening[i, states[j]] + extend * (n - 1) for i, j, n in gaps)
        )
        total += weight
        for pair in pairs:
            paired[pair] += weight
        for i, j, _ in gaps:
            gapped[i, j] += weight
    log_total, probability, gap_follows = posterior(scores, states, opening, extend)
    assert log_total == pytest.approx(math.log(total), abs=1e-4)
    np.testing.assert_allclose(probability, paired / total, atol=1e-4)
    np.testing.assert_allclose(gap_follows, gapped / total, atol=1e-4)


@pytest.mark.parametrize("length", [300, 1500])
def test_posterior_survives_totals_far_past_floating_point(length):
    scores = np.where(np.eye(length, length + 40, 20), 12, -3).astype("f4")
    log_total, probability, _ = posterior(scores, np.zeros(length + 40, np.uint8), np.full((length, 3), 5.0), 0.5)
    assert log_total == pytest.approx(12 * length, abs=1)
    np.testing.assert_allclose(probability, scores > 0, atol=1e-3)


@pytest.mark.parametrize("lead", [0, 40, 150])
@pytest.mark.parametrize("flipped", [False, True])
def test_posterior_keeps_the_best_path_when_a_rival_leads_by_more_than_a_float_holds(lead, flipped):
    """The rival ends at the template's last residue, just where the longer path starts at its first."""
    length = lead + 60
    scores = np.full((lead + length, length), -8, "f4")
    scores[np.arange(lead), length - lead + np.arange(lead)] = scores[lead + np.arange(length), np.arange(length)] = 20
    best = np.eye(*scores.shape, -lead)
    scores, best = (x[::-1, ::-1].copy() if flipped else x for x in (scores, best))
    log_total, probability, _ = posterior(scores, np.zeros(length, np.uint8), np.full((len(scores), 3), 12.0), 2.0)
    assert log_total == pytest.approx(20 * length, rel=0.01)
    assert (probability[best > 0] > 0.5).all()
    assert probability[best == 0].max() < 0.5
