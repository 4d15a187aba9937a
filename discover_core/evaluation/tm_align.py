"""TM-align, through tmtools (GPL-3): the reference for training pairs and the benchmark's oracle."""

import tmtools

from discover_core.records import Alignment, Chain


def tm_align(first: Chain, second: Chain) -> tuple[Alignment, float, float]:
    """The pairs within 5 Å, and the TM-score by the first chain's length and by the second's."""
    result = tmtools.tm_align(first.trace.astype(float), second.trace.astype(float), first.sequence, second.sequence)
    whole = Alignment.from_rows(result.seqxA, result.seqyA)
    close = [mark == ":" for mark in result.seqM if mark != " "]
    return Alignment(whole.query, whole.template, whole.pairs[close]), result.tm_norm_chain1, result.tm_norm_chain2
