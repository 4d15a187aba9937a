"""Stage 1's kernels: the best alignment score of one query against a block of templates, one in each lane.

Scores are integers, so a result depends on neither the processor, the block nor the thread. Templates
shorter than their block are padded with columns that score zero, which changes no result.
"""

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.align import by_state
from discover_core.kernels.options import kernel

PADDING = 3
"""The state of a column past a template's end."""
ONE = 64
"""The value that is set in a one-hot code."""
ONE_HOT_SIZE = 24
"""Twenty letters, three states, and one spare to make a multiple of four."""


@kernel
def gather(dense: Array, letters: Array, traits: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Lay templates side by side, with a column of padding at each end.

    dense: (residues, width) int8. letters: (residues,). traits: (residues, 4) uint8, the state first.
    Returns (columns, lanes, width + ONE_HOT_SIZE) vectors and (4, columns, lanes) traits.
    """
    width, columns, lanes = dense.shape[1], lengths.max() + 2, len(starts)
    vectors = np.zeros((columns, lanes, width + ONE_HOT_SIZE), np.int8)
    laid = np.full((4, columns, lanes), PADDING, np.uint8)
    words, source = vectors.view(np.int64), dense.view(np.int64)
    for lane in range(lanes):
        for j in range(lengths[lane]):
            at = starts[lane] + j
            for k in range(width // 8):
                words[j + 1, lane, k] = source[at, k]
            if letters[at] < 20:
                vectors[j + 1, lane, width + letters[at]] = ONE
            vectors[j + 1, lane, width + 20 + traits[at, 0]] = ONE
            for k in range(4):
                laid[k, j + 1, lane] = traits[at, k]
    return vectors, laid


POOLED = 4
"""The prefilter takes this many residues as one."""


@kernel
def gather_pooled(dense: Array, traits: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """As `gather`, with each POOLED residues' mean vector and no letters. `lengths` count whole groups."""
    width, columns, lanes = dense.shape[1], lengths.max() + 2, len(starts)
    vectors = np.zeros((columns, lanes, width + ONE_HOT_SIZE), np.int8)
    laid = np.full((4, columns, lanes), PADDING, np.uint8)
    for lane in range(lanes):
        for j in range(lengths[lane]):
            at = starts[lane] + POOLED * j
            a, b, c, d, mean = dense[at], dense[at + 1], dense[at + 2], dense[at + 3], vectors[j + 1, lane]
            for k in range(len(a)):
                mean[k] = np.int16(a[k] + b[k] + c[k] + d[k] + 2) >> 2
            laid[0, j + 1, lane] = traits[at + 2, 0]
            mean[width + 20 + traits[at + 2, 0]] = ONE
    return vectors, laid


@kernel
def add_differences(scores: Array, query: Array, traits: Array, first: int, weights: Array) -> None:
    """Subtract weighted differences of accessibility, phi and psi. Bytes wrap, as angles do.

    scores: (query, columns * lanes), starting at the cell `first` of traits (4, cells). query: (query, 3) uint8.
    """
    cells = scores.shape[1]
    state, area = traits[0, first : first + cells], traits[1, first : first + cells]
    phi, psi = traits[2, first : first + cells], traits[3, first : first + cells]
    by_area, by_phi, by_psi = weights[0], weights[1], weights[2]
    for i in range(len(scores)):
        own_area, own_phi, own_psi, row = query[i, 0], query[i, 1], query[i, 2], scores[i]
        for at in range(cells):
            cost = by_area * abs(np.float32(np.int8(area[at] - own_area)))
            cost += by_phi * abs(np.float32(np.int8(phi[at] - own_phi)))
            cost += by_psi * abs(np.float32(np.int8(psi[at] - own_psi)))
            row[at] -= np.int32(cost * np.float32(state[at] != PADDING))


@kernel
def add_neighbours(scores: Array, states: Array, lanes: int) -> Array:
    """Eq 4: add the mean of the two diagonal neighbours. Drops the first and last of the columns.

    scores: (query, columns * lanes). states: (columns * lanes,).
    """
    rows, cells = scores.shape[0], scores.shape[1] - 2 * lanes
    result, blank = np.empty((rows, cells), np.int32), np.zeros(cells, np.int32)
    state = states[lanes:]
    for i in range(rows):
        before = scores[i - 1, :cells] if i > 0 else blank
        after = scores[i + 1, 2 * lanes :] if i + 1 < rows else blank
        own, row = scores[i, lanes:], result[i]
        for at in range(cells):
            row[at] = (own[at] + (np.int32(before[at] + after[at]) >> 1)) * (state[at] != PADDING)
    return result


def start(rows: int, lanes: int, dtype: type) -> Array:
    """`advance`'s running values before a block's first column."""
    running: Array = np.zeros((3, rows, lanes), dtype)
    running[1] = np.iinfo(dtype).min // 2
    return running


def finish(running: Array) -> Array:
    """(lanes,): the best scores, once every column has passed."""
    return np.maximum(running[0].max(axis=0), running[2, 0])


@kernel
def advance(
    scores: Array, bits: int, states: Array, opening: Array, extend: Array, local: bool, running: Array
) -> None:
    """Carry the recurrence of `align.best_alignment` over some more columns, without traceback.

    scores: (query, columns, lanes), to be shifted left by `bits`. states: (columns, lanes).
    opening: (2, query, 3) and extend: (2,), for skipping query residues and template residues.
    running: the last column's values, the gaps that leave it, and in running[2, 0] the best so far.
    """
    rows, columns, lanes = scores.shape
    kind = running.dtype.type
    never = kind(np.iinfo(running.dtype).min // 2)
    floor, shift = kind(0) if local else never, kind(bits & 31)
    extend_down, extend_across = extend[0], extend[1]
    above, down = np.zeros((columns, lanes), running.dtype), np.full((columns, lanes), never, running.dtype)
    across, diagonal, top = np.empty(lanes, running.dtype), np.zeros(lanes, running.dtype), running[2, 0].copy()
    for i in range(rows):
        downs = opening[0, i, 0], opening[0, i, 1], opening[0, i, 2]
        alongs = opening[1, i, 0], opening[1, i, 1], opening[1, i, 2]
        for lane in range(lanes):
            across[lane] = running[1, i, lane]
        for j in range(columns):
            for lane in range(lanes):
                state, vertical, horizontal = states[j, lane], down[j, lane], across[lane]
                paired = kind(diagonal[lane] + (scores[i, j, lane] << shift))
                value = max(max(paired, floor), max(vertical, horizontal))
                diagonal[lane] = above[j, lane]
                above[j, lane] = value
                down[j, lane] = max(kind(value - by_state(state, downs)), kind(vertical - extend_down))
                across[lane] = max(kind(value - by_state(state, alongs)), kind(horizontal - extend_across))
                top[lane] = max(top[lane], value)
        for lane in range(lanes):
            diagonal[lane] = running[0, i, lane]
            running[0, i, lane], running[1, i, lane] = above[columns - 1, lane], across[lane]
    for lane in range(lanes):
        running[2, 0, lane] = top[lane] if local else max(running[2, 0, lane], above[:, lane].max())
