import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tmtools
from scipy.spatial.transform import Rotation

from discover_core.evaluation.score import compare, lddt
from discover_core.formats.model import format_atoms
from discover_core.kernels.superpose import superpose


def bent(chain, seed):
    random = np.random.default_rng(seed)
    drift = np.cumsum(random.normal(0, 0.1 + 0.15 * seed, (len(chain), 1, 3)), axis=0)
    return replace(chain, backbone=((chain.backbone + drift) @ Rotation.random(rng=random).as_matrix()).astype("f4"))


def keep(chain, rows):
    sequence = "".join(np.array(list(chain.sequence))[rows])
    return replace(chain, sequence=sequence, backbone=chain.backbone[rows], numbers=np.arange(len(rows)) + 500)


@pytest.mark.parametrize("seed", range(5))
def test_superposition_equals_scipy(seed):
    random = np.random.default_rng(seed)
    moving, fixed, weights = random.normal(size=(9, 3)), random.normal(size=(9, 3)), random.random(9)
    centred = [points - np.average(points, 0, weights) for points in (fixed, moving)]
    rotation, shift = superpose(moving, fixed, weights)
    expected = Rotation.align_vectors(*centred, weights)[0].apply(centred[1]) + np.average(fixed, 0, weights)
    np.testing.assert_allclose(moving @ rotation + shift, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_tmtools_and_tmscore(chains, tmp_path, seed):
    native, model = chains[seed], bent(chains[seed], seed)
    scores, rows = compare(model, native), [native.sequence] * 2
    assert scores.tm_score == pytest.approx(
        tmtools.tm_align(model.trace, native.trace, *rows, alignment=rows).tm_norm_chain2, abs=0.005
    )
    if shutil.which("TMscore"):
        for name, chain in (("model.pdb", model), ("native.pdb", native)):
            (tmp_path / name).write_text(format_atoms(chain.sequence, chain.backbone))
        text = subprocess.check_output(["TMscore", "model.pdb", "native.pdb"], cwd=tmp_path, text=True)
        for label, value, error in (
            ("TM-score", scores.tm_score, 0.005),
            ("GDT-TS-score", scores.gdt_ts, 0.015),
            ("residues", scores.rmsd, 0.002),
        ):
            assert value == pytest.approx(float(re.search(rf"{label} *= *(\d+\.\d+)", text)[1]), abs=error)


def test_numbering_and_gaps_do_not_matter(chains):
    for chain in chains:
        everything = np.arange(len(chain))
        native = keep(chain, np.delete(everything, [0, 1, *range(20, 31), 50]))
        assert compare(chain, native)[:3] == pytest.approx((1, 1, 1))
        assert compare(native, chain).tm_score == pytest.approx(len(native) / len(chain))


def test_lddt_equals_its_definition(chains):
    native, model = chains[0].trace, bent(chains[0], 3).trace.copy()
    model[:5] = np.nan
    kept = [
        abs(np.linalg.norm(model[a] - model[b]) - distance) < tolerance
        for a, b in zip(*np.triu_indices(len(native), 1), strict=True)
        if (distance := np.linalg.norm(native[a] - native[b])) < 15
        for tolerance in (0.5, 1, 2, 4)
    ]
    assert lddt(model, native)[0] == pytest.approx(np.mean(kept))


def test_the_command_refuses_different_proteins(discover, chains, structures):
    first, second = (structures / f"{chain.name}.pdb" for chain in chains[:2])
    assert discover("score", first, first)[1].splitlines()[1].startswith("1.0000\t1.0000\t1.0000\t0.0000")
    assert "not the same protein" in discover("score", first, second)[2]


def test_threads_may_make_the_first_alignments_at_once():
    script = """
import sys, threading
from discover_core.evaluation.tm_align import tm_align
from discover_core.library.starter import read_archive
from discover_core.work import in_threads

chain, start = next(read_archive()), threading.Barrier(4)
sys.setswitchinterval(1e-6)
print(min(in_threads(lambda _: (start.wait(), tm_align(chain, chain)[1])[1], range(4), 4)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30, check=True)
    assert float(run.stdout) == pytest.approx(1)
