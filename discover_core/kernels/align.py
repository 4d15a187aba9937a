"""Best alignments under affine gap costs, many side by side in vector lanes."""

from typing import NamedTuple

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.options import kernel


class Gaps(NamedTuple):
    """Costs of leaving residues unaligned. A gap of n residues costs one opening and n - 1 extensions."""

    skip_query: Array
    """(query length, 3): opening a run of unaligned query residues after the pair (i, j), by i and j's state."""
    skip_template: Array
    """(query length, 3): the same for a run of unaligned template residues."""
    extend: float


def best_alignment(scores: Array, states: Array, gaps: Gaps, *, local: bool) -> tuple[float, Array]:
    """The best score and its (n, 2) pairs, for (query, template) scores and (template,) states.

    End gaps are free. Unless `local`, the alignment runs from a first residue to a last one.
    """
    matrix = np.ascontiguousarray(scores, dtype=np.float32)[:, :, None]
    down, across, extend = (np.array(cost, dtype=np.float32, order="C", ndmin=1) for cost in gaps)
    moves = np.empty(matrix.shape, np.uint8)
    best, partners = align_lanes(matrix, states, down, across, extend, local, moves)
    return float(best[0]), as_pairs(partners[0])


def local_alignment(scores: Array, opening: float, extend: float) -> tuple[float, Array]:
    """`best_alignment`, local and with the same gap costs everywhere."""
    costs = np.full((len(scores), 3), opening, np.float32)
    return best_alignment(scores, np.zeros(scores.shape[1], np.uint8), Gaps(costs, costs, extend), local=True)


def likeliness(probability: Array) -> Array:
    """What each pair is worth in an alignment that is made from the pairs' probabilities."""
    return np.sqrt(probability) - 0.01


def likeliest_pairs(probability: Array) -> Array:
    """The alignment of the likeliest pairs, from their (query, template) probabilities."""
    return local_alignment(likeliness(probability), 0.1, 0)[1]


def as_pairs(partners: Array) -> Array:
    """(n, 2) pairs from each query residue's partner or -1."""
    aligned = np.flatnonzero(partners >= 0)
    return np.stack([aligned, partners[aligned]], axis=1)


# A cell's move: it is not the start of a local alignment; its value came from a gap; that gap skips template
# residues; and for each kind of gap, the one that leaves this cell also passed through it.
_GOES_ON, _GAP, _ACROSS, _EXTENDS_DOWN, _EXTENDS_ACROSS = 1, 2, 4, 8, 16


@kernel
def align_lanes(
    scores: Array, states: Array, skip_query: Array, skip_template: Array, extend: Array, local: bool, moves: Array
) -> tuple[Array, Array]:
    """Align (query, template, lanes) scores, with one extension cost for each lane.

    `moves` is uint8 work space of the scores' shape. Returns each lane's best score, and
    (lanes, query) partners with -1 for none. Ties go to the earliest end, then to pairs over gaps.
    """
    rows, columns, lanes = scores.shape
    zero, never = np.float32(0), np.float32(-1e30)
    floor = zero if local else never
    above, down = np.zeros((columns, lanes), np.float32), np.full((columns, lanes), never, np.float32)
    across, diagonal, row_best = np.empty(lanes, np.float32), np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    best, end, row_end = np.zeros(lanes, np.float32), np.full((lanes, 2), -1), np.zeros(lanes, np.int32)
    for i in range(rows):
        across[:], row_best[:], diagonal[:], row_end[:] = never, never, 0, 0
        for j in range(columns):
            open_down, open_across = skip_query[i, states[j]], skip_template[i, states[j]]
            for lane in range(lanes):
                paired, vertical, horizontal = (
                    diagonal[lane] + np.float32(scores[i, j, lane]),
                    down[j, lane],
                    across[lane],
                )
                gapped = max(vertical, horizontal)
                value = max(max(paired, floor), gapped)
                diagonal[lane] = above[j, lane]
                row_end[lane] = max(row_end[lane], np.int32(j) if value > row_best[lane] else np.int32(0))
                above[j, lane], row_best[lane] = value, max(row_best[lane], value)
                down[j, lane] = max(value - open_down, vertical - extend[lane])
                across[lane] = max(value - open_across, horizontal - extend[lane])
                moves[i, j, lane] = (
                    (value > floor) * _GOES_ON
                    | (gapped > paired) * _GAP
                    | (horizontal > vertical) * _ACROSS
                    | (vertical - extend[lane] > value - open_down) * _EXTENDS_DOWN
                    | (horizontal - extend[lane] > value - open_across) * _EXTENDS_ACROSS
                )
        for lane in range(lanes):
            last = row_end[lane] if local or i == rows - 1 else columns - 1
            if above[last, lane] > best[lane]:
                best[lane], end[lane, 0], end[lane, 1] = above[last, lane], i, last

    partners = np.full((lanes, rows), -1, np.int32)
    for lane in range(lanes):
        i, j, in_gap = end[lane, 0], end[lane, 1], 0
        while i >= 0 and j >= 0:
            move = moves[i, j, lane]
            in_gap &= move
            if not in_gap and move & _GAP and move & _GOES_ON:
                in_gap = _EXTENDS_ACROSS if move & _ACROSS else _EXTENDS_DOWN
            if in_gap:
                i, j = i - (in_gap == _EXTENDS_DOWN), j - (in_gap == _EXTENDS_ACROSS)
            elif move & _GOES_ON:
                partners[lane, i] = j
                i, j = i - 1, j - 1
            else:
                break
    return best, partners
