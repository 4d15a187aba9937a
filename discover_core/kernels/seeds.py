"""BLAST's first steps (Altschul et al. 1997): two word hits on one diagonal, extended without gaps."""

import numpy as np

from discover_core.arrays import Bytes, Ints
from discover_core.kernels.options import inline, kernel

WORD, ALPHABET = 3, 21
_WINDOW, _DROP = 40, 16
"""Two hits count if they lie within so many residues. An extension ends this far below its best score."""


@inline
def _extend(scores: Ints, letters: Bytes, i: int, j: int, step: int) -> tuple[int, int]:
    """The best sum along the diagonal from (i, j) in one direction, and the template residue at which it stopped."""
    total, best = 0, 0
    while 0 <= i < len(scores) and 0 <= j < len(letters) and total > best - _DROP:
        total += scores[i, letters[j]]
        best, i, j = max(best, total), i + step, j + step
    return best, j


@kernel
def best_segments(scores: Ints, offsets: Ints, positions: Ints, letters: Bytes, starts: Ints, lengths: Ints) -> Ints:
    """(templates,): the score of each template's best ungapped segment that two word hits lead to, or 0.

    scores: (Q, ALPHABET), of each query residue against each letter. offsets, positions: for the word with the number
    w, `positions[offsets[w] : offsets[w + 1]]` are the last residues of the query's words that score well against it.
    letters: the whole library's. starts, lengths: of the templates within those.
    """
    size = 1
    while size < len(scores) + _WINDOW:
        size *= 2
    last = np.full(size, -_WINDOW, np.int64)  # By diagonal: the clock at its last hit, or where an extension stopped.
    best, clock = np.zeros(len(starts), np.int32), 0
    for template in range(len(starts)):
        own = letters[starts[template] : starts[template] + lengths[template]]
        for j in range(WORD - 1, len(own)):
            word = (np.int64(own[j - 2]) * ALPHABET + own[j - 1]) * ALPHABET + own[j]
            for at in range(offsets[word], offsets[word + 1]):
                diagonal = (clock + j - positions[at]) & (size - 1)
                apart = clock + j - last[diagonal]
                if apart >= _WINDOW:
                    last[diagonal] = clock + j
                elif apart >= WORD:
                    back = _extend(scores, own, positions[at], j, -1)[0]
                    forth, stop = _extend(scores, own, positions[at] + 1, j + 1, 1)
                    best[template], last[diagonal] = max(best[template], back + forth), clock + stop
        clock += len(own) + _WINDOW
    return best
