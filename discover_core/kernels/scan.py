"""Stage 1: the best alignment score of a query against many templates, one in each lane.

A pair of residues scores the product of their vectors, plus what the query's residue gives to the template's letter and
state. `best_local_scores` computes that and aligns in one pass, which is all that the default method needs.
`best_sequence_scores` does the same without vectors.

Other scores take several passes. `pair_scores` gives the products, and for `paper`, `add_differences` completes Eq 2
and `add_neighbours` applies Eq 4. Then `start`, `advance` and `finish` run the dynamic programming, a few columns
(template positions) at a time so that they stay in the cache.

Scores are integers, so a result depends on neither the processor, the block nor the thread. Templates
shorter than their block are padded with columns that score zero, which changes no result.
"""

import numpy as np

from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.kernels.align import by_state
from discover_core.kernels.lanes import (
    LANES,
    PACKED,
    SIGNED,
    UNSIGNED,
    Lanes,
    interleaved,
    larger,
    load,
    look_up_8,
    look_up_24,
    multiply_add,
    prefetch,
    spread,
    store,
)
from discover_core.kernels.options import inline, kernel

VECTOR_SIZE = 64
"""The length of a residue's learned vector."""
PADDING = 3
"""The state of a column past a template's end."""
ONE = 64
"""The byte that stands for 1 in a one-hot code."""
ONE_HOT_SIZE = 24
"""Twenty letters, three states, and one spare to make a multiple of four."""
POOLED = 4
"""The prefilter averages this many consecutive residues into one column."""
STATES_SIZE = 4
"""The three states and the spare: the end of a one-hot code, and all that a pooled vector keeps of it."""

_ROWS = 4
"""So many query residues are scored at once, which share each reading of the templates' vectors."""
_SHUFFLES = LANES.bit_length() - 1
_LETTERS, _STATES, _OPENINGS, _VECTOR = 0, 24, 28, 32
"""Where each part of a packed query residue starts."""
_NO_LETTER = 23
"""The letter of padding, which scores zero."""
_BIAS = 128
"""Templates' vectors are raised by _BIAS, since one factor must be unsigned. The states' scores take that back."""


def pack_query(vectors: Int8s, letters: Ints, states: Ints | int, opening: Ints | int) -> Ints:
    """A query as the kernels read it: int32 rows, filled up to a multiple of _ROWS with residues that score zero.

    vectors: (Q, width), for the templates' vectors. The width is a multiple of 8, and may be 0.
    letters, states: (Q, up to 21) and (Q, 3), the scores for a template's amino acid and secondary structure.
    opening: (Q, 3), the cost of opening either kind of gap, by the template's state.
    """
    rows = np.zeros((len(vectors) + -len(vectors) % _ROWS, _VECTOR + vectors.shape[1] // PACKED), np.int32)
    own = rows[: len(vectors)]
    own[:, _LETTERS : _LETTERS + letters.shape[1]] = letters
    own[:, _STATES : _STATES + PADDING], own[:, _OPENINGS : _OPENINGS + PADDING] = states, opening
    own[:, _STATES:_OPENINGS] -= _BIAS * vectors.sum(axis=1, keepdims=True, dtype=np.int32)
    own[:, _VECTOR:].view(SIGNED)[:] = vectors
    return rows


@inline
def _aligned_zeros(size: int, like: Ints) -> Ints:
    """Zeros that start on a cache line, with the dtype of `like`."""
    space = np.zeros(size + 16, like.dtype)
    return space[(64 - np.int64(space.ctypes.data) % 64) // space.itemsize :][:size]


@inline
def _room_to_lay(query: Ints) -> tuple[Ints, Ints, Ints]:
    """Words to work in, the same as factors, and a column."""
    words = query.shape[1] - _VECTOR
    space = _aligned_zeros(2 * words * LANES, query)
    return space, space.view(UNSIGNED), _aligned_zeros((2 + words) * LANES, query)


@inline
def _shuffle(source: Ints, origin: int, target: Ints, to: int, count: int) -> None:
    """Copy `count` words, taking one from each half in turn. The count is a multiple of 2 * LANES."""
    for at in range(0, count // 2, LANES):
        first, second = interleaved(load(source, origin + at), load(source, origin + count // 2 + at))
        store(target, to + 2 * at, first)
        store(target, to + 2 * at + LANES, second)


@inline
def _lay(
    source: Int8s, width: int, letters: Bytes, traits: Bytes, residues: Ints, group: int, room: tuple[Ints, Ints, Ints]
) -> None:
    """Put one residue into each lane of a column, or the mean of a `group` of POOLED with the state of their third.

    source: the library's vectors of this `width`, flattened. The loops are far faster if the width is a constant.
    residues: (LANES,) rows of the library's arrays, or -1 for padding.
    room: from `_room_to_lay`. Its column gets LANES letters, LANES states, and then LANES of each word of the vectors.
    """
    (space, factors, column), size = room, np.uint64(width)
    for lane in range(LANES):
        residue, to = residues[lane], np.uint64(lane) * size
        a = np.uint64(max(residue, 0)) * size
        b, c, d = a + size, a + size + size, a + size + size + size
        column[lane], column[LANES + lane] = _NO_LETTER, PADDING if residue < 0 else traits[residue + group // 2, 0]
        if residue < 0:
            for k in range(size):
                factors[to + k] = _BIAS
        elif group == 1:
            column[lane] = letters[residue]
            for k in range(size):
                factors[to + k] = np.int16(source[a + k]) + _BIAS
        else:
            for k in range(size):
                total = np.int16(np.int16(source[a + k]) + source[b + k] + source[c + k] + source[d + k] + 2)
                factors[to + k] = (total >> 2) + _BIAS
    # Each perfect shuffle moves a bit of the lane's number to the other end of a word's index, so these transpose.
    words, origin = LANES * width // PACKED, 0
    for turn in range(_SHUFFLES):
        target = words - origin
        if turn + 1 < _SHUFFLES:
            _shuffle(space, origin, space, target, words)
        else:
            _shuffle(space, origin, column, 2 * LANES, words)
        origin = target


@inline
def _without_vector(query: Ints, at: int, column: Ints, lettered: bool) -> Lanes:
    """What the query residue whose row starts at `at` gives to the states of a column, and to its letters."""
    score = look_up_8(query, at + _STATES, load(column, LANES))
    return score + look_up_24(query, at + _LETTERS, load(column, 0)) if lettered else score


@inline
def _scores(query: Ints, at: int, size: int, column: Ints, lettered: bool) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """_ROWS residues of a flattened query against a column. Their rows start at `at`, and have `size` words each."""
    a, b = _without_vector(query, at, column, lettered), _without_vector(query, at + size, column, lettered)
    c = _without_vector(query, at + 2 * size, column, lettered)
    d = _without_vector(query, at + 3 * size, column, lettered)
    for word in range(_VECTOR, size):
        words, own = load(column, (2 + word - _VECTOR) * LANES), at + word
        a = multiply_add(a, words, query[np.uint64(own)])
        b = multiply_add(b, words, query[np.uint64(own + size)])
        c = multiply_add(c, words, query[np.uint64(own + 2 * size)])
        d = multiply_add(d, words, query[np.uint64(own + 3 * size)])
    return a, b, c, d


@kernel
def side_by_side(traits: Bytes, starts: Ints, lengths: Ints, first: int, columns: int) -> tuple[Ints, Bytes]:
    """Some columns of templates in lanes, flattened, and padded to n cells, a multiple of LANES.

    starts, lengths: (lanes,), each template's first row in the library's (residues, 4) `traits`, and its length.

    Returns the cells' (n,) rows, with -1 for padding, and their (4, n) traits.
    """
    cells = columns * len(starts) + -(columns * len(starts)) % LANES
    residues, laid = np.full(cells, -1, np.int64), np.full((4, cells), PADDING, np.uint8)
    for lane, start in enumerate(starts):
        for j in range(max(first, 0), min(first + columns, lengths[lane])):
            at = (j - first) * len(starts) + lane
            residues[at] = start + j
            for k in range(4):
                laid[k, at] = traits[start + j, k]
    return residues, laid


@kernel
def pair_scores(query: Ints, dense: Int8s, letters: Bytes, traits: Bytes, residues: Ints, result: Ints) -> Ints:
    """(rows, n) int32: the score of each row of a `pack_query` with each of some template residues.

    dense: (residues, width), the library's `TemplateFeatures.vectors` or `profiles`.
    letters, traits: (residues,) and (residues, 4), its amino acids and `TemplateFeatures.traits`.
    residues: (n,) rows of those arrays, or -1 for padding. n is a multiple of LANES.
    result: one-dimensional int32, with room for the scores.
    """
    (rows, size), cells = query.shape, len(residues)
    flat, source, room = query.ravel(), dense.ravel(), _room_to_lay(query)
    for first in range(0, cells, LANES):
        _lay(source, dense.shape[1], letters, traits, residues[first : first + LANES], 1, room)
        for i in range(0, rows, _ROWS):
            for k, score in enumerate(_scores(flat, i * size, size, room[2], True)):
                store(result, (i + k) * cells + first, score)
    return result[: rows * cells].reshape(rows, cells)


@inline
def _cell(
    score: Lanes, opening: Lanes, extend: Lanes, carried: tuple[Lanes, Lanes, Lanes], running: Ints, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """One step of the local recurrence (see `align`).

    carried: down the column, H on the diagonal, the gap that runs down, and the best H so far. Returns the next.
    running: at `at`, this row's H in the column before and then the gap that leaves it across. Updated in place.
    """
    diagonal, down, best = carried
    left, across = load(running, at), load(running, at + LANES)
    value = larger(larger(larger(diagonal + score, spread(0)), across), down)
    opened = value - opening
    store(running, at, value)
    store(running, at + LANES, larger(opened, across - extend))
    return left, larger(opened, down - extend), larger(best, value)


@inline
def _first_residues(starts: Ints, lengths: Ints, group: int) -> Ints:
    """The first residue of each column of some templates, one template after another."""
    residues, at = np.empty(lengths.sum(), np.int64), 0
    for template, length in enumerate(lengths):
        for j in range(length):
            residues[np.uint64(at + j)] = starts[template] + group * j
        at += length
    return residues


@kernel
def best_local_scores(
    queries: Ints,
    edges: Ints,
    extends: Ints,
    dense: Int8s,
    letters: Bytes,
    traits: Bytes,
    starts: Ints,
    lengths: Ints,
    group: int,
) -> Ints:
    """(queries, templates) int32: the best local alignments' scores. Each template is read once for all the queries.

    queries: several `pack_query`, end to end. Query q has the rows from edges[q] to edges[q + 1].
    extends: (queries,), the cost of extending a gap. dense, letters, traits: as in `pair_scores`.
    starts, lengths: (templates,), each one's first row in those arrays, and its number of columns. There is a multiple
        of LANES of them, and those of like length should be neighbours.
    group: the residues in a column: 1, or POOLED for the prefilter, which ignores letters.
    """
    rows, size, templates = len(queries), _VECTOR + VECTOR_SIZE // PACKED, len(starts)
    flat, residues, best = queries.reshape(-1), np.empty(LANES, np.int64), np.zeros(len(extends) * templates, np.int32)
    source, room = dense.ravel(), _room_to_lay(queries)
    column = room[2]
    running, step = _aligned_zeros(2 * rows * LANES, flat), -(-LANES * _ROWS // max(rows, 1))
    for first in range(0, templates, LANES):
        running[:] = 0
        # Memory serves one template after another far faster than all lanes side by side, so the next are read ahead.
        following = slice(first + LANES, first + 2 * LANES)
        ahead, read = _first_residues(starts[following], lengths[following], group), 0
        for j in range(lengths[first : first + LANES].max()):
            for lane in range(LANES):
                residues[lane] = starts[first + lane] + group * j if j < lengths[first + lane] else -1
            _lay(source, VECTOR_SIZE, letters, traits, residues, group, room)
            gap_kinds = load(column, LANES) + spread(_OPENINGS - _STATES)
            for q in range(len(extends)):
                carried, extend = (spread(0), spread(0), load(best, q * templates + first)), spread(extends[q])
                for i in range(edges[q], edges[q + 1], _ROWS):
                    for _ in range(min(step, len(ahead) - read)):
                        residue, read = ahead[np.uint64(read)], read + 1
                        prefetch(traits, 4 * residue)
                        for k in range(POOLED):
                            prefetch(source, (residue + min(k, group - 1)) * VECTOR_SIZE)
                    scores = _scores(flat, i * size, size, column, group == 1)
                    for k in range(_ROWS):
                        opening = look_up_8(flat, (i + k) * size + _STATES, gap_kinds)
                        carried = _cell(scores[k], opening, extend, carried, running, 2 * (i + k) * LANES)
                store(best, q * templates + first, carried[2])
    return best.reshape(len(extends), templates)


@kernel
def best_sequence_scores(query: Ints, extend: int, letters: Bytes, starts: Ints, lengths: Ints) -> Ints:
    """(templates,): `best_local_scores` by letters alone, for one query without vectors whose gaps ignore states."""
    (rows, size), flat, best = query.shape, query.ravel(), np.zeros(len(starts), np.int32)
    column, running = np.empty(LANES, np.int32), _aligned_zeros(2 * rows * LANES, query)
    for first in range(0, len(starts), LANES):
        running[:] = 0
        for j in range(lengths[first : first + LANES].max()):
            for lane in range(LANES):
                column[lane] = letters[starts[first + lane] + j] if j < lengths[first + lane] else _NO_LETTER
            own, carried = load(column, 0), (spread(0), spread(0), load(best, first))
            for i in range(rows):
                score, opening = look_up_24(flat, i * size + _LETTERS, own), spread(query[i, _OPENINGS])
                carried = _cell(score, opening, spread(extend), carried, running, 2 * i * LANES)
            store(best, first, carried[2])
    return best


@kernel
def add_differences(scores: Ints, query: Bytes, traits: Bytes, weights: Floats) -> None:
    """Eq 2's three terms E(x, y) = 1 - 2 |x - y|: subtract weight * |x - y| from each score, in place.

    The constant 1 is already in the vectors. Differences of bytes wrap round, as those of angles must.

    scores: (Q, n) int32, for the n cells of the flattened (columns, lanes).
    query: (Q, 3), its accessibility, phi and psi, from `pack_traits`.
    traits: (4, n), the cells' `TemplateFeatures.traits`.
    weights: (3,) float32, the cost of one byte's difference in each of the three.
    """
    cells = scores.shape[1]
    state, area, phi, psi = traits[0], traits[1], traits[2], traits[3]
    by_area, by_phi, by_psi = weights[0], weights[1], weights[2]
    for i in range(len(scores)):
        query_area, query_phi, query_psi, row = query[i, 0], query[i, 1], query[i, 2], scores[i]
        for at in range(cells):
            cost = by_area * abs(np.float32(np.int8(area[at] - query_area)))
            cost += by_phi * abs(np.float32(np.int8(phi[at] - query_phi)))
            cost += by_psi * abs(np.float32(np.int8(psi[at] - query_psi)))
            row[at] -= np.int32(cost * np.float32(state[at] != PADDING))


@kernel
def add_neighbours(scores: Ints, states: Bytes, lanes: int, space: Ints) -> Ints:
    """Eq 3 and 4, the neighbourhood effect: S(i, j) + (S(i - 1, j - 1) + S(i + 1, j + 1)) / 2, rounded down.

    scores: (Q, columns * lanes) int32. states: (columns * lanes,), which mark the padding that must stay zero.
    space: one-dimensional int32, with room for the result.

    Returns (Q, (columns - 2) * lanes) scores, since the first and last columns serve only as neighbours.
    """
    rows, cells = scores.shape[0], scores.shape[1] - 2 * lanes
    result, blank = space[: rows * cells].reshape(rows, cells), np.zeros(cells, np.int32)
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
        _aligned_zeros(columns * lanes, running).reshape(columns, lanes),
        _aligned_zeros(columns * lanes, running).reshape(columns, lanes),
    )
    across, diagonal = _aligned_zeros(lanes, running), _aligned_zeros(lanes, running)
    best = _aligned_zeros(lanes, running)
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
