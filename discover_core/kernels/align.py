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
    opening = [np.asarray(table, dtype=np.float32) for table in gaps[:2]]
    moves = np.empty(matrix.shape, np.uint8)
    best, partners = align_lanes(matrix, states, *opening, np.float32([gaps.extend]), local, moves)
    return float(best[0]), as_pairs(partners[0])


def as_pairs(partners: Array) -> Array:
    """(n, 2) pairs from each query residue's partner or -1."""
    aligned = np.flatnonzero(partners >= 0)
    return np.stack([aligned, partners[aligned]], axis=1)


_STOP, _PAIR, _SKIP_QUERY, _SKIP_TEMPLATE, _QUERY_GOES_ON, _TEMPLATE_GOES_ON = 0, 1, 2, 3, 4, 8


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
    above, here = np.zeros((columns + 1, lanes), np.float32), np.zeros((columns + 1, lanes), np.float32)
    down = np.full((columns, lanes), never, np.float32)
    across, left, row_best = np.empty(lanes, np.float32), np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    best, end = np.zeros(lanes, np.float32), np.full((lanes, 2), -1)
    for i in range(rows):
        across[:] = left[:] = row_best[:] = never
        for j in range(columns):
            open_down = skip_query[max(i - 1, 0), states[j]] if i > 0 else -never
            open_across = skip_template[i, states[max(j - 1, 0)]]
            for lane in range(lanes):
                opened, longer = above[j + 1, lane] - open_down, down[j, lane] - extend[lane]
                flags = _QUERY_GOES_ON if longer > opened else 0
                vertical = max(opened, longer)
                opened, longer = left[lane] - open_across, across[lane] - extend[lane]
                flags |= _TEMPLATE_GOES_ON if longer > opened else 0
                horizontal = max(opened, longer)
                value = above[j, lane] + np.float32(scores[i, j, lane])
                move = _SKIP_QUERY if vertical > value else _PAIR
                value = max(value, vertical)
                move = _SKIP_TEMPLATE if horizontal > value else move
                value = max(value, horizontal)
                moves[i, j, lane] = flags | (move if value > floor else _STOP)
                value = max(value, floor)
                down[j, lane], across[lane], left[lane], here[j + 1, lane] = vertical, horizontal, value, value
                row_best[lane] = max(row_best[lane], value)
        for lane in range(lanes):
            if row_best[lane] > best[lane]:
                for j in range(0 if local or i == rows - 1 else columns - 1, columns):
                    if here[j + 1, lane] > best[lane]:
                        best[lane], end[lane, 0], end[lane, 1] = here[j + 1, lane], i, j
        above, here = here, above

    partners = np.full((lanes, rows), -1, np.int32)
    for lane in range(lanes):
        i, j, gap = end[lane, 0], end[lane, 1], _STOP
        while i >= 0 and j >= 0:
            flags = moves[i, j, lane]
            move = gap if gap else flags & 3
            if move == _STOP:
                break
            if move == _PAIR:
                partners[lane, i] = j
                i, j = i - 1, j - 1
            elif move == _SKIP_QUERY:
                i, gap = i - 1, move if flags & _QUERY_GOES_ON else _STOP
            else:
                j, gap = j - 1, move if flags & _TEMPLATE_GOES_ON else _STOP
    return best, partners
