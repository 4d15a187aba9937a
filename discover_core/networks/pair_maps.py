"""Maps over residue pairs, as both passes take and give them."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from discover_core.arrays import Bytes, Floats
from discover_core.features.query import OMEGAS, ORIENTED_WITHIN, PER_NAT
from discover_core.kernels.distogram import BIN_ENDS, store_pairs
from discover_core.kernels.pairs import ANGLE_BINS, DISTANCE_BINS, DISTANCE_EDGES, bins_below, contacts

PAIR_OUTPUTS = (DISTANCE_BINS, *ANGLE_BINS)
BINS = sum(PAIR_OUTPUTS)
"""How many bins a pair has in all. As a bin's number it stands for no bin."""
SYMMETRIC = OMEGAS.stop
"""The first so many, of distance and omega, are the same for (i, j) and (j, i)."""
_STARTS = np.array(BIN_ENDS[:-1], np.uint8)
_STRIP = 16


def pair_bins(backbone: Floats) -> Bytes:
    """(L, L, 4): each pair's bins of distance, omega, theta and phi, as places in `QueryFeatures.pairs`.

    It is BINS on the diagonal, for a residue whose atoms are NaN, and for the angles of a pair that is far apart.
    """
    known = np.flatnonzero(~np.isnan(backbone[:, 0, 0]))
    near = contacts(backbone[known], DISTANCE_EDGES[-1], 1, ORIENTED_WITHIN)
    codes = near.codes[:, :4] + _STARTS
    codes[codes[:, 0] >= bins_below(ORIENTED_WITHIN), 1:] = BINS
    bins = np.full((len(backbone), len(backbone), 4), BINS, np.uint8)
    bins[known[:, None], known, 0] = DISTANCE_BINS - 1
    bins[known, known] = BINS
    bins.view(np.uint32)[known[near.owners()], known[near.partners]] = codes.view(np.uint32)
    return bins


def stored_pairs(logits_of: Callable[..., Tensor], trunk: Tensor, *others: Tensor) -> Bytes:
    """`QueryFeatures.pairs`, in strips, so that all logits are never held at once. The maps are (L, L, n).

    `logits_of` takes some pairs' rows of the trunk, their rows the other way round, and their rows of the `others`.
    """
    pairs = np.empty((len(trunk), len(trunk), BINS), np.uint8)
    for rows in (slice(at, at + _STRIP) for at in range(0, len(trunk), _STRIP)):
        logits = logits_of(*(one[rows].flatten(0, 1) for one in (trunk, trunk.transpose(0, 1), *others)))
        store_pairs(logits.float().cpu().numpy(), PER_NAT, pairs[rows].reshape(-1, BINS))
    return pairs
