"""BLAST's first steps (Altschul et al. 1997): two word hits on one diagonal, extended without gaps."""

import numpy as np

from discover_core.arrays import Bytes, Ints
from discover_core.kernels.options import inline, kernel

WORD, ALPHABET = 3, 21
AT_ONCE, _STRETCH = 4, 256
_WINDOW, _DROP = 40, 16
"""Two hits count if they lie within so many residues. An extension ends this far below its best score."""


@inline
def _extend(scores: Ints, letters: Bytes, i: int, j: int, step: int) -> tuple[int, int]:
    """The best sum along the diagonal from (i, j) in one direction, and the template residue at which it stopped."""
    total, best = 0, 0
    while 0 <= i < len(scores) and 0 <= j < len(letters) and total > best - _DROP:
        total += scores[np.uint64(i), letters[np.uint64(j)]]
        best, i, j = max(best, total), i + step, j + step
    return best, j


@inline
def _find_hits(offsets: Ints, positions: Ints, letters: Bytes, first: int, in_query: Ints, in_template: Ints) -> int:
    """List the hits of the words that end in a stretch of a template, and return their number.

    Few words have over AT_ONCE hits. So many are copied whether or not they count, which spares a branch that the
    processor could not predict.
    """
    count = np.uint64(0)
    for j in range(np.uint64(first), np.uint64(min(first + _STRETCH, len(letters)))):
        before = np.uint64(letters[j - np.uint64(2)]) * np.uint64(ALPHABET) + letters[j - np.uint64(1)]
        word = before * np.uint64(ALPHABET) + letters[j]
        start, number = np.uint64(offsets[word]), np.uint64(offsets[word + np.uint64(1)] - offsets[word])
        for k in range(np.uint64(AT_ONCE)):
            in_query[count + k], in_template[count + k] = positions[start + k], j
        for k in range(np.uint64(AT_ONCE), number):
            in_query[count + k], in_template[count + k] = positions[start + k], j
        count += number
    return int(count)


@kernel
def best_segments(scores: Ints, offsets: Ints, positions: Ints, letters: Bytes, starts: Ints, lengths: Ints) -> Ints:
    """(templates,): the score of each template's best ungapped segment that two word hits lead to, or 0.

    scores: (Q, ALPHABET), of each query residue against each letter. offsets, positions: for the word with the number
    w, `positions[offsets[w] : offsets[w + 1]]` are the last residues of the query's words that score well against it.
    AT_ONCE more positions of any value follow the last.
    letters: the whole library's. starts, lengths: of the templates within those.
    """
    size = 1
    while size < len(scores) + _WINDOW:
        size *= 2
    last = np.full(size, -_WINDOW, np.int64)  # By diagonal: the clock at its last hit, or where an extension stopped.
    in_query, in_template = np.empty((2, _STRETCH * len(scores) + AT_ONCE), np.int32)
    best, clock = np.zeros(len(starts), np.int32), 0
    for template in range(len(starts)):
        own = letters[starts[template] : starts[template] + lengths[template]]
        for first in range(WORD - 1, len(own), _STRETCH):
            for hit in range(_find_hits(offsets, positions, own, first, in_query, in_template)):
                i, j = in_query[hit], in_template[hit]
                diagonal = np.uint64((clock + j - i) & (size - 1))
                apart = clock + j - last[diagonal]
                last[diagonal] += apart * (apart >= _WINDOW)
                if np.uint64(apart - WORD) < np.uint64(_WINDOW - WORD):
                    back, (forth, stop) = _extend(scores, own, i, j, -1)[0], _extend(scores, own, i + 1, j + 1, 1)
                    best[template], last[diagonal] = max(best[template], back + forth), clock + stop
        clock += len(own) + _WINDOW
    return best
