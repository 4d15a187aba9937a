"""Plain sequence similarity, as blastp measures it, so that no learned score or prefilter can lose a close homologue.

Scores are BLOSUM62's, with gaps of 11 and 1. A match's `surprise` is minus the log of its E-value for that one pair.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from discover_core.alphabet import UNKNOWN, blosum62, encode
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.kernels.align import local_alignment
from discover_core.kernels.seeds import ALPHABET, AT_ONCE, WORD, best_segments
from discover_core.library.store import Structures
from discover_core.search.blocks import sequence_scores
from discover_core.search.scores import SECTION

_GAPS = 11, 1
_GAPPED, _UNGAPPED = (0.267, 0.041), (0.318, 0.134)
"""Karlin and Altschul's lambda and K."""
_WORD_SCORE, _SEGMENT_SURPRISE = 12, 4.0
"""The least score of two words that make a hit, and the least surprise of a segment that earns a full alignment."""
_LARGEST_EVALUE = 0.01
_ALIGNED_IN_SECTION = 100
"""Of each section's templates, at most so many are aligned, whichever parts the library is searched in."""


def _surprise(score: Floats | Ints | float, cells: Ints | int, statistics: tuple[float, float]) -> Floats:
    return statistics[0] * np.asarray(score) - np.log(statistics[1] * np.asarray(cells))


class SequenceMatch(NamedTuple):
    """The best local alignment of two sequences."""

    surprise: float
    pairs: Ints
    identical: int


def sequence_match(query: Bytes, template: Bytes, blosum: Floats) -> SequenceMatch:
    """Of two encoded sequences, given `blosum`, their (query, template) float32 scores."""
    score, pairs = local_alignment(blosum, *_GAPS)
    own, other = query[pairs[:, 0]], template[pairs[:, 1]]
    identical = int(np.count_nonzero((own == other) & (own != UNKNOWN)))
    return SequenceMatch(float(_surprise(score, blosum.size, _GAPPED)), pairs, identical)


def _word_table(scores: Ints) -> tuple[Ints, Ints]:
    """The `offsets` and `positions` of `best_segments`."""
    first, second, third = (scores[at : len(scores) - WORD + 1 + at].T.astype(np.int8) for at in range(WORD))
    words, starts = np.divmod(
        np.flatnonzero(first[:, None, None] + second[:, None] + third >= _WORD_SCORE), max(first.shape[1], 1)
    )
    positions = np.pad(starts + WORD - 1, (0, AT_ONCE))
    return np.searchsorted(words, np.arange(ALPHABET**WORD + 1)).astype(np.uint32), positions.astype(np.int32)


def similar_templates(sequence: str, library: Structures, templates: Ints, searched: int) -> tuple[Ints, Floats]:
    """The `templates` that match at an E-value under 0.01 among `searched`, best first, and their surprises."""
    query = encode(sequence)
    scores, lengths = blosum62()[query], library.lengths[templates]
    segments = best_segments(scores, *_word_table(scores), library.letters, library.starts[templates], lengths)
    rough = _surprise(segments, len(query) * lengths, _UNGAPPED)
    passing = templates[rough > _SEGMENT_SURPRISE][np.argsort(-rough[rough > _SEGMENT_SURPRISE], kind="stable")]
    sections = itertools.groupby(sorted(passing.tolist(), key=lambda at: at // SECTION), lambda at: at // SECTION)
    chosen = np.array([at for _, own in sections for at in itertools.islice(own, _ALIGNED_IN_SECTION)], int)
    lengths = library.lengths[chosen]
    best = sequence_scores(scores, *_GAPS, library.letters, library.starts[chosen], lengths)
    surprises = _surprise(best, len(query) * lengths, _GAPPED)
    order = np.lexsort((chosen, -surprises))[: np.count_nonzero(surprises > np.log(searched / _LARGEST_EVALUE))]
    return chosen[order], surprises[order]


def matched_stretches(sequence: str, library: Structures, templates: Ints, searched: int) -> Iterator[tuple[str, Ints]]:
    """The id and the query's residues of each match to these templates, best first and without overlap.

    Each copy of a repeat has its own.
    """
    query = encode(sequence)
    weights = blosum62()[query].astype(np.float32)
    waiting = dict.fromkeys(templates.tolist(), np.inf)  # Masking only lowers a match, so an old surprise is a bound.
    while waiting:
        best = max(waiting, key=waiting.__getitem__)
        own = library.letters[library.span(best)]
        match = sequence_match(query, own, weights.take(own, axis=1))
        waiting[best] = match.surprise
        if match.surprise <= np.log(searched / _LARGEST_EVALUE) or not len(match.pairs):
            del waiting[best]
        elif match.surprise == max(waiting.values()):
            weights[match.pairs[0, 0] : match.pairs[-1, 0] + 1] = -100
            yield library.names[best], np.arange(match.pairs[0, 0], match.pairs[-1, 0] + 1)
