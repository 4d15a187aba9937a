"""TM-align, through tmtools (GPL-3): the reference for training pairs and the benchmark's oracle."""

import threading

import tmtools

from discover_core.records import Alignment, Chain

_ONE_AT_A_TIME = threading.Lock()
"""tmtools deadlocks when two threads make its first call at once. It holds the GIL anyway, so no speed is lost."""


def tm_align(first: Chain, second: Chain, *, close: bool = True) -> tuple[Alignment, float, float]:
    """The pairs, or the `close` ones within 5 Å, and the TM-score by the first chain's length and by the second's."""
    traces = first.trace.astype(float), second.trace.astype(float)
    with _ONE_AT_A_TIME:
        result = tmtools.tm_align(*traces, first.sequence, second.sequence)
    whole = Alignment.from_rows(result.seqxA, result.seqyA)
    kept = [mark == ":" or not close for mark in result.seqM if mark != " "]
    return Alignment(whole.query, whole.template, whole.pairs[kept]), result.tm_norm_chain1, result.tm_norm_chain2
