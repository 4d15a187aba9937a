"""What a user knows about a query beyond its sequence: alignments, profiles, secondary structure and geometry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from discover_core.alphabet import LETTERS
from discover_core.arrays import Bytes, Floats, Ints
from discover_core.records.chain import Chain

GAP = len(LETTERS)
"""The code of a gap in an alignment's columns."""


@dataclass(frozen=True, eq=False)
class Msa:
    """Aligned rows of letters and dashes. Lower-case letters are insertions, and take no column."""

    rows: list[str]

    @property
    def sequence(self) -> str:
        """The first row's, which is usually the query."""
        return self.rows[0].replace("-", "").upper()

    def __len__(self) -> int:
        return len(self.sequence)


@dataclass(frozen=True, eq=False)
class Profile:
    """Amino acid frequencies."""

    sequence: str
    """Empty where the file has none."""
    frequencies: Floats
    """(L, 20)."""

    def __len__(self) -> int:
        return len(self.frequencies)


@dataclass(frozen=True, eq=False)
class Secondary:
    """Predictions for single residues."""

    sequence: str
    states: Floats
    """(L, 3) probabilities."""
    areas: Floats | None = None
    """(L,) in Å²."""
    torsions: Floats | None = None
    """(L, 2): phi and psi."""

    def __len__(self) -> int:
        return len(self.states)


@dataclass(frozen=True, eq=False)
class Geometry:
    """Predictions for some pairs of residues."""

    sequence: str
    length: int
    pairs: Ints
    """(n, 2), each pair once."""
    edges: Floats
    """(k,) rising CB distances."""
    below: Floats
    """(n, k): the probability of lying under each edge."""
    angles: Mapping[str, tuple[Ints, Floats]] = field(default_factory=dict)
    """For `omega`, `theta` or `phi`: (m, 2) ordered pairs, and the (m, bins) weights of their 15-degree bins."""
    may_be_longer: bool = False
    """The file gives no length, only the pairs' positions."""
    only_raises: bool = False
    """The probabilities come from coupling scores, whose silence is no evidence against a contact."""

    def __len__(self) -> int:
        return self.length

    def part(self, first: int, last: int) -> "Geometry":
        """The pairs within a stretch, counted from its start."""

        def inside(pairs: Ints, values: Floats) -> tuple[Ints, Floats]:
            keep = ((pairs >= first) & (pairs < last)).all(axis=1)
            return pairs[keep] - first, values[keep]

        pairs, below = inside(self.pairs, self.below)
        angles = {name: inside(*given) for name, given in self.angles.items()}
        return replace(self, sequence="", length=last - first, pairs=pairs, below=below, angles=angles)


Input = Msa | Profile | Secondary | Geometry | Chain
KINDS = {Msa: "msa", Profile: "profile", Secondary: "secondary", Geometry: "geometry", Chain: "structure"}


@dataclass(frozen=True, eq=False)
class Inputs:
    """One query's inputs, checked against it and laid out by its residues."""

    msa: Bytes | None = None
    """(rows, L) letter codes or GAP, the query first."""
    profile: Floats | None = None
    secondary: Secondary | None = None
    geometry: Geometry | None = None

    def part(self, first: int, last: int) -> "Inputs":
        """The inputs of a stretch of the query."""

        def cut(values: Floats | None) -> Floats | None:
            return None if values is None else values[first:last]

        local = self.secondary
        return Inputs(
            None if self.msa is None else np.ascontiguousarray(self.msa[:, first:last]),
            cut(self.profile),
            local and Secondary("", local.states[first:last], cut(local.areas), cut(local.torsions)),
            self.geometry and self.geometry.part(first, last),
        )
