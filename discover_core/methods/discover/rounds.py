"""Spending stage 2's work only where it can change the answer.

The shortlist is taken in rounds, in stage 1's order. The first round's templates, the finalists, are all aligned. A
later template gets one iteration, and is dropped unless its score then would place it among the leaders. The search
ends when the deeper half of what it has seen holds no contender. Training logs what that loses on its own lists.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from discover_core.work import in_threads

T = TypeVar("T")
_LEADERS, _LEAST_SHARE = 10, 0.5
"""The leaders have the so many best scores, or half as many as the finalists if that is fewer. A contender is a leader
with at least this share of the very best."""


def in_rounds(
    templates: Sequence[int], finalists: int, attempt: Callable[[float, int], tuple[float, T | None]], threads: int = 1
) -> dict[int, T]:
    """The finished alignments by template. Each round doubles the depth.

    `attempt(least, template)` gives its score after one iteration, and its alignment if that score reaches `least`.
    """
    scores: list[float] = []
    found, least = dict[int, T](), -np.inf
    while turn := templates[len(scores) : max(finalists, 2 * len(scores))]:
        results = in_threads(partial(attempt, least), turn, threads)
        for template, (score, match) in zip(turn, results, strict=True):
            scores.append(score)
            if match is not None:
                found[template] = match
        least = min(sorted(scores)[-min(_LEADERS, (finalists + 1) // 2) :])
        if max(scores[len(scores) // 2 :]) < max(least, _LEAST_SHARE * max(scores)):
            break
    return found
