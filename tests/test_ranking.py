"""Domains, the matches of the sequence alone, the hit classifier's view of a list, and the rule that picks hits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import synthetic
from Bio.Align import PairwiseAligner, substitution_matrices
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

import discover_core
from discover_core import Options
from discover_core.geometry import beta_carbons
from discover_core.library.build import write_library
from discover_core.library.store import Structures
from discover_core.methods.discover.rounds import in_rounds
from discover_core.networks.bundle import Bundle
from discover_core.ranking import classifier, names
from discover_core.ranking.cover import CHANCE, cover
from discover_core.ranking.judge import without_strays
from discover_core.ranking.parser import parse_domains
from discover_core.ranking.selection import joined_domains
from discover_core.records import Alignment, Hit
from discover_core.search.sequence import matched_stretches, similar_templates

BLASTP = PairwiseAligner(
    mode="local", substitution_matrix=substitution_matrices.load("BLOSUM62"), open_gap_score=-11, extend_gap_score=-1
)


def mutated(sequence, identity, random):
    other = synthetic.sequence(random, len(sequence))
    return "".join(a if random.random() < identity else b for a, b in zip(sequence, other, strict=True))


def test_the_classifier_reads_the_named_features():
    weights = Bundle().arrays("judge")
    read = {"relation": names.OF_ALIGNED_PART, "accuracy": names.OF_HIT, "list": names.OF_LIST}
    for network, own in (read | {"pair": (*names.OF_PAIR, *names.OF_LIST[:3])}).items():
        assert len(set(own)) == len(weights[f"{network}.centre"])


def random_hits(random, count):
    vectors = random.integers(-40, 60, (count, 20, 64), np.int8)
    return list(vectors), [np.sort([random.permutation(size)[: 20 - n] for size in (24, 20)]).T for n in range(count)]


def test_likeness_equals_a_sum_over_every_two_pairs():
    vectors, pairs = random_hits(np.random.default_rng(0), 5)
    pairs[-1] = pairs[-1][:0]  # A hit may have no pairs.
    cosine, overlap = classifier.likeness(vectors, pairs, 24, np.array([3, 0]))
    for a, (column, b) in ((a, one) for a in range(5) for one in enumerate([3, 0])):
        met = [(vectors[a][j] / 200) @ (vectors[b][m] / 200) for i, j in pairs[a] for k, m in pairs[b] if i == k]
        assert cosine[a, column] == pytest.approx(sum(met) / max(len(met), 1), abs=1e-5)
        assert overlap[a, column] == pytest.approx(len(met) / max(len(pairs[a]), 1))


def test_copies_of_a_template_change_no_hits_probability():
    random = np.random.default_rng(1)
    (vectors, pairs), odds = random_hits(random, 6), random.normal(0, 2, (6, 3))
    vectors = [
        np.rint(200.0 * one / np.linalg.norm(one.astype(float), axis=1, keepdims=True)).astype("i1") for one in vectors
    ]

    def judged(rows):
        others = classifier.likeliest(odds[rows])
        alike = classifier.likeness([vectors[at] for at in rows], [pairs[at] for at in rows], 24, others)
        return classifier.Classifier(Bundle().arrays("judge")).in_list(odds[rows], others, alike)

    rows = [*range(6), *[2] * 20]
    np.testing.assert_allclose(judged(rows), judged(list(range(6)))[rows], atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_each_pick_adds_most_of_what_is_left(seed):
    random, accuracy = np.random.default_rng(seed), np.zeros((12, 300), "f4")
    for row, first in zip(accuracy, random.integers(0, 250, 12), strict=True):
        row[first : first + random.integers(30, 120)] = random.uniform(0.3, 1)

    def worth(rows):
        return np.max([np.full(300, CHANCE), *accuracy[rows]], axis=0).sum()

    picks, before = cover(accuracy, np.arange(12) != 3), []
    for row, gain in picks.items():
        gains = [worth([*before, other]) - worth(before) for other in range(12)]
        worthwhile = [one for at, one in enumerate(gains) if at != 3 and one >= (worth([at]) - worth([])) / 10]
        assert gain == pytest.approx(gains[row], abs=1e-3) == pytest.approx(max(worthwhile), abs=1e-3)
        before.append(row)
    assert len(picks) > 1


def test_a_close_homologue_goes_before_a_longer_remote_one_and_a_second_of_the_same_is_not_picked():
    accuracy = np.zeros((3, 400), "f4")
    accuracy[0, :76], accuracy[1, :300], accuracy[2, :76] = 0.98, 0.28, 0.9
    assert list(cover(accuracy, np.ones(3, bool))) == [0, 1]


def test_domains_are_cut_where_no_contacts_cross(chains):
    def contacts(chain):
        beta, index = beta_carbons(chain.backbone), np.arange(len(chain))
        return 0.6 * (cdist(beta, beta) < 10) * (np.abs(index - index[:, None]) >= 3)

    compact = sorted(chains, key=lambda chain: -contacts(chain).mean() * len(chain))
    (outer, inner), weights = compact[:2], Bundle().arrays("judge")
    assert [len(one) > 0.9 * len(outer) for one in parse_domains(contacts(outer), weights)] == [True]
    assert parse_domains(np.zeros((100, 100)), weights) == []
    half, tail = len(outer) // 2, 40
    order = np.r_[
        :half, len(outer) : len(outer) + len(inner), half : len(outer), len(outer) + len(inner) + np.arange(tail)
    ]
    found = parse_domains(
        block_diag(contacts(outer), contacts(inner), np.zeros((tail, tail)))[np.ix_(order, order)], weights
    )
    true = [np.flatnonzero(order < len(outer)), half + np.arange(len(inner))]
    assert [len(np.setxor1d(a, b)) < 12 for a, b in zip(found, true, strict=True)] == [True, True]


def test_a_domain_that_two_windows_see_is_taken_from_the_one_that_holds_it_whole():
    first, second = (
        [np.arange(0, 380), np.arange(400, 600), np.arange(620, 700)],
        [np.arange(0, 200), np.arange(220, 400)],
    )
    found = joined_domains([first, second], [(0, 700), (400, 1100)])
    assert [(one[0], one[-1]) for one in found] == [(0, 379), (400, 599), (620, 799)]


def test_the_sequence_alone_finds_what_smith_waterman_does(library):
    structures, random = Structures(library), np.random.default_rng(0)
    sequences, checked = list(structures.sequences()), 0
    for at in range(12):
        query = synthetic.sequence(random, 30) + mutated(
            sequences[at][:40] + sequences[at][43:], 0.35 + at / 30, random
        )
        surprises = np.array(
            [0.267 * BLASTP.score(query, one) - np.log(0.041 * len(query) * len(one)) for one in sequences]
        )
        found, own = similar_templates(query, structures, np.arange(30), 30)
        np.testing.assert_allclose(own, surprises[found], atol=1e-3)
        strong = np.flatnonzero(surprises > np.log(30 / 1e-8))
        assert set(strong) <= set(found)
        checked += len(strong)
    assert checked >= 8
    copies = sorted(one[0] for _, one in matched_stretches(3 * sequences[0], structures, np.arange(30), 30))
    assert copies == [0, len(sequences[0]), 2 * len(sequences[0])]


def test_no_shortlist_can_lose_a_close_homologue(chains, library):
    """The one template that stage 1 may pass is the first domain's."""
    options = Options(library=library, model=False, settings={"shortlist": 1, "domains": "off"})
    (result,) = discover_core.thread({"q": chains[0].sequence + chains[1].sequence[:45]}, options)
    assert {hit.template.name for hit in result.hits if hit.confident} == {chains[0].name, chains[1].name}


def test_exact_fragments_are_confident(chains, library):
    fragments = {chain.name: chain.sequence[20:60] for chain in chains[:10]}
    for result in discover_core.thread(fragments, Options(library=library, model=False)):
        assert (result.status, result.hits[0].template.name) == ("ok", result.query.name)


def test_each_copy_of_a_tandem_repeat_is_a_domain(chains, library):
    unit = chains[2]
    (result,) = discover_core.thread({"q": 4 * unit.sequence}, Options(library=library, model=False, top=4))
    assert len(result.domains) == 4
    for at, domain in enumerate(result.domains):
        assert (domain.hit.confident, domain.hit.template.name, domain.hit.alignment.identity) == (True, unit.name, 1)
        assert abs(domain.residues.mean() - (at + 0.5) * len(unit)) < 10
        assert any(hit is domain.hit for hit in result.hits)


def test_a_closer_homologue_goes_first_and_builds_its_domain(chains, tmp_path):
    random, templates = np.random.default_rng(0), []
    for chain in chains[:2]:
        shaken = chain.backbone + random.normal(0, 0.4, (len(chain), 1, 3)).astype("f4")
        templates.append(
            replace(chain, name=f"far_{chain.name}", sequence=mutated(chain.sequence, 0.5, random), backbone=shaken)
        )
        templates.append(replace(chain, name=f"near_{chain.name}", sequence=mutated(chain.sequence, 0.92, random)))
    write_library([*templates, *chains[2:]], tmp_path / "lib", Bundle(), 1)
    query = chains[0].sequence + "GSGSGSG" + chains[1].sequence
    (result,) = discover_core.thread({"q": query}, Options(library=tmp_path / "lib"))
    near = {f"near_{chain.name}" for chain in chains[:2]}
    assert {hit.template.name for hit in result.hits[:2]} == set(result.model.templates) == near


def test_cysteine_rich_shuffles_have_no_fold(data, discover):
    run = ("thread", data / "faults/cysteine-rich-shuffle/q.fasta", "-o", "out", "--no-model")
    assert discover(*run)[0] == 0
    assert Path("out/summary.tsv").read_text().count("no confident hit") == 3


def test_disordered_tails_are_in_no_domain(chains, library):
    tail = "GGRGGFGGRGGGFGGRGGSRGGFGGRGGYGGNRGGYQQQQQPQQQSQQNQQQPSSSEDESSEEEAEK"
    (result,) = discover_core.thread({"q": tail + chains[1].sequence + tail}, Options(library=library, model=False))
    (domain,) = result.domains
    assert len(np.setxor1d(domain.residues, len(tail) + np.arange(len(chains[1])))) < 20


def rounds(scores):
    """The places that got one iteration, and those that were finished."""
    tried = []

    def attempt(least, at):
        tried.append(at)
        return scores[at], at if scores[at] >= least else None

    return tried, list(in_rounds(range(len(scores)), 24, attempt))


def test_rounds_stop_at_a_clear_answer_and_go_on_while_there_is_none():
    noise = np.random.default_rng(0).uniform(10, 20, 200)
    assert rounds(np.r_[100, noise[1:]]) == (list(range(24)), list(range(24)))
    assert rounds(noise[:7]) == (list(range(7)), list(range(7)))
    assert rounds([]) == ([], [])
    tried, finished = rounds(noise)
    assert len(tried) == 200
    assert set(np.argsort(-noise)[:10]) < set(finished)
    assert len(finished) < 70


def test_as_many_hits_are_aligned_as_are_asked_for(chains, library):
    options = Options(library=library, model=False, top=30, settings={"domains": "off"})
    (result,) = discover_core.thread({"q": chains[0].sequence}, options)
    assert len(result.hits) == 30


def test_e_values_fall_as_the_odds_rise_and_never_reach_zero():
    odds = np.linspace(-12, 25, 200)[:, None] + [0, -2]
    rates = classifier.Classifier(Bundle().arrays("judge")).false_rate(odds)
    assert (np.diff(rates) <= 0).all()
    assert 0 < rates[-1] < 1e-15 < 0.5 < rates[0] <= 1


def test_a_classifier_of_other_features_is_refused():
    with pytest.raises(discover_core.DiscoverError, match="Retrain"):
        classifier.Classifier({"centre": np.zeros(52)})


def test_a_tag_that_a_template_carries_too_is_no_fold(chains, tmp_path):
    tag, tail = "MGSSHHHHHHSSGLVPRGSH", "GKNEEGAPQEGILEDMPVDPDNEAYEMPSEEGYQDYEPEA"
    tagged = replace(chains[1], name="tagged", sequence=tag + chains[1].sequence[len(tag) :])
    write_library([tagged, *chains[2:]], tmp_path / "lib", Bundle(), 1)
    queries = {"tail": tag + tail, "fusion": tag + chains[2].sequence, "unknown": 60 * "X", "peptide": "MQIFVKTLTGKT"}
    tail, fusion, *rest = discover_core.thread(queries, Options(library=tmp_path / "lib", model=False))
    assert (tail.status, [one.domains for one in (tail, *rest)]) == ("no confident hit", [(), (), ()])
    assert "tagged" not in {hit.template.name for hit in fusion.hits if hit.confident}


def test_only_stray_ends_are_cut_off(chains):
    residues = np.r_[0:3, 60:90, 130:134, 170:200, 260:265]
    reliability = np.where(np.isin(residues, np.r_[60:90, 170:200]), 0.8, 0.05)
    alignment = Alignment(300 * "A", chains[0].sequence, np.column_stack([residues, np.arange(len(residues))]))
    hit, accuracy = without_strays(Hit(chains[0], alignment, 1, 1, 0, 0.2, reliability), reliability)
    assert hit.alignment.pairs[:, 0].tolist() == residues[3:-5].tolist()
    assert hit.expected_tm == pytest.approx(accuracy.sum() / 300) == pytest.approx((60 * 0.8 + 4 * 0.05) / 300)
