"""A sequence to thread."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    """A sequence to thread, or the reason why it cannot be."""

    name: str
    sequence: str
    problem: str = ""
