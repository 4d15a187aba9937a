"""Stage 1: the best alignment score of one query against a block of templates, one in each lane.

`gather` lays the templates side by side, and the caller multiplies their vectors by the query's to score every pair of
residues. For `paper`, `add_differences` completes Eq 2 and `add_neighbours` applies Eq 4. Then `start`, `advance` and
`finish` run the dynamic programming, a few columns (template positions) at a time so that they stay in the cache.

Scores are integers, so a result depends on neither the processor, the block nor the thread. Templates
shorter than their block are padded with columns that score zero, which changes no result.
"""

import numpy as np

from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.kernels.align import by_state
from discover_core.kernels.options import inline, kernel

VECTOR_SIZE = 64
"""The length of a residue's learned vector."""
PADDING = 3
"""The state of a column past a template's end."""
ONE = 64
"""The byte that stands for 1 in a one-hot code."""
ONE_HOT_SIZE = 24
"""Twenty letters, three states, and one spare to make a multiple of four."""


@kernel
def gather(dense: Int8s, letters: Bytes, traits: Bytes, starts: Ints, lengths: Ints) -> tuple[Int8s, Bytes]:
    """Lay templates side by side, with a column of padding at each end.

    dense: (residues, width), the library's `TemplateFeatures.vectors` or `profiles`. The width is a multiple of 8.
    letters, traits: (residues,) and (residues, 4), its amino acids and `TemplateFeatures.traits`.
    starts, lengths: (lanes,), each template's first row in those arrays, and its length.

    Returns (columns, lanes, width + ONE_HOT_SIZE) vectors, which end in the one-hot letter and state, and
    (4, columns, lanes) traits.
    """
    width, columns, lanes = dense.shape[1], lengths.max() + 2, len(starts)
    vectors = np.zeros((columns, lanes, width + ONE_HOT_SIZE), np.int8)
    lane_traits = np.full((4, columns, lanes), PADDING, np.uint8)
    words = vectors.view(np.int64)  # Copy eight bytes at a time.
    for lane in range(lanes):
        rows = slice(starts[lane], starts[lane] + lengths[lane])
        source, rows_traits = dense[rows].view(np.int64), traits[rows]
        for j, letter in enumerate(letters[rows]):
            for k in range(width // 8):
                words[j + 1, lane, k] = source[j, k]
            if letter < 20:
                vectors[j + 1, lane, width + letter] = ONE
            vectors[j + 1, lane, width + 20 + rows_traits[j, 0]] = ONE
            for k in range(4):
                lane_traits[k, j + 1, lane] = rows_traits[j, k]
    return vectors, lane_traits


POOLED = 4
"""The prefilter averages this many consecutive residues into one column."""
STATES_SIZE = 4
"""The three states and the spare: the end of a one-hot code, and all that a pooled vector keeps of it."""


@kernel
def gather_pooled(dense: Int8s, traits: Bytes, starts: Ints, lengths: Ints) -> tuple[Int8s, Bytes]:
    """`gather` for the prefilter. A column is the mean learned vector of POOLED residues, with the state of the third.

    dense: (residues, VECTOR_SIZE). traits, starts: as in `gather`. lengths: (lanes,), in whole groups of residues.

    Returns (columns, lanes, VECTOR_SIZE + STATES_SIZE) vectors and (1, columns, lanes) states.
    """
    columns, lanes = lengths.max() + 2, len(starts)
    vectors = np.zeros((columns, lanes, VECTOR_SIZE + STATES_SIZE), np.int8)
    states = np.full((1, columns, lanes), PADDING, np.uint8)
    source, target, width = dense.ravel(), vectors.ravel(), np.uint64(VECTOR_SIZE)
    for lane in range(lanes):
        for j in range(lengths[lane]):
            states[0, j + 1, lane] = traits[starts[lane] + POOLED * j + 2, 0]
        for j in range(lengths[lane]):
            a = np.uint64((starts[lane] + POOLED * j) * VECTOR_SIZE)
            b, c, d = a + width, a + width + width, a + width + width + width
            to = np.uint64(((j + 1) * lanes + lane) * vectors.shape[2])
            for k in range(width):
                target[to + k] = np.int16(source[a + k] + source[b + k] + source[c + k] + source[d + k] + 2) >> 2
            target[to + width + states[0, j + 1, lane]] = ONE
    return vectors, states


@kernel
def add_differences(scores: Ints, query: Bytes, traits: Bytes, first: int, weights: Floats) -> None:
    """Eq 2's three terms E(x, y) = 1 - 2 |x - y|: subtract weight * |x - y| from each score, in place.

    The constant 1 is already in the vectors. Differences of bytes wrap round, as those of angles must.

    scores: (Q, n) int32, for n consecutive cells of the flattened (columns, lanes).
    query: (Q, 3), its accessibility, phi and psi, from `pack_traits`.
    traits: (4, columns * lanes), from `gather`. first: the cell at which `scores` starts.
    weights: (3,) float32, the cost of one byte's difference in each of the three.
    """
    cells = scores.shape[1]
    state, area = traits[0, first : first + cells], traits[1, first : first + cells]
    phi, psi = traits[2, first : first + cells], traits[3, first : first + cells]
    by_area, by_phi, by_psi = weights[0], weights[1], weights[2]
    for i in range(len(scores)):
        query_area, query_phi, query_psi, row = query[i, 0], query[i, 1], query[i, 2], scores[i]
        for at in range(cells):
            cost = by_area * abs(np.float32(np.int8(area[at] - query_area)))
            cost += by_phi * abs(np.float32(np.int8(phi[at] - query_phi)))
            cost += by_psi * abs(np.float32(np.int8(psi[at] - query_psi)))
            row[at] -= np.int32(cost * np.float32(state[at] != PADDING))


@kernel
def add_neighbours(scores: Ints, states: Bytes, lanes: int) -> Ints:
    """Eq 3 and 4, the neighbourhood effect: S(i, j) + (S(i - 1, j - 1) + S(i + 1, j + 1)) / 2, rounded down.

    scores: (Q, columns * lanes) int32. states: (columns * lanes,), which mark the padding that must stay zero.

    Returns (Q, (columns - 2) * lanes) scores, since the first and last columns serve only as neighbours.
    """
    rows, cells = scores.shape[0], scores.shape[1] - 2 * lanes
    result, blank = np.empty((rows, cells), np.int32), np.zeros(cells, np.int32)
    state = states[lanes:]
    for i in range(rows):
        before = scores[i - 1, :cells] if i > 0 else blank
        after = scores[i + 1, 2 * lanes :] if i + 1 < rows else blank
        centre, row = scores[i, lanes:], result[i]
        for at in range(cells):
            row[at] = (centre[at] + (np.int32(before[at] + after[at]) >> 1)) * (state[at] != PADDING)
    return result


def start(rows: int, lanes: int, dtype: type) -> Ints:
    """`advance`'s running values before a block's first column, for a query of `rows` residues and sums of `dtype`."""
    running: Ints = np.zeros((3, rows, lanes), dtype)
    running[1] = np.iinfo(dtype).min // 2
    return running


def finish(running: Ints) -> Ints:
    """(lanes,): each template's best score, from the running values after the last column."""
    return np.maximum(running[0].max(axis=0), running[2, 0])


@inline
def _lane_zeros(columns: int, like: Ints) -> Ints:
    """(columns * lanes,) zeros that start on a cache line, with the dtype and lanes of the running values `like`."""
    size = columns * like.shape[2]
    space = np.zeros(size + 16, like.dtype)
    return space[(64 - np.int64(space.ctypes.data) % 64) // space.itemsize :][:size]


@kernel
def advance(scores: Ints, bits: int, states: Bytes, opening: Ints, extend: int, local: bool, running: Ints) -> None:
    """Carry Gotoh's recurrence (see `align`) over some more columns, in integers and without traceback.

    scores: (Q, columns, lanes). states: (columns, lanes). opening: (Q, 3), for either kind of gap.
    extend, local: as in `align`.
    bits: if not 0, scores and costs are shifted left by so many bits, and each template residue in a gap costs 1 more.
        The low bits of the result then tell the alignment's length, which Eq 5 divides by.
    running: (3, Q, lanes), updated in place. [0] is H in the last column so far, [1] the gaps that leave that column,
        and [2, 0] the best score so far.
    """
    rows, columns, lanes = scores.shape
    integer = running.dtype.type
    never = integer(np.iinfo(running.dtype).min // 2)
    floor, shift = integer(0) if local else never, integer(bits & 31)
    extension, tally = integer(extend << shift), integer(bits > 0)
    above, down = (
        _lane_zeros(columns, running).reshape(columns, lanes),
        _lane_zeros(columns, running).reshape(columns, lanes),
    )
    across, diagonal, best = _lane_zeros(1, running), _lane_zeros(1, running), _lane_zeros(1, running)
    down[:], best[:] = never, running[2, 0]
    for i in range(rows):
        costs = integer(opening[i, 0] << shift), integer(opening[i, 1] << shift), integer(opening[i, 2] << shift)
        for lane in range(lanes):
            across[lane] = running[1, i, lane]
        for j in range(columns):
            for lane in range(lanes):
                state, vertical, horizontal = states[j, lane], down[j, lane], across[lane]
                paired = integer(diagonal[lane] + (scores[i, j, lane] << shift))
                value = max(max(paired, floor), max(vertical, horizontal))
                diagonal[lane] = above[j, lane]
                above[j, lane] = value
                opened = integer(value - by_state(state, costs))
                down[j, lane] = max(opened, integer(vertical - extension))
                across[lane] = max(opened, integer(horizontal - extension)) - tally
                best[lane] = max(best[lane], value)
        for lane in range(lanes):
            diagonal[lane] = running[0, i, lane]
            running[0, i, lane], running[1, i, lane] = above[columns - 1, lane], across[lane]
    for lane in range(lanes):
        running[2, 0, lane] = best[lane] if local else max(running[2, 0, lane], above[:, lane].max())
