"""Best alignments under affine gap costs: one, or many side by side in vector lanes."""

from typing import NamedTuple, TypeVar

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import Real, inline, kernel

Number = TypeVar("Number")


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
    matrix, down, across = (np.ascontiguousarray(values, np.float32) for values in (scores, *gaps[:2]))
    best, partners = _align_rows(matrix, states, down, across, np.float32(gaps.extend), local)
    return best, as_pairs(partners)


def local_alignment(scores: Array, opening: float, extend: float) -> tuple[float, Array]:
    """`best_alignment`, local and with the same gap costs everywhere."""
    costs = np.full((len(scores), 3), opening, np.float32)
    return best_alignment(scores, np.zeros(scores.shape[1], np.uint8), Gaps(costs, costs, extend), local=True)


def expected_accuracy(probability: Array) -> Array:
    """What each pair is worth in an alignment that is made from the pairs' probabilities."""
    return np.sqrt(probability) - 0.01


def maximum_expected_accuracy(worth: Array) -> Array:
    """The alignment of the likeliest pairs, from their (query, template) `expected_accuracy`."""
    return local_alignment(worth, 0.1, 0)[1]


def as_pairs(partners: Array) -> Array:
    """(n, 2) pairs from each query residue's partner or -1."""
    aligned = np.flatnonzero(partners >= 0)
    return np.column_stack([aligned, partners[aligned]])


# A cell's move: it is not the start of a local alignment; its value came from a gap; that gap skips template
# residues; and for each kind of gap, the one that leaves this cell also passed through it.
_GOES_ON, _GAP, _ACROSS, _EXTENDS_DOWN, _EXTENDS_ACROSS = 1, 2, 4, 8, 16
_NEVER = np.float32(-1e30)


@inline
def by_state(state: int, values: tuple[Number, Number, Number]) -> Number:
    """`values[state]`, in a form that lets a loop be vectorised."""
    first, second, third = values
    return first if state == 0 else second if state == 1 else third


@inline
def _cell(
    paired: float, vertical: float, horizontal: float, floor: Real, opening: tuple[float, float], extend: float
) -> tuple[float, float, float, int]:
    """A cell's value, the two gaps that leave it, and its move."""
    gapped = max(vertical, horizontal)
    value = max(max(paired, floor), gapped)
    move = (
        (value > floor) * _GOES_ON
        | (gapped > paired) * _GAP
        | (horizontal > vertical) * _ACROSS
        | (vertical - extend > value - opening[0]) * _EXTENDS_DOWN
        | (horizontal - extend > value - opening[1]) * _EXTENDS_ACROSS
    )
    return value, max(value - opening[0], vertical - extend), max(value - opening[1], horizontal - extend), move


@inline
def _trace_back(moves: Array, i: int, j: int, partners: Array) -> None:
    in_gap = 0
    while i >= 0 and j >= 0:
        move = moves[i, j]
        in_gap &= move
        if not in_gap and move & _GAP and move & _GOES_ON:
            in_gap = _EXTENDS_ACROSS if move & _ACROSS else _EXTENDS_DOWN
        if in_gap:
            i, j = i - (in_gap == _EXTENDS_DOWN), j - (in_gap == _EXTENDS_ACROSS)
        elif move & _GOES_ON:
            partners[i] = j
            i, j = i - 1, j - 1
        else:
            break


@kernel
def _align_rows(
    scores: Array, states: Array, skip_query: Array, skip_template: Array, extend: Real, local: bool
) -> tuple[Real, Array]:
    """One lane of `align_lanes`, vectorised along the rows. The gaps along a row are settled first."""
    rows, columns = scores.shape
    floor, moves = np.float32(0) if local else _NEVER, np.empty((rows, columns), np.uint8)
    above, here = np.zeros(columns + 1, np.float32), np.zeros(columns + 1, np.float32)
    down, across = np.full(columns, _NEVER, np.float32), np.empty(columns, np.float32)
    kept = np.empty(columns, np.float32)
    best, end = np.float32(0), (-1, -1)
    for i in range(rows):
        downs = skip_query[i, 0], skip_query[i, 1], skip_query[i, 2]
        alongs = skip_template[i, 0], skip_template[i, 1], skip_template[i, 2]
        for j in range(columns):
            cost = by_state(states[j], alongs)
            across[j], kept[j] = max(max(above[j] + scores[i, j], floor), down[j]) - cost, min(cost, extend)
        run = _NEVER
        for j in range(columns):
            across[j], run = run, max(across[j], run - kept[j])
        better = False
        for j in range(columns):
            opening = by_state(states[j], downs), by_state(states[j], alongs)
            value, down[j], _, moves[i, j] = _cell(above[j] + scores[i, j], down[j], across[j], floor, opening, extend)
            here[j + 1] = value
            better |= bool(value > best)
        if better:
            for j in range(0 if local or i == rows - 1 else columns - 1, columns):
                if here[j + 1] > best:
                    best, end = here[j + 1], (i, j)
        above, here = here, above
    partners = np.full(rows, -1, np.int32)
    _trace_back(moves, end[0], end[1], partners)
    return best, partners


@kernel
def align_lanes(
    scores: Array, states: Array, skip_query: Array, skip_template: Array, extend: Array, local: bool, moves: Array
) -> tuple[Array, Array]:
    """Align (query, template, lanes) scores, with one extension cost for each lane.

    `moves` is uint8 work space of the scores' shape. Returns each lane's best score, and
    (lanes, query) partners with -1 for none. Ties go to the earliest end, then to pairs over gaps.
    """
    rows, columns, lanes = scores.shape
    floor = np.float32(0) if local else _NEVER
    above, down = np.zeros((columns, lanes), np.float32), np.full((columns, lanes), _NEVER, np.float32)
    across, diagonal, row_best = np.empty(lanes, np.float32), np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    best, end, row_end = np.zeros(lanes, np.float32), np.full((lanes, 2), -1), np.zeros(lanes, np.int32)
    for i in range(rows):
        across[:], row_best[:], diagonal[:], row_end[:] = _NEVER, _NEVER, 0, 0
        for j in range(columns):
            opening = skip_query[i, states[j]], skip_template[i, states[j]]
            for lane in range(lanes):
                paired = diagonal[lane] + np.float32(scores[i, j, lane])
                value, down[j, lane], across[lane], moves[i, j, lane] = _cell(
                    paired, down[j, lane], across[lane], floor, opening, extend[lane]
                )
                diagonal[lane] = above[j, lane]
                row_end[lane] = max(row_end[lane], np.int32(j) if value > row_best[lane] else np.int32(0))
                above[j, lane], row_best[lane] = value, max(row_best[lane], value)
        for lane in range(lanes):
            last = row_end[lane] if local or i == rows - 1 else columns - 1
            if above[last, lane] > best[lane]:
                best[lane], end[lane, 0], end[lane, 1] = above[last, lane], i, last

    partners = np.full((lanes, rows), -1, np.int32)
    for lane in range(lanes):
        _trace_back(moves[:, :, lane], end[lane, 0], end[lane, 1], partners[lane])
    return best, partners
