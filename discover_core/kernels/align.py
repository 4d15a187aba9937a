"""The best alignment under affine gap costs (Gotoh 1982), global with free ends or local (Smith and Waterman 1981).

With s the pair scores, and a floor of 0 if local and of minus infinity if not:

    H(i, j)          = max(H(i - 1, j - 1) + s(i, j), down(i, j), across(i, j), floor)
    down(i + 1, j)   = max(H(i, j) - skip_query(i, state of j), down(i, j) - extend)
    across(i, j + 1) = max(H(i, j) - skip_template(i, state of j), across(i, j) - extend)

Rows are query residues, so a gap that runs down skips query residues, and one that runs across skips the template's.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from discover_core.arrays import Array, Bytes, Floats, Ints
from discover_core.kernels.options import Real, inline, kernel

Number = TypeVar("Number")


class Gaps(NamedTuple):
    """Costs of leaving residues unaligned. A gap of n residues costs one opening and n - 1 extensions."""

    skip_query: Floats
    """(Q, 3): the cost of opening a run of unaligned query residues after the pair (i, j), by i and j's state."""
    skip_template: Floats
    """(Q, 3): the same for a run of unaligned template residues."""
    extend: float


def best_alignment(scores: Floats, states: Bytes, gaps: Gaps, *, local: bool) -> tuple[float, Ints]:
    """Align a query with a template.

    scores: (Q, T), of each pair of residues. states: (T,), which choose among the opening costs of `gaps`.
    local: whether the alignment may start and end anywhere. If not, it runs from the first residue of either sequence
        to the last of either. End gaps are free in both cases.

    Returns the best score and the (n, 2) aligned pairs.
    """
    matrix, down, across = (np.ascontiguousarray(values, np.float32) for values in (scores, *gaps[:2]))
    best, partners = _align_rows(matrix, states, down, across, np.float32(gaps.extend), local)
    return best, as_pairs(partners)


def local_alignment(scores: Floats, opening: float, extend: float) -> tuple[float, Ints]:
    """`best_alignment`, local and with the same gap costs everywhere."""
    costs = np.full((len(scores), 3), opening, np.float32)
    return best_alignment(scores, np.zeros(scores.shape[1], np.uint8), Gaps(costs, costs, extend), local=True)


def expected_accuracy(probability: Floats) -> Floats:
    """What aligning each pair gains: sqrt(probability) - 0.01, so that a pair under 1 in 10,000 is left out."""
    return np.sqrt(probability) - 0.01


def maximum_expected_accuracy(worth: Floats) -> Ints:
    """The (n, 2) pairs with the largest sum of `worth`, the (Q, T) `expected_accuracy`, less 0.1 for each gap.

    This is the optimal-accuracy alignment of Holmes and Durbin (1998), with our own gain and gap cost.
    """
    return local_alignment(worth, 0.1, 0)[1]


def as_pairs(partners: Ints) -> Ints:
    """(n, 2) aligned pairs from (Q,) partners: each query residue's template residue, or -1 for none."""
    aligned = np.flatnonzero(partners >= 0)
    return np.column_stack([aligned, partners[aligned]])


# The bits of a cell's move, which is all that the traceback needs:
#   _ABOVE_FLOOR                     the cell is inside an alignment
#   _GAP                             H came from a gap rather than from pairing i with j
#   _ACROSS                          the better gap runs across rather than down
#   _EXTENDS_DOWN, _EXTENDS_ACROSS   the gap that leaves this cell was opened earlier
_ABOVE_FLOOR, _GAP, _ACROSS, _EXTENDS_DOWN, _EXTENDS_ACROSS = 1, 2, 4, 8, 16
_NEVER = np.float32(-1e30)


@inline
def by_state(state: int, values: tuple[Number, Number, Number]) -> Number:
    """`values[state]`, written as comparisons because a table lookup would stop a loop from being vectorised."""
    first, second, third = values
    return first if state == 0 else second if state == 1 else third


@inline
def _cell(
    paired: float, vertical: float, horizontal: float, floor: Real, opening: tuple[float, float], extend: float
) -> tuple[float, float, float, int]:
    """One step of the recurrence: H, the gaps that leave down and across, and the move. `opening` is for each gap."""
    gapped = max(vertical, horizontal)
    value = max(max(paired, floor), gapped)
    move = (
        (value > floor) * _ABOVE_FLOOR
        | (gapped > paired) * _GAP
        | (horizontal > vertical) * _ACROSS
        | (vertical - extend > value - opening[0]) * _EXTENDS_DOWN
        | (horizontal - extend > value - opening[1]) * _EXTENDS_ACROSS
    )
    return value, max(value - opening[0], vertical - extend), max(value - opening[1], horizontal - extend), move


@inline
def _trace_back(moves: Bytes, i: int, j: int, partners: Ints) -> None:
    """Follow the (Q, T) moves back from the last cell (i, j), and write the pairs into the (Q,) partners."""
    in_gap = 0
    while i >= 0 and j >= 0:
        move = moves[i, j]
        in_gap &= move
        if not in_gap and move & _GAP and move & _ABOVE_FLOOR:
            in_gap = _EXTENDS_ACROSS if move & _ACROSS else _EXTENDS_DOWN
        if in_gap:
            i, j = i - (in_gap == _EXTENDS_DOWN), j - (in_gap == _EXTENDS_ACROSS)
        elif move & _ABOVE_FLOOR:
            partners[i] = j
            i, j = i - 1, j - 1
        else:
            break


@kernel
def _align_rows(
    scores: Floats, states: Bytes, skip_query: Floats, skip_template: Floats, extend: Real, local: bool
) -> tuple[Real, Ints]:
    """`best_alignment`'s score and (Q,) partners.

    Only `across` depends on the cell to the left. It gets a short serial pass, so the rest of a row is vectorised.
    """
    rows, columns = scores.shape
    floor, moves = np.float32(0) if local else _NEVER, np.empty((rows, columns), np.uint8)
    above, here = np.zeros(columns + 1, np.float32), np.zeros(columns + 1, np.float32)
    down, across = np.full(columns, _NEVER, np.float32), np.empty(columns, np.float32)
    prolonging = np.empty(columns, np.float32)
    best, end = np.float32(0), (-1, -1)
    for i in range(rows):
        down_costs = skip_query[i, 0], skip_query[i, 1], skip_query[i, 2]
        across_costs = skip_template[i, 0], skip_template[i, 1], skip_template[i, 2]
        for j in range(columns):
            cost = by_state(states[j], across_costs)
            across[j], prolonging[j] = max(max(above[j] + scores[i, j], floor), down[j]) - cost, min(cost, extend)
        run = _NEVER
        for j in range(columns):
            across[j], run = run, max(across[j], run - prolonging[j])
        better = False
        for j in range(columns):
            opening = by_state(states[j], down_costs), by_state(states[j], across_costs)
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
    scores: Array, states: Bytes, skip_query: Floats, skip_template: Floats, extend: Floats, local: bool, moves: Bytes
) -> tuple[Floats, NDArray[np.int32]]:
    """Many alignments of one query and one template at once, with other scores and another extension cost in each lane.

    scores: (Q, T, lanes), integers or floats. states: (T,). skip_query, skip_template: (Q, 3) float32, as in `Gaps`.
    extend: (lanes,) float32. local: as in `best_alignment`. moves: (Q, T, lanes) work space.

    Returns the (lanes,) best scores, and (lanes, Q) partners with -1 for none. Ties go to the earliest end, then to
    pairs over gaps.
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
