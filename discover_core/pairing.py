"""Matching a sequence with a structure or another file of the same protein."""

from pathlib import Path

import numpy as np

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import read_alignment
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.records import Alignment, Chain
from discover_core.records.inputs import Geometry, Input


def pair_residues(sequence: str, chain: Chain, positions: Array | None = None) -> Alignment:
    """The same residues in a sequence and in a chain, either of which may lack stretches of the other.

    A gap is cheap at a chain break, which settles the side of it that an ambiguous letter belongs to.
    `positions` shows the sequence's own breaks.
    """
    own, other = encode(sequence)[:, None], encode(chain.sequence)
    scores = np.where((own == UNKNOWN) | (other == UNKNOWN), 0.5, np.where(own == other, 2, -2))
    breaks = np.diff(chain.positions, append=0) > 1
    own_breaks = np.diff(np.arange(len(sequence)) if positions is None else positions, append=0) > 1
    skip_own = np.tile([6, 1, 0], (len(sequence), 1))
    skip_other = np.repeat(np.where(own_breaks, 1, 6)[:, None], 3, axis=1)
    pairs = best_alignment(scores, breaks.astype(np.uint8), Gaps(skip_own, skip_other, 2**-7), local=False)[1]
    return Alignment(sequence, chain.sequence, pairs)


def same_protein(sequence: str, other: str) -> bool:
    """X matches any letter."""
    return len(sequence) == len(other) and all(a == b or "X" in (a, b) for a, b in zip(sequence, other, strict=True))


def check_match(path: Path | str, found: Input, sequence: str, owner: str = "the query") -> None:
    """Refuse a file that was made for another sequence."""
    short = isinstance(found, Geometry) and found.may_be_longer and len(found) <= len(sequence)
    if short or (same_protein(found.sequence, sequence) if found.sequence else len(found) == len(sequence)):
        return
    message = f"{path} does not match {owner}: it has {len(found)} residues and {owner} has {len(sequence)}"
    if found.sequence:
        shared = min(len(found), len(sequence))
        at = next((n for n in range(shared) if not same_protein(found.sequence[n], sequence[n])), shared)
        letters = " against ".join(side[at : at + 1] or "the end" for side in (found.sequence, sequence))
        message += f"; the first difference is at position {at + 1}, {letters}"
    raise DiscoverError(message)


def fit_alignment(path: Path, sequence: str, chain: Chain) -> Alignment:
    """A user's alignment, whose rows may be parts of the sequences, or hold residues that the structure lacks."""
    given = read_alignment(path)
    if (offset := sequence.find(given.query)) < 0:
        raise DiscoverError(f"{path}: the first row is neither the query nor a part of it")
    observed = pair_residues(given.template, chain)
    if observed.identical.sum() < 0.9 * min(len(given.template), len(chain)):
        raise DiscoverError(f"{path}: the second row is not the sequence of {chain.name}")
    return Alignment(sequence, given.template, given.pairs + (offset, 0)).then(observed)
