"""Running the stage 1 recurrence over a library, in blocks of templates of like length."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels import scan
from discover_core.work import in_threads

LANES = 64
_CELLS = 200_000
"""Scores are made and used in chunks of about this many, which stay in cache."""

Chunks = Iterable[tuple[Array, Array]]
"""Consecutive (query, columns, lanes) scores, each with its (columns, lanes) states."""


class Recurrence(NamedTuple):
    """The arguments of `scan.advance` that stay the same for a query. The costs' type is the sums' type."""

    opening: Array
    extend: Array
    local: bool
    bits: int = 0


def column_ranges(rows: int, columns: int, lanes: int) -> list[tuple[int, int]]:
    """The first and last-plus-one column of each chunk."""
    step = max(_CELLS // (rows * lanes), 12)
    return [(first, min(first + step, columns)) for first in range(0, columns, step)]


def best_scores(
    starts: Array, lengths: Array, chunks: Callable[[Array, Array], Chunks], recurrence: Recurrence, threads: int
) -> Array:
    """Each template's best score. `chunks` gets the starts and lengths of a block's lanes."""
    opening, extend, local, bits = recurrence

    def score(block: Array) -> Array:
        spare = (0, LANES - len(block))
        running = scan.start(opening.shape[1], LANES, opening.dtype.type)
        for scores, states in chunks(np.pad(starts[block], spare), np.pad(lengths[block], spare)):
            scan.advance(scores, bits, states, opening, extend, local, running)
        return scan.finish(running)[: len(block)]

    order = np.argsort(-lengths, kind="stable")
    blocks = [order[first : first + LANES] for first in range(0, len(order), LANES)]
    result = np.zeros(len(order), np.int64)
    for block, scores in zip(blocks, in_threads(score, blocks, threads), strict=True):
        result[block] = scores
    return result
