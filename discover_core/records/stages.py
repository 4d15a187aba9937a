"""What passes from stage to stage: Prediction -> Candidates -> Aligned -> Judged -> Selection -> Model.

A long query is threaded in overlapping windows, so each record holds a part for each window. Most queries are one
window. Templates go by their index in the library.
"""

from dataclasses import dataclass, replace

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.features.query import QueryFeatures
from discover_core.records import Alignment, Chain, Domain, Hit, Query


@dataclass(frozen=True, eq=False)
class Window:
    """What is predicted for a stretch of a query."""

    first: int
    """The index of its first residue in the query."""
    features: QueryFeatures
    sketch: Floats
    """(L, 3): the CA atoms of a fold that is built from the features alone, to compare templates with."""
    cut_from: int = 0
    """If it was taken out of a longer window, that one's length."""

    @property
    def whole_length(self) -> int:
        """The length by which its residues' accuracy is measured."""
        return self.cut_from or len(self.features)

    def take(self, residues: Ints) -> "Window":
        """These of its residues, which need not be one stretch, as if they were a protein of their own."""
        whole, length = self.features, len(self.features)
        if len(residues) == length:
            return self
        rows = {k: v[residues] for k, v in vars(whole).items() if np.ndim(v) and k not in ("pairs", "background")}
        sequence, pairs = "".join(whole.sequence[at] for at in residues), whole.pairs[np.ix_(residues, residues)]
        features = replace(whole, sequence=sequence, pairs=pairs, **rows)
        return Window(self.first + int(residues[0]), features, self.sketch[residues], self.whole_length)


@dataclass(frozen=True, eq=False)
class Prediction:
    """All that the search knows of a query. It comes from the sequence and the user's files, never from a native."""

    query: Query
    windows: tuple[Window, ...]
    depth: float | None = None
    """Nf, if the query had a multiple alignment."""


@dataclass(frozen=True, eq=False)
class Excluded:
    """The templates that a query may not use, of a library of `size`."""

    templates: Ints
    size: int

    @property
    def allowed(self) -> Ints:
        """The others, in order."""
        return np.delete(np.arange(self.size), self.templates)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Stage 1's best templates for one window, best first."""

    templates: Ints
    scores: Floats
    moments: Floats
    """The count, sum and sum of squares of the scores that stand for all templates."""

    @property
    def z(self) -> Floats:
        """The Z scores of Eq 5, which are all zero where the scores do not differ."""
        count, total, squares = self.moments
        mean = total / max(count, 1)
        variance = squares / max(count, 1) - mean**2
        return (self.scores - mean) / variance**0.5 if variance > 1e-12 * mean**2 else 0 * self.scores


@dataclass(frozen=True, eq=False)
class Similar:
    """The templates that one window's sequence alone finds."""

    templates: Ints
    surprises: Floats
    """Minus the log of each match's E-value, for that one pair."""
    scores: Floats
    """Stage 1's."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Stage 1's result, for a library or a part of one."""

    windows: tuple[Shortlist, ...]
    similar: tuple[Similar, ...] = ()


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the hit classifier reads of an alignment. `ranking.names` names the features."""

    features: Floats
    pair_features: Floats
    """A row for each aligned pair."""
    reference_features: Floats
    """Those of the default method's alignment to the same template, for which alone probabilities are calibrated."""
    reference_pairs: Ints
    """That alignment."""


@dataclass(frozen=True, eq=False)
class Match:
    """What an aligner returns for one template."""

    score: float
    """Its own raw score."""
    pairs: Ints
    """(n, 2): query and template indices."""
    reliability: Floats | None = None
    """(n,): its own probability of each pair, if it has any."""
    evidence: Evidence | None = None
    """Only the default aligner has this at hand. For any other, the judging stage works it out."""


@dataclass(frozen=True, eq=False)
class AlignedTemplate:
    """A match with its template and its Z scores: of stage 1 (Eq 5), and of stage 2 among the shortlist (Eq 7)."""

    template: int
    match: Match
    z_without_geometry: float = 0.0
    z_with_geometry: float = 0.0


@dataclass(frozen=True, eq=False)
class Aligned:
    """Stage 2's result, in stage 1's order. Another program's alignments enter as one window over the whole query."""

    windows: tuple[tuple[AlignedTemplate, ...], ...]
    order: Ints
    """The first stage's ranking, which goes on past the aligned templates. Benchmarks measure recall by it."""
    similar: tuple[Ints, ...] = ()
    """For each window, the aligned templates that its sequence alone finds."""
    from_elsewhere: bool = False
    """Whether another program made it."""


@dataclass(frozen=True, eq=False)
class Search:
    """The judged hits of a stretch of a window, best first. Their alignments are to that stretch alone."""

    hits: tuple[Hit, ...]
    accuracy: tuple[Floats, ...]
    """For each hit, the term of the window's TM-score that each aligned pair is expected to give."""
    residues: Ints
    """The stretch's residues in the window."""


@dataclass(frozen=True, eq=False)
class Judged:
    """For each window: the search of all of it, and then those of its stretches."""

    windows: tuple[tuple[Search, ...], ...]
    similar: tuple[Ints, ...] = ()
    """As in `Aligned`."""
    domains: tuple[tuple[Ints, ...], ...] = ()
    """For each window, the residues of each of its domains, once those have been looked for."""


@dataclass(frozen=True, eq=False)
class BuildTemplate:
    """A template for the builder, and how far to believe it."""

    chain: Chain
    alignment: Alignment
    reliability: Floats
    """(n,): of each aligned pair."""
    expected_tm: float
    weight: float = 1.0
    """From 0 to 1, against the first template."""
    held: bool = False
    """Whether the model must keep this conformation, whatever the prediction says."""

    @classmethod
    def holding(cls, chain: Chain, alignment: Alignment) -> "BuildTemplate":
        """The one conformation that a user chose."""
        return cls(chain, alignment, np.ones(len(alignment.pairs)), 1.0, held=True)

    @property
    def closeness(self) -> float:
        """From 0 at 25% identity, below which a template has no special say, to 1 at 45%, where it overrules all."""
        identity = self.alignment.identical @ self.reliability / (self.reliability.sum() + 10)
        return 1.0 if self.held else float(np.clip((identity - 0.25) / (0.45 - 0.25), 0, 1))

    def part(self, first: int, last: int) -> "BuildTemplate":
        """For the query's residues from `first` up to `last`."""
        whole, inside = self.alignment, (self.alignment.pairs[:, 0] >= first) & (self.alignment.pairs[:, 0] < last)
        alignment = Alignment(whole.query[first:last], whole.template, whole.pairs[inside] - (first, 0))
        expected = self.expected_tm * inside.mean() * len(whole.query) / (last - first)
        return replace(self, alignment=alignment, reliability=self.reliability[inside], expected_tm=float(expected))


@dataclass(frozen=True, eq=False)
class Selection:
    """The one source of the hits' order, their domains and the builder's templates."""

    hits: tuple[Hit, ...]
    """The hits to report, on the whole query."""
    windows: tuple[tuple[BuildTemplate, ...], ...]
    """What to build each window from, the main template first."""
    ranking: tuple[tuple[str, float, float], ...] = ()
    """Every hit in order, reported or not: its template's id, probability and E-value."""
    domains: tuple[Domain, ...] = ()
    """From the N terminus. Each reported hit has one's number as its `domain`."""
