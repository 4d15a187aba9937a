"""Predicted geometry: trRosetta's .npz, CASP's RR, CCMpred's matrices, and the files of DisCovER's authors."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from discover_core.alphabet import RARE_LETTERS
from discover_core.arrays import Floats, Ints
from discover_core.formats.numbers import as_numbers, as_shares, split_rows
from discover_core.records.inputs import Geometry

ANGLES = {"omega": 24, "theta": 24, "phi": 12}
_SEQUENCE_LINE = re.compile(r"(?:REMARK SEQ )?(?!(?:END|ENDMDL|TER|METHOD|REMARK|AUTHOR|MODEL|TARGET)$)([A-Z]+)")
_MOST_CONTACTS = 5
"""Contact probabilities that add up to more than this for each residue can only be scores."""


def _positions(values: Floats) -> Ints:
    if (values[:, :2] < 1).any() or (values[:, :2] % 1).any():
        raise ValueError("positions must be whole numbers from 1")
    return values[:, :2].astype(int) - 1


def _from_scores(geometry: Geometry, scores: Floats) -> Geometry:
    """Couplings as contact probabilities, by how far they stand out. Only the best L count."""
    apart = np.abs(geometry.pairs[:, 0] - geometry.pairs[:, 1]) >= 6
    pairs, scores = geometry.pairs[apart], scores[apart]
    z = (scores - scores.mean()) / (scores.std() + 1e-12) if len(scores) else scores
    best = np.argsort(-z, kind="stable")[: geometry.length]
    chances = 0.9 / (1 + np.exp(4 - z[best, None]))
    return replace(geometry, pairs=pairs[best], edges=np.array([8.0]), below=chances, only_raises=True)


def parse_rr(lines: list[str]) -> Geometry:
    """Rows of `i j p`, of `i j low high p`, of RMODE 2's ten bins, or of the authors' 31 running sums."""
    rows = split_rows(lines)
    headers = (" ".join(row).upper() for row in rows if not row[0][0].isdigit())
    sequence = "".join(found[1] for line in headers if (found := _SEQUENCE_LINE.fullmatch(line)))
    values = as_numbers([row for row in rows if row[0][0].isdigit()])
    if (width := values.shape[1]) not in (3, 5, 13, 33):
        raise ValueError(f"its rows have {width} numbers, not 3, 5, 13 or 33")
    edges: Floats = {13: np.arange(4.0, 21, 2), 33: np.arange(5, 20.5, 0.5)}.get(width, np.array([8.0]))
    if width == 5:
        bounds, counts = np.unique(values[:, 3], return_counts=True)
        edges = bounds[[counts.argmax()]]
        values = values[values[:, 3] == edges[0]]
        if not 0 < edges[0] < 100:
            raise ValueError(f"{edges[0]:g} Å is no contact distance")
    below = as_shares(values[:, 3:]).cumsum(axis=1)[:, :-1] if width == 13 else values[:, -len(edges) :]
    pairs, first = np.unique(np.sort(_positions(values), axis=1), axis=0, return_index=True)
    if sequence and pairs.max() >= len(sequence):
        raise ValueError(f"it names residue {pairs.max() + 1}, but its sequence has {len(sequence)}")
    length, below = len(sequence) or int(pairs.max()) + 1, below[first]
    geometry = Geometry(sequence.translate(RARE_LETTERS), length, pairs, edges, below, {}, not sequence)
    crowded = below[pairs[:, 1] - pairs[:, 0] >= 6].sum() > _MOST_CONTACTS * length * (edges[0] / 8) ** 3
    if width <= 5 and (crowded or below.min() < 0 or below.max() > 1):
        return _from_scores(geometry, below[:, 0])
    if below.min() < 0 or below.max() > 1.01 or (np.diff(below, axis=1) < -0.01).any():
        raise ValueError("its running sums do not rise from 0 to 1")
    return geometry


def parse_matrix(lines: list[str]) -> Geometry:
    """A square matrix of coupling scores."""
    rows = split_rows(lines)
    scores = as_numbers(rows, len(rows))
    pairs = np.column_stack(np.triu_indices(len(scores), 1))
    return _from_scores(Geometry("", len(scores), pairs, np.zeros(0), scores), (scores + scores.T)[tuple(pairs.T)])


def parse_angles(lines: list[str], name: str) -> Geometry:
    """The authors' omega.txt, theta.txt or phi.txt: i, j and each bin's probability."""
    values = as_numbers(split_rows(lines), 2 + ANGLES[name])
    pairs, nothing = _positions(values), (np.zeros((0, 2), int), np.array([8.0]), np.zeros((0, 1)))
    return Geometry("", int(pairs.max()) + 1, *nothing, {name: (pairs, as_shares(values[:, 2:]))}, may_be_longer=True)


def from_trrosetta(arrays: Mapping[str, Floats]) -> Geometry:
    """`dist`, and perhaps `omega`, `theta` and `phi`. Bin 0 means no contact; distances run from 2 to 20 Å."""
    length = len(arrays["dist"])
    for name, bins in ({"dist": 36} | ANGLES).items():
        if name in arrays and arrays[name].shape != (length, length, bins + 1):
            raise ValueError(f"{name} has the shape {arrays[name].shape}, not {(length, length, bins + 1)}")
    pairs, ordered = np.column_stack(np.triu_indices(length, 1)), np.argwhere(~np.eye(length, dtype=bool))
    below = as_shares(arrays["dist"][tuple(pairs.T)].astype(np.float32))[:, 1:].cumsum(axis=1)
    angles = {
        name: (ordered, as_shares(arrays[name][tuple(ordered.T)][:, 1:].astype(np.float32)))
        for name in ANGLES
        if name in arrays
    }
    return Geometry("", length, pairs, np.arange(2.5, 20.1, 0.5), below, angles)
