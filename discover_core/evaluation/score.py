"""How close a model is to the native structure."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Array
from discover_core.kernels import superpose
from discover_core.pairing import pair_residues
from discover_core.records import Alignment, Chain


class Scores(NamedTuple):
    """All on CA atoms. Shares are of the native's residues, so what a model lacks counts against it."""

    tm_score: float
    gdt_ts: float
    lddt: float
    rmsd: float
    paired: int
    identical: int
    native_length: int


def tm_score(model: Array, native: Array, length: int, *, thorough: bool = True) -> float:
    """Of paired (n, 3) points, by this length."""
    return superpose.search(model.astype(float), native.astype(float), superpose.tm_scale(length), thorough)[0] / length


def lddt(model: Array, native: Array) -> tuple[float, Array]:
    """Overall and by residue, of (L, 3) points with NaN where the model has none (Mariani et al. 2013)."""
    a, b = KDTree(native).query_pairs(15, output_type="ndarray").T
    errors = np.abs(np.linalg.norm(model[a] - model[b], axis=1) - np.linalg.norm(native[a] - native[b], axis=1))
    kept = np.tile((errors[:, None] < [0.5, 1, 2, 4]).mean(axis=1), 2)
    counts = np.bincount(np.r_[a, b], minlength=len(native))
    return float(kept.sum() / max(len(kept), 1)), np.bincount(np.r_[a, b], kept, len(native)) / np.maximum(counts, 1)


def compare(model: Chain, native: Chain) -> Scores:
    """Score a model whatever the two are numbered like."""
    alignment = pair_residues(model.sequence, native, model.positions)
    i, j = alignment.pairs.T
    if not len(i):
        return Scores(0.0, 0.0, 0.0, 0.0, 0, 0, len(native))
    moving, fixed = model.trace[i].astype(float), native.trace[j].astype(float)
    total, within, _ = superpose.search(moving, fixed, superpose.tm_scale(len(native)), True)
    rotation, shift = superpose.superpose(moving, fixed, np.ones(len(i)))
    placed = np.full((len(native), 3), np.nan)
    placed[j] = moving
    return Scores(
        tm_score=total / len(native),
        gdt_ts=float(within.mean()) / len(native),
        lddt=lddt(placed, native.trace)[0],
        rmsd=float(np.sqrt(((moving @ rotation + shift - fixed) ** 2).sum(axis=1).mean())),
        paired=len(i),
        identical=int(alignment.identical.sum()),
        native_length=len(native),
    )


def confidence_error(model: Chain, native: Chain) -> float:
    """The mean gap between a model's B-factors and its residues' true lDDT, from 0 to 100."""
    i, j = pair_residues(model.sequence, native, model.positions).pairs.T
    return float(np.abs(np.asarray(model.b_factors)[i] - 100 * lddt(model.trace[i], native.trace[j])[1]).mean())


def threading_tm(alignment: Alignment, template: Chain, native: Chain, *, thorough: bool = True) -> float:
    """The TM-score of the template's CA atoms copied through the alignment, by the native's length."""
    backwards = Alignment(alignment.template, alignment.query, alignment.pairs[:, ::-1])
    j, i = backwards.then(pair_residues(alignment.query, native)).pairs.T
    return tm_score(template.trace[j], native.trace[i], len(native), thorough=thorough)
