"""Collecting energy terms for the minimiser."""

from dataclasses import dataclass, field

import numpy as np

from discover_core.arrays import Array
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


def pull(angles: Array, strength: Array | float) -> Array:
    """Torsion coefficients of -strength * cos(torsion - angle), which has no barrier to get stuck behind."""
    coefficients = np.zeros((len(angles), 6))
    coefficients[:, 0], coefficients[:, 1] = -strength * np.cos(angles), -strength * np.sin(angles)
    return coefficients


@dataclass
class Energy:
    """`kernels.energy.Terms` in the making."""

    radii: Array
    polarity: Array
    bonded: Array
    repulsion: float
    parts: dict[str, list[tuple[Array, Array]]] = field(default_factory=dict)

    def add(self, kind: str, atoms: Array, values: Array) -> None:
        """Add terms of one kind."""
        self.parts.setdefault(kind, []).append((atoms.reshape(-1, _KINDS[kind][0]), values))

    def terms(self) -> Terms:
        """What the kernels take."""
        arrays = []
        for kind, (width, empty) in _KINDS.items():
            parts = zip(*self.parts.get(kind, [(np.zeros((0, width)), np.zeros(empty))]), strict=True)
            for part, dtype in zip(parts, (np.int32, np.float32), strict=True):
                arrays.append(np.ascontiguousarray(np.concatenate(part) if len(part) > 1 else part[0], dtype))
        return Terms._make([*arrays, self.radii.astype(np.float32), self.polarity, self.bonded, float(self.repulsion)])

    def minimise(self, points: Array, steps: int) -> tuple[Array, float]:
        """The points at a local minimum, and their energy."""
        return minimise(np.ascontiguousarray(points, dtype=float), self.terms(), steps)
