"""Running the stage 1 recurrence over a library, in blocks of templates of like length."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bytes, Ints
from discover_core.kernels import scan
from discover_core.work import in_threads

LANES = 64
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


def column_ranges(rows: int, columns: int, lanes: int) -> list[tuple[int, int]]:
    """The first and last-plus-one column of each chunk."""
    step = max(_CELLS // (rows * lanes), 12)
    return [(first, min(first + step, columns)) for first in range(0, columns, step)]


def best_scores(
    starts: Ints,
    lengths: Ints,
    chunks: Callable[[Ints, Ints], Iterable[Chunks]],
    recurrences: Sequence[Recurrence],
    threads: int,
    lanes: int = LANES,
) -> Ints:
    """(queries, templates) best scores. From the starts and lengths of a block's lanes, `chunks` gives each query's."""
    order = np.argsort(-lengths, kind="stable")
    laid = [np.pad(values[order], (0, -len(order) % lanes)).reshape(-1, lanes) for values in (starts, lengths)]

    def score(block: int) -> list[Ints]:
        best = []
        for own, (opening, extend, local, bits) in zip(
            chunks(laid[0][block], laid[1][block]), recurrences, strict=True
        ):
            running = scan.start(len(opening), lanes, opening.dtype.type)
            for scores, states in own:
                scan.advance(scores, bits, states, opening, extend, local, running)
            best.append(scan.finish(running))
        return best

    result = np.zeros((len(recurrences), len(order)), np.int64)
    for block, scores in enumerate(in_threads(score, range(len(laid[0])), threads)):
        templates = order[block * lanes : (block + 1) * lanes]
        result[:, templates] = np.array(scores)[:, : len(templates)]
    return result
