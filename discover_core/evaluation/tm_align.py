"""TM-align (Zhang and Skolnick 2005), through tmtools (GPL-3): training's reference and the benchmark's oracle."""

import threading

import tmtools

from discover_core.records import Alignment, Chain

_ONE_AT_A_TIME = threading.Lock()
"""tmtools deadlocks when two threads make its first call at once. It holds the GIL anyway, so no speed is lost."""


def tm_align(first: Chain, second: Chain, *, close: bool = True) -> tuple[Alignment, float, float]:
    """Align two chains by structure. With `close`, keep only the pairs that are within 5 Å once superposed.

    Returns the alignment, with `first` as its query, and the TM-scores by the first chain's length and by the second's.
    """
    traces = first.trace.astype(float), second.trace.astype(float)
    with _ONE_AT_A_TIME:
        result = tmtools.tm_align(*traces, first.sequence, second.sequence)
    whole = Alignment.from_rows(result.seqxA, result.seqyA)
    kept = [mark == ":" or not close for mark in result.seqM if mark != " "]
    return Alignment(whole.query, whole.template, whole.pairs[kept]), result.tm_norm_chain1, result.tm_norm_chain2
