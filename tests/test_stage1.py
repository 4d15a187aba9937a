import os
import subprocess
import sys
from types import SimpleNamespace

import naive
import numpy as np
import pytest
import synthetic
from Bio.Align import PairwiseAligner, substitution_matrices

from discover_core import Options, thread
from discover_core.alphabet import blosum62, decode, encode
from discover_core.features.template import TemplateFeatures, log_odds
from discover_core.kernels import lanes, scan
from discover_core.kernels.align import best_alignment
from discover_core.methods import make_method
from discover_core.search import blocks
from discover_core.search import shortlist as shortlisting
from discover_core.search.exclude import identities
from discover_core.search.scores import best_of, per_column, z_scores


class MadeUpLibrary(SimpleNamespace):
    def __len__(self):
        return len(self.lengths)


def made_up_library(random, count):
    lengths = random.integers(1, 45, count)
    letters = encode(synthetic.sequence(random, lengths.sum()))
    features = synthetic.template(random, lengths.sum())
    return MadeUpLibrary(lengths=lengths, starts=np.cumsum(lengths) - lengths, letters=letters, features=features)


def one_template(library, at):
    rows = slice(library.starts[at], library.starts[at] + library.lengths[at])
    return TemplateFeatures(*(values[rows] for values in library.features)), library.letters[rows]


@pytest.mark.parametrize("neighbourhood", [False, True])
def test_scores_are_equation_2(neighbourhood):
    random = np.random.default_rng(0)
    features, template, letters = (
        synthetic.query(random, 20),
        synthetic.template(random, 30),
        synthetic.sequence(random, 30),
    )
    turns = features.likeliest_torsions() / (2 * np.pi)
    query = [
        {
            "letter": features.sequence[i],
            "frequencies": p,
            "log_odds": log_odds(p),
            "state": features.secondary[i].argmax(),
        }
        | {"accessibility": features.accessibility[i], "phi": turns[i, 0], "psi": turns[i, 1]}
        for i, p in enumerate(features.profile)
    ]
    residues = [
        {"letter": letter, "log_odds": p[:20] / 10, "structure_profile": p[20:] / 127, "state": t[0]}
        | {"accessibility": t[1] / 127, "phi": t[2] / 256, "psi": t[3] / 256}
        for letter, p, t in zip(letters, template.profiles, template.traits, strict=True)
    ]
    expected = naive.equation_2(query, residues)
    found = (
        make_method("paper", {"neighbourhood": neighbourhood}).scan.scorer(features).matrix(template, encode(letters))
    )
    error = found - (naive.with_neighbours(expected) if neighbourhood else expected)
    assert np.abs(error).max() < 0.2  # The vectors are rounded to bytes.
    assert np.abs(error).mean() < 0.05 < expected.std() / 20


@pytest.mark.parametrize(
    "term", ["profile", "secondary", "structure_profile", "accessibility", "phi", "psi", "hydrophobic", "shift"]
)
def test_each_term_can_be_switched_off(term):
    random = np.random.default_rng(1)
    features, template, letters = (
        synthetic.query(random, 20),
        synthetic.template(random, 30),
        encode(synthetic.sequence(random, 30)),
    )
    terms = ["profile", "secondary", "structure_profile", "accessibility", "phi", "psi", "hydrophobic", "shift"]

    def scores(off):
        return make_method("paper", dict.fromkeys(off, "off")).scan.scorer(features).matrix(template, letters)

    alone = scores(set(terms) - {term})
    assert np.abs(alone).max() > 0.3
    assert not scores(terms).any()
    np.testing.assert_allclose(scores([term]) + alone, scores([]), atol=0.3)


@pytest.mark.parametrize("method", ["paper", "discover"])
@pytest.mark.parametrize("seed", range(3))
def test_scan_equals_aligning_one_by_one(method, seed, monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS", 1)
    random = np.random.default_rng(seed)
    library, features = made_up_library(random, 70), synthetic.query(random, int(random.integers(5, 30)))
    scorer = make_method(method, {"gap_open": 3} if method == "paper" else {}).scan.scorer(features)
    found = scorer.scan(library, np.arange(70), threads=1 + seed)
    opening, extend = np.rint(scorer.gaps.skip_query / scorer.unit), round(scorer.gaps.extend / scorer.unit)
    for at in range(70):
        template, letters = one_template(library, at)
        scores, costs = np.rint(scorer.matrix(template, letters) / scorer.unit), opening[:, template.states]
        raw, partner = naive.align(scores, costs, costs, extend, scorer.learned)
        pairs = np.array([(i, j) for i, j in enumerate(partner) if j >= 0]).reshape(-1, 2)
        expected = raw if scorer.learned else per_column(raw, pairs, len(features), len(letters))
        assert found[at] == pytest.approx(expected * scorer.unit, abs=1e-6)


@pytest.mark.parametrize("width", [40, 64])
def test_pair_scores_are_exact_at_the_extremes(width):
    random = np.random.default_rng(0)
    query, dense = (random.choice(np.array([-128, -127, -1, 0, 5, 127], np.int8), (n, width)) for n in (9, 50))
    query[0], query[1], dense[0], dense[1] = 127, -128, 127, -128
    by_letter, by_state = random.integers(-9000, 9000, (9, 21)), random.integers(-9000, 9000, (9, 3))
    letters, traits = np.arange(50, dtype=np.uint8) % 21, random.integers(0, 3, (50, 4), np.uint8)
    residues, space = np.r_[np.arange(50), np.full(14, -1)], np.empty(12 * 64, np.int32)
    found = scan.pair_scores(scan.pack_query(query, by_letter, by_state, 0), dense, letters, traits, residues, space)
    expected = query.astype(int) @ dense.astype(int).T + by_letter[:, letters] + by_state[:, traits[:, 0]]
    assert (found == np.pad(expected, ((0, 3), (0, 14)))).all()


def test_local_scores_of_several_queries_equal_plain_alignment():
    random = np.random.default_rng(0)
    library, queries, expected = made_up_library(random, 40), [], []
    residues = library.features.vectors, library.letters, library.features.traits
    for length, extend in ((1, 500), (14, 90), (8, 2000)):
        vectors, opening = random.integers(-127, 128, (length, 64), np.int8), random.integers(2000, 20_000, (length, 3))
        by_letter, by_state = random.integers(-9000, 9000, (length, 21)), random.integers(-9000, 9000, (length, 3))
        queries.append(blocks.LocalQuery(scan.pack_query(vectors, by_letter, by_state, opening), extend))
        for template, letters in (one_template(library, at) for at in range(40)):
            scores = vectors.astype(int) @ template.vectors.T + by_letter[:, letters] + by_state[:, template.states]
            costs = opening[:, template.states]
            expected.append(naive.align(scores.astype(float), costs, costs, extend, True)[0])
    assert blocks.local_scores(queries, residues, library.starts, library.lengths).ravel().tolist() == expected


def test_sequence_scores_equal_biopython():
    random = np.random.default_rng(0)
    query = synthetic.sequence(random, 20) + "X" + synthetic.sequence(random, 20)
    pieces = [query[a:b] + synthetic.sequence(random, n) + query[c:] for a, b, n, c in random.integers(1, 40, (70, 4))]
    lengths, letters = np.array([len(piece) for piece in pieces]), encode("".join(pieces))
    found = blocks.sequence_scores(blosum62()[encode(query)], 11, 1, letters, np.cumsum(lengths) - lengths, lengths)
    blosum = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(mode="local", substitution_matrix=blosum, open_gap_score=-11, extend_gap_score=-1)
    assert found.tolist() == [aligner.score(query, piece) for piece in pieces]


@pytest.mark.parametrize("features", ["", "+avx2", "+avx2,+avxvnni", "+avx2,+avx512bw"])
def test_other_processors_give_the_same_scores(features):
    """The tests above, compiled for fewer instructions than this processor has."""
    if not set(filter(None, features.split(","))) <= lanes.FEATURES:
        pytest.skip("This processor lacks those instructions")
    chosen = "extremes or several_queries or sequence_scores"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_tied_templates_are_all_kept_in_library_order():
    random = np.random.default_rng(0)
    library = made_up_library(random, 4)
    library.starts[:], library.lengths[:] = 0, library.lengths[0]
    (best,) = shortlisting.shortlists(
        [(synthetic.query(random, 12), np.arange(4))], library, make_method("paper").scan, 3
    )
    assert best.templates.tolist() == [0, 1, 2]
    assert best.z.tolist() == [0, 0, 0]


def test_z_scores():
    assert z_scores(np.array([1.0, 3.0])).tolist() == [-1, 1]
    assert z_scores(np.array([7.0])).tolist() == [0]
    assert len(z_scores(np.array([]))) == 0


def test_identity_equals_biopython():
    random = np.random.default_rng(0)
    query = synthetic.sequence(random, 40)
    pieces = [query[a:b] + synthetic.sequence(random, n) + query[c:] for a, b, n, c in random.integers(1, 40, (30, 4))]
    lengths = np.array([len(piece) for piece in pieces])
    letters = encode("".join(pieces))
    found = identities(query, letters, np.cumsum(lengths) - lengths, lengths)
    blosum = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(substitution_matrix=blosum, open_gap_score=-11, extend_gap_score=-1, end_gap_score=0)
    assert decode(letters) == "".join(pieces)
    for piece, identity in zip(pieces, found, strict=True):
        assert identity == max(one.counts().identities for one in aligner.align(query, piece)) / 40


def test_rough_scores_are_stage_1_on_pooled_residues(large):
    random, settings = np.random.default_rng(0), make_method().scan
    queries = [synthetic.query(random, length) for length in (5, 43)]
    rough = shortlisting.rough_scores(queries, large, settings, threads=2)
    for query, scores in zip(queries, rough, strict=True):
        scorer = settings.pooled_scorer(query)
        for at in range(0, 30, 7):
            template, groups = large.features_of(at), large.lengths[at] // 4
            vectors = np.floor(template.vectors[: 4 * groups].reshape(groups, 4, -1).mean(axis=1) + 0.5).astype("i1")
            states = template.states[2 : 4 * groups : 4].copy()
            matrix = scorer.unit * (scorer.vectors @ np.hstack([vectors, 64 * np.eye(4)[states]]).T)
            plain = best_alignment(matrix, states, scorer.gaps, local=True)[0]
            assert scores[at] * scorer.unit == pytest.approx(plain, abs=0.05)


@pytest.mark.parametrize("changes", [{"prefilter": 0.3}, {"prefilter": "off"}, {"vectors": "profile"}])
def test_a_library_in_parts_gives_the_same_shortlist(large, changes):
    query, allowed = synthetic.query(np.random.default_rng(1), 50), np.delete(np.arange(30), [3, 17])
    settings = make_method(changes=changes | {"shortlist": 1}).scan
    whole, split = (
        best_of(
            [shortlisting.shortlists([(query, allowed)], large, settings, 99, 1, (n, parts))[0] for n in range(parts)],
            99,
        )
        for parts in (1, 11)
    )
    assert whole.templates.tolist() == split.templates.tolist()
    assert (len(whole.templates) < 28) == (changes == {"prefilter": 0.3})
    np.testing.assert_allclose(whole.z, split.z)


def test_a_batch_behind_the_prefilter_equals_single_queries(large, library, chains):
    options = Options(library=library, model=False, threads=1, settings={"shortlist": 2})
    queries = {chain.name: chain.sequence for chain in chains[:4]}
    for together in thread(queries, options):
        (alone,) = thread({"q": together.query.sequence}, options)
        assert together.hits[0].template.name == together.query.name
        assert [(h.score, h.z_without_geometry) for h in together.hits] == [
            (h.score, h.z_without_geometry) for h in alone.hits
        ]
