"""What stage 1 asks of a method."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field

from discover_core.config import Settings

if TYPE_CHECKING:
    from discover_core.features.query import QueryFeatures
    from discover_core.search.scorer import Scorer

LARGE = 15_000
"""The prefilter is for searches of at least this many templates."""


class Scan(Settings):
    """A way to score a query residue against a template residue, with its settings."""

    vectors: str
    """The name of this kind of score."""
    neighbourhood: bool
    """Whether a pair's score includes those of its neighbours on the diagonal (Eq 4)."""
    shortlist: int = Field(ge=1, le=100_000)
    """How many templates reach stage 2."""
    group_copies: bool = True
    """Whether identical and nearly identical templates are searched as one, which lists the others."""
    similar: int = Field(default=0, ge=0, le=100_000)
    """How many of the templates that the sequence alone finds reach stage 2 as well."""

    @abstractmethod
    def scorer(self, features: "QueryFeatures") -> "Scorer":
        """The query's side of the score."""

    def pooled_scorer(self, features: "QueryFeatures") -> "Scorer":
        """The same for the prefilter, which scores groups of residues. Only asked for if `passing` is under 1."""
        raise NotImplementedError

    @property
    def passing(self) -> float:
        """The share of a large library that passes the prefilter."""
        return 1.0

    def is_prefiltered(self, searched: int) -> bool:
        """Whether a search of this many templates starts with the prefilter."""
        return self.passing < 1 and searched >= LARGE
