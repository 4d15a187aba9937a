"""Which residues of two sequences are paired."""

from dataclasses import dataclass

import numpy as np

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Alignment:
    """A pairwise alignment: the two whole sequences, without gaps, and which of their residues are paired."""

    query: str
    template: str
    pairs: Ints
    """(n, 2): zero-based query and template indices, both increasing."""

    @classmethod
    def from_rows(cls, query_row: str, template_row: str) -> "Alignment":
        """The alignment of two rows of equal length, with `-` for gaps."""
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
        """Compose two alignments: this one of A with B, and the other of B with C, give that of A with C."""
        _, a, b = np.intersect1d(self.pairs[:, 1], other.pairs[:, 0], return_indices=True)
        return Alignment(self.query, other.template, np.column_stack([self.pairs[a, 0], other.pairs[b, 1]]))

    @property
    def identical(self) -> Bools:
        """(n,): whether each pair holds the same amino acid. X is identical to nothing."""
        query, template = encode(self.query)[self.pairs[:, 0]], encode(self.template)[self.pairs[:, 1]]
        return (query == template) & (query != UNKNOWN)

    @property
    def identity(self) -> float:
        """The share of aligned pairs that are identical."""
        return float(self.identical.mean()) if len(self.pairs) else 0.0
