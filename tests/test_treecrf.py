from itertools import combinations

import numpy as np
import pytest
import synthetic

from discover_core.contacts import contacts_of
from discover_core.kernels.posterior import posterior
from discover_core.methods import make_method
from discover_core.methods.treecrf import nesting
from discover_core.methods.treecrf.crf import PAIR, Chained, Fields, Lattice, TreeCrf, choose_band
from discover_core.supplied.msa import mutual_information
from discover_core.training.treecrf import Example, fit_crf


def is_nested(pairs):
    return all(len({*a, *b}) == 4 and not a[0] < b[0] < a[1] < b[1] for a, b in combinations(sorted(pairs), 2))


def random_nesting(random, length):
    pairs = np.array([(i, j) for i, j in combinations(range(length), 2) if j > i + 1 and random.random() < 0.6])
    return nesting.best_nesting(length, pairs.reshape(-1, 2), random.random(len(pairs)))


def every_alignment(rows, columns):
    for count in range(min(rows, columns) + 1):
        for i in combinations(range(rows), count):
            yield from (list(zip(i, j, strict=True)) for j in combinations(range(columns), count))


def plain_score(pairs, chained, pair_scores, partners):
    total, query_of = sum(float(chained.scores[pair]) for pair in pairs), {j: i for i, j in pairs}
    for (i, j), (k, m) in zip(pairs, pairs[1:], strict=False):
        if skipped := k - i + m - j - 2:
            total -= chained.opening[i, chained.states[j]] + chained.extend * (skipped - 1)
    return total + sum(pair_scores[i, query_of[partners[j]]] for i, j in pairs if j < partners[j] in query_of)


def random_model(random, rows, columns):
    scores, states = random.normal(0.5, 1.5, (rows, columns)).astype("f4"), random.integers(0, 3, columns).astype("u1")
    return Chained(scores, states, np.tile(random.uniform(0, 2, 3), (rows, 1)), random.uniform(0, 1))


@pytest.mark.parametrize("seed", range(20))
def test_the_nested_graph_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    every = list(combinations(range(9), 2))
    pairs = sorted(every[at] for at in random.choice(len(every), 9, replace=False))
    potential = dict(zip(pairs, random.normal(0.6, 1, 9), strict=True))
    partners = nesting.best_nesting(9, np.array(pairs), np.array(list(potential.values())))
    chosen = [(i, j) for i, j in enumerate(partners.tolist()) if i < j]
    sets = (some for count in range(5) for some in combinations(pairs, count) if is_nested(some))
    assert is_nested(chosen)
    assert sum(map(potential.get, chosen)) == pytest.approx(max(sum(map(potential.get, some)) for some in sets))


def test_the_papers_example_parses_as_printed():
    partners = np.full(11, -1)
    for i, j in ((1, 10), (2, 3), (4, 8), (6, 7)):
        partners[[i - 1, j - 1]] = j - 1, i - 1
    nodes = " ".join(f"{kind}({first + 1},{last + 1})" for kind, first, last in nesting.parse(partners))
    assert nodes == "R(1,11) P(1,10) R(2,9) B(2,8) P(2,3) P(4,8) L(5,7) P(6,7)"


def test_mutual_information():
    rows = np.array([[0, 1, 2], [0, 1, 3], [4, 5, 2], [4, 5, 3]], np.uint8)
    assert mutual_information(rows, np.array([[0, 1], [0, 2]])) == pytest.approx([np.log(2), 0], abs=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_inference_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(1, 6), random.integers(1, 9)
    chained, partners = random_model(random, rows, columns), random_nesting(random, columns)
    pair_scores = random.normal(0, 2, (rows, rows))
    alignments = list(every_alignment(rows, columns))
    scores = np.array([plain_score(pairs, chained, pair_scores, partners) for pairs in alignments])
    marginals = np.zeros((rows, columns))
    for pairs, weight in zip(alignments, np.exp(scores) / np.exp(scores).sum(), strict=True):
        for pair in pairs:
            marginals[pair] += weight
    lattice = Lattice(chained, pair_scores, partners, choose_band(chained, 99))
    log_total, probability, *_ = lattice.sums()
    best, pairs = lattice.best()
    assert log_total == pytest.approx(np.log(np.exp(scores).sum()), abs=1e-4)
    np.testing.assert_allclose(probability, marginals, atol=1e-4)
    assert best == pytest.approx(scores.max(), abs=1e-4)
    assert list(map(tuple, pairs.tolist())) == alignments[scores.argmax()]


@pytest.mark.parametrize("seed", range(3))
def test_without_pair_weights_it_is_the_chain_crf(seed):
    random = np.random.default_rng(seed)
    chained = random_model(random, 25, 30)
    lattice = Lattice(chained, np.zeros((25, 25)), random_nesting(random, 30), choose_band(chained, 99))
    for ours, chain in zip(lattice.sums()[:2], posterior(*chained), strict=False):
        np.testing.assert_allclose(ours, chain, atol=1e-4)


def example_of(random):
    fields = Fields(synthetic.query(random, 12), random.uniform(0.5, 2, (20, 20)))
    pairs = np.column_stack([np.sort(random.choice(length, 9, replace=False)) for length in (12, 14)])
    return Example(fields, random_nesting(random, 14), synthetic.template(random, 14), pairs)


@pytest.mark.parametrize("loss", [Example.chain_loss, Example.tree_loss])
@pytest.mark.parametrize("size", [12, 99])
def test_gradients_equal_finite_differences(loss, size):
    random = np.random.default_rng(size)
    example, weights = example_of(random), random.uniform(0.1, 0.6, 13)
    example.set_band(weights, size)
    value, gradient = loss(example, weights)
    differences = [(loss(example, weights + h)[0] - loss(example, weights - h)[0]) / 0.004 for h in 0.002 * np.eye(13)]
    np.testing.assert_allclose(gradient, differences, atol=0.02)
    if size == 99:
        pair_scores = np.tensordot(weights[PAIR] * (loss is Example.tree_loss), example.fields.paired, 1)
        chained = Chained.of(example.local, example.template.states, weights)
        truth = plain_score(list(map(tuple, example.pairs.tolist())), chained, pair_scores, example.partners)
        total = Lattice(chained, pair_scores, example.partners, example.band).sums()[0]
        assert value == pytest.approx(total - truth, abs=1e-3)


def test_training_reaches_a_stationary_point():
    random = np.random.default_rng(0)
    examples = [example_of(random) for _ in range(12)]
    weights = fit_crf(examples, 40, 1)
    tree, chain = (sum(one.tree_loss(weights[key])[0] for one in examples) for key in ("tree", "chain"))
    assert tree < chain
    assert np.abs(sum(one.tree_loss(weights["tree"])[1] for one in examples)).max() < 0.5


def test_viterbi_finds_what_a_narrow_band_misses():
    random = np.random.default_rng(0)
    weights = {
        "chain": random.uniform(0.1, 0.6, 13),
        "tree": random.uniform(0.1, 0.6, 13),
        "potential": np.ones((20, 20)),
    }
    query, chain, template = synthetic.query(random, 10), synthetic.chain(random, 30), synthetic.template(random, 30)
    narrow, whole = (
        TreeCrf(query, make_method("treecrf", {"decoding": "viterbi", "band": band}).align, weights)
        for band in (10, 22)
    )
    score, expected = whole.lattices(chain, template)(22).best()
    assert narrow.lattices(chain, template)(10).best()[0] < score
    found = narrow.align(chain, template)
    pairs, probabilities = found.pairs, found.reliability
    assert pairs.tolist() == expected.tolist()
    assert probabilities.min() > 0


def test_a_template_without_contacts():
    random = np.random.default_rng(0)
    chain = synthetic.chain(random, 6)
    assert not len(contacts_of(chain))
    weights = dict.fromkeys(["chain", "tree"], np.full(13, 0.5)) | {"potential": np.ones((20, 20))}
    query, template = synthetic.query(random, 9), synthetic.template(random, 6)
    results = [
        TreeCrf(query, make_method("treecrf", {"distance": on}).align, weights).align(chain, template) for on in "10"
    ]
    assert len(results[0].pairs)
    for field in ("score", "pairs", "reliability"):
        np.testing.assert_allclose(*(getattr(result, field) for result in results))
