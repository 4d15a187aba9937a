"""Stage 1's kernels: the best alignment score of one query against a block of templates, one in each lane.

Scores are integers, so a result depends on neither the processor, the block nor the thread. Templates
shorter than their block are padded with columns that score zero, which changes no result.
"""

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.align import by_state
from discover_core.kernels.options import inline, kernel

VECTOR_SIZE = 64
"""Of a learned vector."""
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
    words = vectors.view(np.int64)
    for lane in range(lanes):
        rows = slice(starts[lane], starts[lane] + lengths[lane])
        source, own = dense[rows].view(np.int64), traits[rows]
        for j, letter in enumerate(letters[rows]):
            for k in range(width // 8):
                words[j + 1, lane, k] = source[j, k]
            if letter < 20:
                vectors[j + 1, lane, width + letter] = ONE
            vectors[j + 1, lane, width + 20 + own[j, 0]] = ONE
            for k in range(4):
                laid[k, j + 1, lane] = own[j, k]
    return vectors, laid


POOLED = 4
"""The prefilter takes this many residues as one."""
STATES_SIZE = 4
"""The end of a one-hot code, which is all that pooled vectors have of it."""


@kernel
def gather_pooled(dense: Array, traits: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """As `gather`, with each POOLED residues' mean learned vector, and a state alone. `lengths` count whole groups."""
    columns, lanes = lengths.max() + 2, len(starts)
    vectors = np.zeros((columns, lanes, VECTOR_SIZE + STATES_SIZE), np.int8)
    laid = np.full((1, columns, lanes), PADDING, np.uint8)
    source, target, width = dense.ravel(), vectors.ravel(), np.uint64(VECTOR_SIZE)
    for lane in range(lanes):
        for j in range(lengths[lane]):
            laid[0, j + 1, lane] = traits[starts[lane] + POOLED * j + 2, 0]
        for j in range(lengths[lane]):
            a = np.uint64((starts[lane] + POOLED * j) * VECTOR_SIZE)
            b, c, d = a + width, a + width + width, a + width + width + width
            to = np.uint64(((j + 1) * lanes + lane) * vectors.shape[2])
            for k in range(width):
                target[to + k] = np.int16(source[a + k] + source[b + k] + source[c + k] + source[d + k] + 2) >> 2
            target[to + width + laid[0, j + 1, lane]] = ONE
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


@inline
def _aligned(columns: int, like: Array) -> Array:
    """Zeros for each lane of so many columns, starting on a cache line."""
    size = columns * like.shape[2]
    space = np.zeros(size + 16, like.dtype)
    return space[(64 - np.int64(space.ctypes.data) % 64) // space.itemsize :][:size]


@kernel
def advance(scores: Array, bits: int, states: Array, opening: Array, extend: int, local: bool, running: Array) -> None:
    """Carry the recurrence of `align.best_alignment` over some more columns, without traceback.

    scores: (query, columns, lanes). states: (columns, lanes). opening: (query, 3).
    With `bits`, all sums are shifted left by so many, and each template residue in a gap takes one off.
    running: the last column's values, the gaps that leave it, and in running[2, 0] the best so far.
    """
    rows, columns, lanes = scores.shape
    kind = running.dtype.type
    never = kind(np.iinfo(running.dtype).min // 2)
    floor, shift = kind(0) if local else never, kind(bits & 31)
    extension, tally = kind(extend << shift), kind(bits > 0)
    above, down = _aligned(columns, running).reshape(columns, lanes), _aligned(columns, running).reshape(columns, lanes)
    across, diagonal, top = _aligned(1, running), _aligned(1, running), _aligned(1, running)
    down[:], top[:] = never, running[2, 0]
    for i in range(rows):
        costs = kind(opening[i, 0] << shift), kind(opening[i, 1] << shift), kind(opening[i, 2] << shift)
        for lane in range(lanes):
            across[lane] = running[1, i, lane]
        for j in range(columns):
            for lane in range(lanes):
                state, vertical, horizontal = states[j, lane], down[j, lane], across[lane]
                paired = kind(diagonal[lane] + (scores[i, j, lane] << shift))
                value = max(max(paired, floor), max(vertical, horizontal))
                diagonal[lane] = above[j, lane]
                above[j, lane] = value
                opened = kind(value - by_state(state, costs))
                down[j, lane] = max(opened, kind(vertical - extension))
                across[lane] = max(opened, kind(horizontal - extension)) - tally
                top[lane] = max(top[lane], value)
        for lane in range(lanes):
            diagonal[lane] = running[0, i, lane]
            running[0, i, lane], running[1, i, lane] = above[columns - 1, lane], across[lane]
    for lane in range(lanes):
        running[2, 0, lane] = top[lane] if local else max(running[2, 0, lane], above[:, lane].max())
