"""Rows of numbers in text files. Like the parsers that use them, these raise ValueError with the cause."""

import re
from collections.abc import Sequence

import numpy as np

from discover_core.alphabet import RARE_LETTERS
from discover_core.arrays import Floats


def split_rows(lines: list[str]) -> list[list[str]]:
    """The cells of each line that is neither blank nor a comment, split at blanks or semicolons, or else at commas."""
    rows = (line.replace(";", " ").strip() for line in lines)
    return [(row.replace(",", " ") if "." in row else row).split() for row in rows if row and row[0] != "#"]


def as_numbers(rows: Sequence[Sequence[str]], width: int | None = None) -> Floats:
    """Rows of one width as a matrix of finite numbers."""
    if not rows:
        raise ValueError("there are no rows of numbers")
    for number, row in enumerate(rows, 1):
        if len(row) != (width := width or len(rows[0])):
            raise ValueError(f"row {number} has {len(row)} numbers where {width} are expected: {' '.join(row)[:40]!r}")
    values = np.array(rows, dtype=float)
    if not np.abs(values).max(initial=0) < 1e9:
        raise ValueError("a number is NaN, or far too large")
    return values


def residue_rows(rows: list[list[str]]) -> tuple[str, list[list[str]]]:
    """Of the rows that start with a position and a letter: the sequence, and the cells that follow."""
    rows = [row for row in rows if len(row) > 2 and row[0].isdecimal() and re.fullmatch("[A-Za-z]", row[1])]
    for expected, row in enumerate(rows, 1):
        if int(row[0]) != expected:
            raise ValueError(f"residue {row[0]} stands where residue {expected} is expected")
    return "".join(row[1] for row in rows).upper().translate(RARE_LETTERS), [row[2:] for row in rows]


def as_shares(weights: Floats) -> Floats:
    """Each row scaled to sum to one. A row of zeros becomes even."""
    if not ((weights >= 0) & (weights < 1e30)).all():
        raise ValueError("a probability is negative or not a number")
    weights = weights + 1e-9
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)
