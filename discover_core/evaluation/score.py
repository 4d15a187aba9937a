"""How close a model is to the native structure."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Floats
from discover_core.kernels import superpose
from discover_core.pairing import pair_residues
from discover_core.records import Alignment, Chain


class Scores(NamedTuple):
    """A model against its native, on CA atoms. The first three run from 0 to 1, and missing residues lower them."""

    tm_score: float
    """By the native's length (Zhang and Skolnick 2004)."""
    gdt_ts: float
    """The mean share of the native's residues that can be superposed within 1, 2, 4 and 8 Å (Zemla 2003)."""
    lddt: float
    rmsd: float
    """In Å, over the paired residues."""
    paired: int
    """How many residues of the model were matched with one of the native."""
    identical: int
    """How many of those are the same amino acid."""
    native_length: int


def tm_score(model: Floats, native: Floats, length: int, *, thorough: bool = True) -> float:
    """The TM-score of paired (n, 3) points, normalised by `length`. For `thorough`, see `superpose.search`."""
    return superpose.search(model.astype(float), native.astype(float), superpose.tm_scale(length), thorough)[0] / length


def lddt(model: Floats, native: Floats) -> tuple[float, Floats]:
    """The local distance difference test (Mariani et al. 2013), overall and for each of the L residues.

    model, native: (L, 3) CA atoms, with NaN where the model has none. Of the native's distances up to 15 Å, it is the
    share that the model keeps, averaged over tolerances of 0.5, 1, 2 and 4 Å.
    """
    a, b = KDTree(native).query_pairs(15, output_type="ndarray").T
    errors = np.abs(np.linalg.norm(model[a] - model[b], axis=1) - np.linalg.norm(native[a] - native[b], axis=1))
    kept = np.tile((errors[:, None] < [0.5, 1, 2, 4]).mean(axis=1), 2)
    counts = np.bincount(np.r_[a, b], minlength=len(native))
    return float(kept.sum() / max(len(kept), 1)), np.bincount(np.r_[a, b], kept, len(native)) / np.maximum(counts, 1)


def compare(model: Chain, native: Chain, alignment: Alignment | None = None) -> Scores:
    """Score a model against its native. Without an `alignment`, residues are paired by sequence, not by number."""
    alignment = alignment or pair_residues(model.sequence, native, model.positions)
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
    """The mean absolute error of a model's confidence (its B-factors) against each residue's lDDT, from 0 to 100."""
    i, j = pair_residues(model.sequence, native, model.positions).pairs.T
    return float(np.abs(np.asarray(model.b_factors)[i] - 100 * lddt(model.trace[i], native.trace[j])[1]).mean())


def threading_tm(alignment: Alignment, template: Chain, native: Chain, *, thorough: bool = True) -> float:
    """The TM-score of the template's CA atoms copied through the alignment, by the native's length."""
    backwards = Alignment(alignment.template, alignment.query, alignment.pairs[:, ::-1])
    j, i = backwards.then(pair_residues(alignment.query, native)).pairs.T
    return tm_score(template.trace[j], native.trace[i], len(native), thorough=thorough)
