"""A sequence to thread."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    """A sequence to thread, or the reason why it cannot be."""

    name: str
    sequence: str
    problem: str = ""
    """Why it cannot be threaded. Empty for a usable query."""
    description: str = ""
    """What follows the name in its header."""
    msa: str = ""
    """The path of the multiple alignment that it was read from, if it was."""
