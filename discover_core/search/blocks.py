"""Running the stage 1 recurrence over a library, in blocks of templates of like length."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bytes, Int8s, Ints
from discover_core.kernels import scan
from discover_core.work import in_threads

LANES = 64
_TASK = 512
"""The templates that a thread takes at a time in `local_scores`."""
_CELLS = 600_000
"""Scores are made and used in chunks of about this many. More leave the cache, and fewer make threads wait."""

Chunks = Iterable[tuple[Ints, Bytes]]
"""Consecutive (query, columns, lanes) scores, each with its (columns, lanes) states."""


class Recurrence(NamedTuple):
    """The arguments of `scan.advance` that stay the same for a query. The costs' type is the sums' type."""

    opening: Ints
    extend: int
    local: bool
    bits: int = 0


class LocalQuery(NamedTuple):
    """A query for `local_scores`."""

    rows: Ints
    """From `scan.pack_query`."""
    extend: int


def _by_length(
    score: Callable[[Ints, Ints], Ints], queries: int, starts: Ints, lengths: Ints, size: int, threads: int
) -> Ints:
    """(queries, templates), from `score(starts, lengths)` of `size` templates at a time, filled up with empty ones."""
    order = np.argsort(-lengths, kind="stable")
    laid = [np.pad(one[order].astype(np.int64), (0, -len(order) % size)).reshape(-1, size) for one in (starts, lengths)]
    result = np.zeros((queries, len(order)), np.int64)
    for block, scores in enumerate(in_threads(lambda both: score(*both), zip(*laid, strict=True), threads)):
        templates = order[block * size : (block + 1) * size]
        result[:, templates] = scores[..., : len(templates)]
    return result


def local_scores(
    queries: Sequence[LocalQuery],
    residues: tuple[Int8s, Bytes, Bytes],
    starts: Ints,
    lengths: Ints,
    threads: int = 1,
    group: int = 1,
) -> Ints:
    """(queries, templates), by `scan.best_local_scores`. `residues` are the library's vectors, letters and traits."""
    rows, edges = np.concatenate([one.rows for one in queries]), np.cumsum([0, *(len(one.rows) for one in queries)])
    extends = np.array([one.extend for one in queries])

    def score(own_starts: Ints, own_lengths: Ints) -> Ints:
        return scan.best_local_scores(rows, edges, extends, *residues, own_starts, own_lengths, group)

    return _by_length(score, len(queries), starts, lengths, _TASK, threads)


def sequence_scores(scores: Ints, opening: int, extend: int, letters: Bytes, starts: Ints, lengths: Ints) -> Ints:
    """(templates,) Smith and Waterman's scores, for a query with these (Q, letters) scores."""
    query = scan.pack_query(np.zeros((len(scores), 0), np.int8), scores, 0, opening)
    return _by_length(partial(scan.best_sequence_scores, query, extend, letters), 1, starts, lengths, LANES, 1)[0]


def best_scores(
    starts: Ints, lengths: Ints, chunks: Callable[[Ints, Ints, int], Chunks], recurrence: Recurrence, threads: int
) -> Ints:
    """(templates,) under any recurrence. `chunks` takes a block's starts and lengths, and a chunk's columns."""
    opening, extend, local, bits = recurrence

    def score(own_starts: Ints, own_lengths: Ints) -> Ints:
        running = scan.start(len(opening), LANES, opening.dtype.type)
        for scores, states in chunks(own_starts, own_lengths, max(_CELLS // (len(opening) * LANES), 12)):
            scan.advance(scores, bits, states, opening, extend, local, running)
        return scan.finish(running)

    return _by_length(score, 1, starts, lengths, LANES, threads)[0]
