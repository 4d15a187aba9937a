"""The few types that every stage passes around."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import compress

import numpy as np

from discover_core import geometry
from discover_core.alphabet import UNKNOWN, encode
from discover_core.geometry import Array

CONFIDENT = 0.8
"""The least probability of a confident hit."""


@dataclass(frozen=True)
class Query:
    """A sequence to thread, or the reason why it cannot be."""

    name: str
    sequence: str
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Chain:
    """The observed residues of one protein chain."""

    name: str
    """The template id."""
    chain_id: str
    """The author's chain id."""
    sequence: str
    backbone: Array
    """(L, 4, 3) float32: N, CA, C and O. Atoms that the file lacks are estimated."""
    numbers: Array
    """(L,) int32: the author's residue numbers."""
    insertion_codes: str
    """One character for each residue, a space for none."""
    chi: Array
    """(L, 4) float32: side-chain torsions, NaN where there are none."""
    released: date | None = None
    description: str = ""
    label: str = ""
    """Its place in SCOPe or CATH."""
    predicted: bool = False
    b_factors: Array | None = None
    """(L,) of the CA atoms, which for a prediction are its pLDDT. A library does not keep them."""
    profile: Array | None = None
    """(L, 20) frequencies, if the user gave some."""
    nested: Array | None = None
    """(L,): each residue's partner or -1 among the nested contacts, if the user gave an alignment to choose them by."""

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def trace(self) -> Array:
        """(L, 3): the CA atoms."""
        return self.backbone[:, geometry.CA]

    @cached_property
    def positions(self) -> Array:
        """(L,): sequence positions that count the residues missing at breaks."""
        return geometry.positions(self.trace, self.numbers)

    def confident_part(self) -> "Chain":
        """A prediction without its runs of three or more residues under a pLDDT of 70. Any other chain, whole."""
        if not self.predicted or self.b_factors is None:
            return self
        keep = np.ones(len(self), dtype=bool)
        for first, last in geometry.runs(self.b_factors < (70 if self.b_factors.max() > 1 else 0.7)):
            keep[first:last] = last - first < 3
        arrays = {name: values[keep] for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        arrays.pop("positions", None)
        letters = {name: "".join(compress(getattr(self, name), keep)) for name in ("sequence", "insertion_codes")}
        return replace(self, **arrays, **letters)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Alignment:
    """Pairs of residues of two sequences."""

    query: str
    template: str
    pairs: Array
    """(n, 2): zero-based query and template indices, both increasing."""

    @classmethod
    def from_rows(cls, query_row: str, template_row: str) -> "Alignment":
        """Read two gapped rows of equal length."""
        present = np.array([[letter != "-" for letter in row] for row in (query_row, template_row)])
        pairs = (present.cumsum(axis=1) - 1).T[present.all(axis=0)]
        return cls(query_row.replace("-", ""), template_row.replace("-", ""), pairs)

    def rows(self) -> tuple[str, str]:
        """Gapped rows over both whole sequences.

        >>> Alignment("ACDE", "CEF", np.array([[1, 0], [3, 1]])).rows()
        ('ACDE-', '-C-EF')
        """
        top, bottom, i, j = [], [], 0, 0
        for k, m in [*self.pairs.tolist(), (len(self.query), len(self.template))]:
            top += [self.query[i:k], "-" * (m - j), self.query[k : k + 1]]
            bottom += ["-" * (k - i), self.template[j:m], self.template[m : m + 1]]
            i, j = k + 1, m + 1
        return "".join(top), "".join(bottom)

    def then(self, other: "Alignment") -> "Alignment":
        """This query against the other's template, through the sequence that the two have in common."""
        _, a, b = np.intersect1d(self.pairs[:, 1], other.pairs[:, 0], return_indices=True)
        return Alignment(self.query, other.template, np.column_stack([self.pairs[a, 0], other.pairs[b, 1]]))

    @property
    def identical(self) -> Array:
        """(n,) bool: the pairs of the same known amino acid."""
        own, other = encode(self.query)[self.pairs[:, 0]], encode(self.template)[self.pairs[:, 1]]
        return (own == other) & (own != UNKNOWN)

    @property
    def identity(self) -> float:
        """The share of aligned pairs that are identical."""
        return float(self.identical.mean()) if len(self.pairs) else 0.0


@dataclass(frozen=True, eq=False)
class Hit:
    """A template, aligned to a query and judged."""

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
    reliability: Array
    """(n,): the probability that each aligned pair is right."""
    z_without_geometry: float = 0.0
    z_with_geometry: float = 0.0
    domain: int = 1
    """Which of the query's domains it lies on, counted from the N terminus."""

    @property
    def confident(self) -> bool:
        """Likely to share the fold, and unlikely to be the luckiest of a large library."""
        return self.probability >= CONFIDENT and self.evalue <= 1


@dataclass(frozen=True, eq=False)
class Model:
    """A structure built for a query."""

    sequence: str
    atoms: Array
    """(L, 14, 3) in the order of `chemistry.residue(letter).names`. NaN past each residue's last atom."""
    confidence: Array
    """(L,): the expected lDDT, from 0 to 100."""
    templates: tuple[str, ...]
    untemplated: Array
    """The indices of the residues that no template covers."""


@dataclass(frozen=True, eq=False)
class Outline:
    """As much of a query's predictions as the report shows."""

    states: Array
    """(L,) secondary structure."""
    contacts: Array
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

    @property
    def status(self) -> str:
        """`ok`, `no confident hit`, `no template` or `error`."""
        if self.error or not self.hits:
            return "error" if self.error else "no template"
        return "ok" if any(hit.confident for hit in self.hits) else "no confident hit"
