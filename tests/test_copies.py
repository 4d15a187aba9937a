"""Identical and nearly identical templates make one hit."""

from dataclasses import replace

import numpy as np
import pytest
import synthetic
from Bio.Align import PairwiseAligner

from discover_core import Options, thread
from discover_core.alphabet import encode
from discover_core.formats.results import hit_row
from discover_core.kernels.copies import group_leaders
from discover_core.library.build import write_library
from discover_core.networks.bundle import Bundle


def mutated(sequence, places):
    return "".join("AG"[letter == "A"] if at in places else letter for at, letter in enumerate(sequence))


def test_groups_agree_with_biopythons_alignments():
    random, sequences = np.random.default_rng(0), []
    for _ in range(300):
        whole = synthetic.sequence(random, 200)
        start, cut = random.integers(0, 14, 2)
        other = mutated(whole, random.choice(200, random.integers(0, 18), replace=False))
        sequences.append((whole, other[start:80] + other[80 + cut :]))
    every = [pair[0] for pair in sequences] + [pair[1] for pair in sequences] + ["X" * 50] * 2
    lengths = np.array(list(map(len, every)))
    leaders = group_leaders(encode("".join(every)), np.cumsum(lengths) - lengths, lengths, 0.95, 0.9)
    common = PairwiseAligner(match_score=1, mismatch_score=0, gap_score=0).score
    true = np.array([len(b) >= 180 and common(a, b) >= 0.95 * len(b) for a, b in sequences])
    found = leaders[300:600] == np.arange(300)
    assert 100 < true.sum() < 200
    assert not (found & ~true).any()
    assert found.sum() >= 0.98 * true.sum()
    assert len(set(leaders)) == len(every) - found.sum()


@pytest.fixture(scope="module")
def redundant(chains, tmp_path_factory):
    chain, folder = chains[0], tmp_path_factory.mktemp("redundant") / "lib"
    copies = [replace(chain, name=f"copy{n}", resolution=resolution) for n, resolution in enumerate((2.5, 1.5, 2.0))]
    bound = [("ZN", "FAD"), ("MG",), ("MG", "ZN")]
    copies = [replace(copy, ligands=ligands) for copy, ligands in zip(copies, bound, strict=True)]
    mutant = replace(chain, name="mutant", sequence=mutated(chain.sequence, {30}))
    relative = replace(chain, name="relative", sequence=mutated(chain.sequence, range(0, len(chain), 5)))
    write_library([*copies, mutant, relative, *chains[1:4]], folder, Bundle(), 1)
    return folder


def test_copies_are_one_hit_and_exclusions_take_members(redundant, chains, tmp_path):
    sequence = chains[0].sequence
    (tmp_path / "exclude.txt").write_text("excluding\tcopy1\n")
    queries = {"same": sequence, "mutant": mutated(sequence, {30}), "excluding": sequence}
    options = Options(library=redundant, exclude=tmp_path / "exclude.txt", top=2, model=False, threads=1)
    results = list(thread(queries, options))
    assert [[(hit.template.name, hit.template.copies) for hit in one.hits] for one in results] == [
        [("copy1", ("copy2", "copy0", "mutant")), ("relative", ())],
        [("mutant", ("copy1", "copy2", "copy0")), ("relative", ())],
        [("copy2", ("copy0", "mutant")), ("relative", ())],
    ]
    assert [hit_row(1, one.hits[0])["copy_ligands"] for one in results] == [
        "ZN:copy2,FAD:copy0",
        "MG:copy1,ZN:copy2,FAD:copy0",
        "FAD:copy0",
    ]
    (apart,) = thread({"same": sequence}, replace(options, settings={"group_copies": "off"}, top=5))
    assert {hit.template.name for hit in apart.hits} == {"copy0", "copy1", "copy2", "mutant", "relative"}
