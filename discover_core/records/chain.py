"""A protein chain: a template, a native or a model that was read from a file."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import compress

import numpy as np

from discover_core import geometry
from discover_core.arrays import Array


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
