"""Which residues of two sequences are paired."""

from dataclasses import dataclass

import numpy as np

from discover_core.alphabet import UNKNOWN, encode
from discover_core.arrays import Array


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
