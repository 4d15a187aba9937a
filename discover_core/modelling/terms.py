"""Collecting energy terms for the minimiser."""

from dataclasses import dataclass, field

import numpy as np

from discover_core.arrays import Array, Bools, Floats, Int8s, Ints
from discover_core.kernels.energy import Terms, minimise

# Each kind's atoms in a term, and the shape of an empty array of its values.
_KINDS = {
    "spring": (2, (0, 2)),
    "table": (2, (0, 3)),
    "angle": (3, (0, 3)),
    "torsion": (4, (0, 6)),
    "map": (5, (0, 3, 3)),
    "anchor": (1, (0, 5)),
}


def pull(angles: Floats, strength: Floats | float) -> Floats:
    """Torsion coefficients of -strength * cos(torsion - angle), which has no barrier to get stuck behind."""
    coefficients = np.zeros((len(angles), 6))
    coefficients[:, 0], coefficients[:, 1] = -strength * np.cos(angles), -strength * np.sin(angles)
    return coefficients


@dataclass
class Energy:
    """Terms as they are added, one kind at a time. `kernels.energy.Terms` explains the fields and the kinds."""

    radii: Floats
    polarity: Int8s
    bonded: Bools
    repulsion: float
    parts: dict[str, list[tuple[Ints, Floats]]] = field(default_factory=dict)
    leaders: Ints = field(default_factory=lambda: np.zeros(0, int))
    copies: Ints = field(default_factory=lambda: np.zeros(0, int))
    turns: Floats = field(default_factory=lambda: np.zeros((0, 3, 3)))

    def add(self, kind: str, atoms: Ints, values: Floats) -> None:
        """Add terms of one kind."""
        self.parts.setdefault(kind, []).append((atoms.reshape(-1, _KINDS[kind][0]), values))

    def terms(self) -> Terms:
        """What the kernels take."""
        arrays: list[Array] = []
        for kind, (width, empty) in _KINDS.items():
            parts = zip(*self.parts.get(kind, [(np.zeros((0, width)), np.zeros(empty))]), strict=True)
            for part, dtype in zip(parts, (np.int32, np.float32), strict=True):
                arrays.append(np.ascontiguousarray(np.concatenate(part) if len(part) > 1 else part[0], dtype))
        repulsion = (self.radii.astype(np.float32), self.polarity, self.bonded, float(self.repulsion))
        symmetry = (
            self.leaders.astype(np.int32),
            self.copies.astype(np.int32),
            np.ascontiguousarray(self.turns, float),
        )
        return Terms._make([*arrays, *repulsion, *symmetry])

    def add_atoms(self, radii: Floats, polarity: Int8s) -> None:
        """Append atoms that only repel."""
        self.radii, self.polarity = np.r_[self.radii, radii], np.r_[self.polarity, polarity].astype(np.int8)
        self.bonded = np.pad(self.bonded, ((0, len(radii)), (0, 0)))

    def minimise(self, points: Floats, steps: int) -> tuple[Floats, float]:
        """The points at a local minimum, and their energy."""
        return minimise(np.ascontiguousarray(points, dtype=float), self.terms(), steps)
