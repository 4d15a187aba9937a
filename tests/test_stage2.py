import naive
import numpy as np
import pytest
import synthetic

from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, probabilities
from discover_core.kernels import mean_field
from discover_core.kernels.align import as_pairs
from discover_core.kernels.pairs import DISTANCE_EDGES, bins_below, contacts
from discover_core.methods import make_method
from discover_core.methods.discover.log_odds import (
    DISTANCE_WEIGHT,
    DOUBT,
    LEAST_SEPARATION,
    ORIENTATION_WEIGHT,
    ORIENTED,
    REACH,
    LogOdds,
)
from discover_core.methods.paper import equation6
from discover_core.methods.paper.equation6 import Equation6
from discover_core.records.stages import Window


def true_bins(backbone):
    observed = naive.pair_geometry(backbone)
    angles = (observed[:, :, 1:] + [180, 180, 0]) // 15
    return observed[:, :, 0], np.dstack([np.searchsorted(DISTANCE_EDGES, observed[:, :, 0]), angles]).astype(int)


def test_pairs_are_binned_from_both_ends():
    backbone = synthetic.chain(np.random.default_rng(0), 40, spread=30).backbone
    distance, bins = true_bins(backbone)
    starts, partners, codes = contacts(backbone, 16, 2)
    a, b = np.nonzero((distance < 16) & (np.abs(np.subtract.outer(range(40), range(40))) >= 2))
    assert np.repeat(range(40), np.diff(starts)).tolist() == a.tolist()
    assert partners.tolist() == b.tolist()
    assert codes.tolist() == np.hstack([bins[a, b], bins[b, a, 2:]]).tolist()


@pytest.mark.parametrize(("seed", "off"), [(0, None), (1, None), (2, None), (3, "distance"), (4, "orientation")])
def test_the_grid_equals_a_direct_transcription(seed, off, monkeypatch):
    monkeypatch.setattr(equation6, "_MOST_CELLS", 5000 if seed % 2 else 10**8)
    random = np.random.default_rng(seed)
    features, chain, template = synthetic.query(random, 13), synthetic.chain(random, 14), synthetic.template(random, 14)
    inputs = naive.double_dp_inputs(features, chain, template)
    inputs[0][:, :, 9:] *= off != "orientation"
    if off == "distance":
        original = naive.equation_6
        monkeypatch.setattr(naive, "equation_6", lambda *args: original(*args[:-1], 0.0))
    expected, partner = naive.double_dp(*inputs, 3)
    found = Equation6(features, make_method("paper", {"iterations": 3} | ({off: 0} if off else {})).align).align(
        chain, template
    )
    score, pairs = found.score, found.pairs
    assert score == pytest.approx(expected, abs=0.005)
    assert pairs.tolist() == as_pairs(partner).tolist()
    assert len(pairs) > 3


def test_sides_without_contacts_align_by_profile():
    random = np.random.default_rng(0)
    features, template = synthetic.query(random, 5, contacts=0), synthetic.template(random, 5)
    found = Equation6(features, make_method("paper").align).align(synthetic.chain(random, 5), template)
    assert found.score > 0
    assert len(found.pairs) > 0


@pytest.mark.parametrize("length", [20, 40])
def test_geometry_is_the_sum_of_log_odds(length):
    random = np.random.default_rng(length)
    features, chain = synthetic.query(random, length), synthetic.chain(random, 25, spread=40)
    aligner = LogOdds(Window(0, features, np.zeros((length, 3))), make_method().align)
    distance, bins = true_bins(chain.backbone)
    probability = np.full((length, 25), 0.03, "f4")
    probability[random.integers(0, length, 9), random.integers(0, 25, 9)] = random.uniform(0.1, 1, 9)
    anchors, weights = np.argwhere(probability > 0.05), probability[probability > 0.05]

    def log_odds(k, i, chosen):
        odds = (
            probabilities(features.pairs[k, i, chosen]).sum() / np.exp(features.background[128 + i - k, chosen]).sum()
        )
        return np.log((1 - DOUBT) * odds + DOUBT)

    expected = np.zeros((length, 25))
    for (k, m), weight in zip(anchors, weights, strict=True):
        for i, j in np.ndindex(expected.shape):
            if abs(i - k) < LEAST_SEPARATION:
                continue
            near = (i - k) * (j - m) > 0 and distance[m, j] < REACH
            chosen = bins[m, j, 0] if near else slice(bins_below(REACH), DISTANCES.stop)
            expected[i, j] += weight * DISTANCE_WEIGHT * log_odds(k, i, chosen)
            if near and distance[m, j] < ORIENTED:
                angles = log_odds(k, i, OMEGAS.start + bins[m, j, 1])
                for part, code in ((THETAS, 2), (PHIS, 3)):
                    angles += log_odds(k, i, part.start + bins[m, j, code]) + log_odds(
                        i, k, part.start + bins[j, m, code]
                    )
                expected[i, j] += weight * ORIENTATION_WEIGHT * angles
    found = np.full_like(probability, 8)
    mean_field.update(found, 0.5, probability, aligner.tables, contacts(chain.backbone, REACH, 1, ORIENTED))
    np.testing.assert_allclose(2 * found - 8, expected, atol=expected.std() / 5)
