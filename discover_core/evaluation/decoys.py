"""Decoy sequences, made from real ones, for which any confident hit is false."""

import numpy as np

KINDS = ("shuffled", "low complexity", "repeats")


def make_decoy(sequence: str, kind: str, random: np.random.Generator) -> str:
    """A decoy as long as the sequence, of one of KINDS.

    shuffled: the same letters in another order. low complexity: random draws from two to five of its residues.
    repeats: a motif of one to twelve of its residues, over and over.
    """
    letters = random.permutation(list(sequence))
    if kind == "low complexity":
        letters = random.choice(letters[: random.integers(2, 6)], len(letters))
    elif kind == "repeats":
        letters = np.resize(letters[: random.integers(1, 13)], len(letters))
    return "".join(letters)
