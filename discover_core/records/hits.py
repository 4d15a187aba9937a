"""What a search gives its user: hits, and the result of a query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discover_core import geometry
from discover_core.arrays import Floats, Ints
from discover_core.records.alignment import Alignment
from discover_core.records.chain import Chain
from discover_core.records.model import Model
from discover_core.records.query import Query

CONFIDENT, CONFIDENT_EVALUE = 0.8, 10
"""The least probability of a confident hit, and its largest E-value, which decides from about 20,000 templates on."""
RELATED = 0.5
"""From this probability of the same superfamily on, a confident hit lends the query its label and name."""


@dataclass(frozen=True, eq=False)
class Hit:
    """A template, aligned to a query and judged. With `probabilities=off`, what the classifier gives is NaN."""

    template: Chain
    alignment: Alignment
    score: float
    """What the method ranks by."""
    probability: float
    """That the aligned parts share their fold."""
    evalue: float
    """How many templates of other folds are expected to look this good, in a library of the size searched."""
    expected_tm: float
    """Of the template's backbone copied through the alignment, by the query's length."""
    reliability: Floats
    """(n,): the probability that each aligned pair is right."""
    z_without_geometry: float = 0.0
    """Stage 1's Z score among the library (Eq 5)."""
    z_with_geometry: float = 0.0
    """Stage 2's Z score among the shortlist (Eq 7)."""
    domain: int = 1
    """Which of the query's domains it lies on most, counted from the N terminus. 0 if the query has none."""
    related: float = np.nan
    """The probability that it is of the query's superfamily too. Where that is not known, `probability` stands in."""

    def __repr__(self) -> str:
        residues = self.alignment.pairs[:, 0] + 1
        span = f"residues {residues[0]}-{residues[-1]}" if len(residues) else "no residues"
        return f"<Hit {self.template.name}: probability {self.probability:.3f}, E-value {self.evalue:.2g}, {span}>"

    def passes(self, min_probability: float | None, max_evalue: float | None) -> bool:
        """Whether it is within the limits that are given. A hit that was not judged is."""
        return not (self.probability < (min_probability or 0) or (max_evalue is not None and self.evalue > max_evalue))

    @property
    def confident(self) -> bool:
        """Likely to share the fold, and unlikely to be the luckiest of a large library."""
        return self.probability >= CONFIDENT and self.evalue <= CONFIDENT_EVALUE

    @property
    def lends_name(self) -> bool:
        """Likely enough to be a relative that the template's label and name may be given to the query."""
        return self.confident and not self.related < RELATED


@dataclass(frozen=True, eq=False)
class Domain:
    """A part of a query that folds by itself."""

    number: int
    """From 1 at the N terminus. Its hits have this as their `domain`."""
    segments: tuple[tuple[int, int], ...]
    """The first and last-plus-one index of each of its stretches."""
    hit: Hit | None = None
    """The confident hit that fits it best, or else any that does, if one lies on it."""
    packing_error: float = np.nan
    """The model's expected error in Å of the distances to the domain that it is placed best against."""

    @property
    def residues(self) -> Ints:
        """The indices of its residues."""
        return np.concatenate([np.arange(first, last) for first, last in self.segments])

    @property
    def label(self) -> str:
        """The template's place in SCOPe or CATH, if it is likely to be a relative."""
        return self.hit.template.label if self.hit and self.hit.lends_name else ""

    @property
    def name(self) -> str:
        """The name that goes with the label, or else the template's own, if it is likely to be a relative."""
        if not (self.hit and self.hit.lends_name):
            return ""
        return self.hit.template.label_name or self.hit.template.molecule or self.hit.template.description


@dataclass(frozen=True, eq=False)
class Outline:
    """As much of a query's predictions as the report shows."""

    states: Ints
    """(L,) secondary structure."""
    contacts: Ints
    """(n, 3): two residues, and the probability in percent that they touch."""

    @classmethod
    def joined(cls, parts: Sequence["Outline"], offsets: Sequence[int]) -> "Outline":
        """From those of windows and their first residues."""
        contacts = [part.contacts + (offset, offset, 0) for part, offset in zip(parts, offsets, strict=True)]
        return cls(geometry.overlaid([part.states for part in parts], offsets), np.concatenate(contacts))


@dataclass(frozen=True, eq=False)
class Result:
    """What became of one query."""

    query: Query
    hits: tuple[Hit, ...] = ()
    model: Model | None = None
    error: str = ""
    depth: float | None = None
    """Nf, if the query had a multiple alignment."""
    outline: Outline | None = None
    domains: tuple[Domain, ...] = ()
    """From the N terminus."""
    filtered: int = 0
    """How many hits `min_probability` and `max_evalue` took out."""

    def __repr__(self) -> str:
        facts = [self.status, self.error, f"{len(self.hits)} hits, first {self.hits[0]!r}" if self.hits else ""]
        return f"<Result {self.query.name}: {', '.join(filter(None, facts))}>"

    @property
    def best(self) -> Hit | None:
        """The first confident hit, or else the first."""
        return min(self.hits, key=lambda hit: not hit.confident, default=None)

    @property
    def status(self) -> str:
        """`ok`, `no confident hit`, `not judged`, `no template` or `error`."""
        if self.error or not (self.hits or self.filtered):
            return "error" if self.error else "no template"
        if self.hits and np.isnan(self.hits[0].probability):
            return "not judged"
        return "ok" if any(hit.confident for hit in self.hits) else "no confident hit"
