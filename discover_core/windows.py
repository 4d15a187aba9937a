"""Cutting a long sequence into overlapping windows, since ESM-2 was trained on at most 1,022 residues."""

import numpy as np

LONGEST_WINDOW = 1000
"""A sequence of up to this length is one window."""
_WINDOW, _OVERLAP = 800, 300
"""The most that a longer one's windows hold. Any domain of up to _OVERLAP residues lies whole in one of them."""


def windows(length: int) -> list[tuple[int, int]]:
    """Each window's first and last-plus-one residue.

    >>> windows(1500)
    [(0, 700), (400, 1100), (800, 1500)]
    """
    pieces = 1 if length <= LONGEST_WINDOW else -(-(length - _OVERLAP) // (_WINDOW - _OVERLAP))
    edges = np.linspace(0, length - _OVERLAP, pieces + 1).astype(int).tolist()
    return [(first, last + _OVERLAP) for first, last in zip(edges, edges[1:], strict=False)]
