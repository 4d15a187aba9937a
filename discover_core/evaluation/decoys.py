"""Sequences that fold into nothing, made from real ones."""

import numpy as np

KINDS = ("shuffled", "low complexity", "repeats")


def make_decoy(sequence: str, kind: str, random: np.random.Generator) -> str:
    """Of the same length: its letters shuffled, two to five of them at random, or up to twelve of them repeated."""
    letters = random.permutation(list(sequence))
    if kind == "low complexity":
        letters = random.choice(letters[: random.integers(2, 6)], len(letters))
    elif kind == "repeats":
        letters = np.resize(letters[: random.integers(1, 13)], len(letters))
    return "".join(letters)
