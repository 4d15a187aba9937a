import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from discover_core.kernels.energy import close_pairs, energy
from discover_core.modelling.terms import Energy

SHAPES = {"spring": (2, 2), "table": (2, 20), "angle": (3, 3), "torsion": (4, 6), "map": (5, 12, 12), "anchor": (1, 5)}


def bare(count, radius):
    return Energy(np.full(count, radius), np.zeros(count, np.int8), np.ones((count, 1), dtype=bool), 3.0)


@pytest.mark.parametrize("kind", [*SHAPES, "repulsion"])
def test_gradient_equals_finite_differences(kind):
    random = np.random.default_rng(0)
    x, terms = random.normal(0, 1.2, (12, 3)), bare(12, 1.0 if kind == "repulsion" else 0.0)
    if kind in SHAPES:
        width, *shape = SHAPES[kind]
        terms.add(
            kind, np.array([random.permutation(12)[:width] for _ in range(60)]), random.uniform(0.5, 2, (60, *shape))
        )
    packed, gradient = terms.terms(), np.empty_like(x)
    near = close_pairs(x, packed, 1.0)
    energy(x, packed, *near, gradient)
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [(energy(x + s, packed, *near, x * 0) - energy(x - s, packed, *near, x * 0)) / 2e-6 for s in steps]
    assert np.abs(gradient).max() > 1
    np.testing.assert_allclose(gradient.ravel(), slopes, rtol=1e-3, atol=1e-3)


def test_close_pairs_equal_brute_force():
    x = np.random.default_rng(0).normal(0, 3, (200, 3))
    pairs, _ = close_pairs(x, bare(200, 1.5).terms(), 1.0)
    assert sorted(pairs.tolist()) == np.argwhere(np.triu(squareform(pdist(x)) < 4, 2)).tolist()


def test_minimiser_recovers_a_shape_from_its_distances():
    random = np.random.default_rng(0)
    shape, terms = random.normal(0, 5, (30, 3)), bare(30, 0.0)
    terms.add("spring", np.column_stack(np.triu_indices(30, 1)), np.column_stack([pdist(shape), np.ones(435)]))
    found, value = terms.minimise(shape + random.normal(0, 1.5, shape.shape), 200)
    assert value < 1e-6
    np.testing.assert_allclose(pdist(found), pdist(shape), atol=1e-3)
