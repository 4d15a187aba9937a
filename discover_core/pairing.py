"""Matching a sequence with a structure or another file of the same protein."""

from pathlib import Path

import numpy as np

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Ints
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import read_alignment
from discover_core.kernels.align import Gaps, best_alignment
from discover_core.records import Alignment, Chain
from discover_core.records.inputs import Geometry, Input


def pair_residues(sequence: str, chain: Chain, positions: Ints | None = None) -> Alignment:
    """Align a sequence with a chain of the same protein. Either may lack stretches of the other.

    positions: the sequence's own `Chain.positions`, if it comes from a structure with breaks.

    Returns the alignment, with the chain as its template. A gap is cheaper at a chain break, so where a letter could
    lie on either side of a gap, the structure decides.
    """
    letters, chain_letters = encode(sequence)[:, None], encode(chain.sequence)
    scores = np.where((letters == UNKNOWN) | (chain_letters == UNKNOWN), 0.5, np.where(letters == chain_letters, 2, -2))
    breaks = np.diff(chain.positions, append=0) > 1
    sequence_breaks = np.diff(np.arange(len(sequence)) if positions is None else positions, append=0) > 1
    # The aligner's template "states" here mark the chain's breaks: a gap opens for 1 at a break, and for 6 elsewhere.
    skip_sequence = np.tile([6, 1, 0], (len(sequence), 1))
    skip_chain = np.repeat(np.where(sequence_breaks, 1, 6)[:, None], 3, axis=1)
    pairs = best_alignment(scores, breaks.astype(np.uint8), Gaps(skip_sequence, skip_chain, 2**-7), local=False)[1]
    return Alignment(sequence, chain.sequence, pairs)


def same_protein(sequence: str, other: str) -> bool:
    """Whether two sequences have the same length and letters, where X matches any letter."""
    return len(sequence) == len(other) and all(a == b or "X" in (a, b) for a, b in zip(sequence, other, strict=True))


def check_match(path: Path | str, found: Input, sequence: str, owner: str = "the query") -> None:
    """Raise DiscoverError, naming the first difference, if a user's file was made for another sequence.

    found: what was read from `path`. If it holds no sequence, only its length is checked.
    sequence, owner: what it should match, and what the message calls that.
    """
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
    """Read a user's pairwise alignment, and return it as one of the whole query `sequence` with the template `chain`.

    The first row may be a part of the query. The second may be a part of the template, or hold residues that the
    structure lacks, whose pairs are dropped. Raises DiscoverError if a row is of another protein.
    """
    given = read_alignment(path)
    if (offset := sequence.find(given.query)) < 0:
        raise DiscoverError(f"{path}: the first row is neither the query nor a part of it")
    observed = pair_residues(given.template, chain)
    if observed.identical.sum() < 0.9 * min(len(given.template), len(chain)):
        raise DiscoverError(f"{path}: the second row is not the sequence of {chain.name}")
    return Alignment(sequence, given.template, given.pairs + (offset, 0)).then(observed)
