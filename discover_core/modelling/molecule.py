"""A query's atoms, and the terms that keep their stereochemistry sound."""

import numpy as np
from scipy import sparse

from discover_core import geometry
from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB, MOST_ATOMS, VAN_DER_WAALS, residue
from discover_core.geometry import CA, C, N, O
from discover_core.modelling.terms import Energy, pull

_PEPTIDE_BOND = 1.331
_DONORS = {"OG", "OG1", "OH"}


def frames(backbone: Floats) -> Floats:
    """(L, 3, 3): rows that turn `chemistry.Residue.build`'s axes into each residue's."""
    along = geometry.unit(backbone[:, C] - backbone[:, CA])
    normal = geometry.unit(np.cross(along, backbone[:, N] - backbone[:, CA]))
    return np.stack([along, np.cross(normal, along), normal], axis=1)


def ideal_chain(sequence: str, torsions: Floats, cis: Bools) -> Floats:
    """(L, 14, 3) with ideal geometry, these phi and psi, and the commonest rotamers. `cis` is the bond before each."""
    kinds = {letter: residue(letter) for letter in set(sequence)}
    shapes = {letter: kind.build(kind.usual_chi[None])[0] for letter, kind in kinds.items()}
    local = np.zeros((len(sequence), MOST_ATOMS, 3))
    for at, letter in enumerate(sequence):
        local[at, : len(shapes[letter])] = shapes[letter]
    n, ca, c = local[:, N], local[:, CA], local[:, C]
    local[:, O] = geometry.place(n, ca, c, 1.231, np.radians(120.5), torsions[:, 1] + np.pi)
    next_n = geometry.place(n, ca, c, _PEPTIDE_BOND, np.radians(116.4), torsions[:, 1])
    next_ca = geometry.place(ca, c, next_n, 1.458, np.radians(121.7), np.where(np.roll(cis, -1), 0, np.pi))
    next_c = geometry.place(c, next_n, next_ca, 1.525, np.radians(111.2), np.roll(torsions[:, 0], -1))
    turn, shift = np.eye(3), np.zeros(3)
    for at, step in enumerate(frames(np.stack([next_n, next_ca, next_c], axis=1))):
        local[at] = local[at] @ turn + shift
        turn, shift = step @ turn, next_ca[at] @ turn + shift
    return local


class Molecule:
    """Numbers the atoms of a protein, with or without its side chains. Glycine has a CB that touches nothing.

    `cis` marks the residues that follow a cis peptide bond. For several chains, `chains` gives each residue's.
    """

    def __init__(self, sequence: str, cis: Bools, side_chains: bool, chains: Ints | None = None) -> None:
        self.sequence, self.cis, self.letters = sequence, cis, encode(sequence)
        self.chains = np.zeros(len(sequence), int) if chains is None else chains
        radii, polarity = (
            np.zeros((len(LETTERS), MOST_ATOMS), np.float32),
            np.zeros((len(LETTERS), MOST_ATOMS), np.int8),
        )
        for code, letter in enumerate(LETTERS):
            for at, name in enumerate(residue(letter).names[: None if side_chains else CB + 1]):
                radii[code, at] = VAN_DER_WAALS[name[0]]
                polarity[code, at] = ((name[0] == "N" and letter != "P") or name in _DONORS) + 2 * (name[0] == "O")
        self.radii = radii[self.letters]
        self.present = (self.radii > 0) | (np.arange(MOST_ATOMS) == CB)
        self.index = np.where(self.present, np.cumsum(self.present).reshape(self.present.shape) - 1, -1)
        self.polarity = polarity[self.letters][self.present]

    def flatten(self, atoms: Floats) -> Floats:
        """(atoms, 3) from (L, 14, 3)."""
        return atoms[self.present].astype(float)

    def unflatten(self, points: Floats) -> Floats:
        """(L, 14, 3), with NaN for atoms that are not there."""
        return np.where(self.present[:, :, None], points[self.index], np.nan)

    def within_residues(self, pick: str) -> Ints:
        """Rows of atom numbers for each residue's `bonds`, `fixed` torsions or `chi` torsions."""
        rows = []
        for code in np.unique(self.letters):
            kind = residue(LETTERS[code])
            local = np.array(kind.bonds) if pick == "bonds" else kind.torsions[kind.is_chi == (pick == "chi")]
            rows.append(self.index[self.letters == code][:, local].reshape(-1, local.shape[1]))
        joined = np.concatenate(rows)
        return joined[(joined >= 0).all(axis=1)]

    def along_chain(self, *atoms: tuple[int, int]) -> Ints:
        """Rows of atom numbers for these (residue offset from 0, atom), at each place where a chain has them all."""
        span = max(offset for offset, _ in atoms)
        first = np.flatnonzero(self.chains[: len(self.chains) - span] == self.chains[span:])
        return np.stack([self.index[first + offset, atom] for offset, atom in atoms], axis=1)

    def strained(self, points: Floats) -> bool:
        """Whether a peptide bond is stretched or an alpha carbon has the wrong hand."""
        bonds = geometry.steps(points[self.along_chain((0, C), (1, N)).T])
        hands = geometry.dihedral(*points[self.along_chain((0, C), (0, N), (0, CA), (0, CB)).T])
        return bool(np.abs(bonds - _PEPTIDE_BOND).max() > 0.05 or hands.max() > 0)

    def stereochemistry(self, stiffness: float, repulsion: float) -> Energy:
        """Bonds, angles, planes and chirality as an ideal chain has them, and repulsion between the other atoms."""
        torsions = np.tile(np.radians([-65, 140]), (len(self.letters), 1))
        ideal = self.flatten(ideal_chain(self.sequence, torsions, self.cis))
        bonds = np.concatenate([self.within_residues("bonds"), self.along_chain((0, C), (1, N))])
        graph = sparse.coo_array((np.ones(len(bonds)), tuple(bonds.T)), shape=(len(ideal), len(ideal))).tocsr()
        graph = graph + graph.T + sparse.eye_array(len(ideal))
        first, second = sparse.triu(graph @ graph @ graph, 1).nonzero()
        bonded = np.zeros((len(ideal), 2 * MOST_ATOMS), dtype=bool)
        bonded[first, second - first - 1] = True
        radii = np.where(self.radii > 0, self.radii, -10)[self.present]
        energy = Energy(radii, self.polarity, bonded, repulsion)

        lengths = np.linalg.norm(ideal[bonds[:, 0]] - ideal[bonds[:, 1]], axis=1)
        energy.add("spring", bonds, np.column_stack([lengths, np.full(len(bonds), 300 * stiffness)]))
        ends = np.concatenate([bonds, bonds[:, ::-1]])
        ends = ends[np.argsort(ends[:, 0], kind="stable")]
        for apart in (1, 2):  # A heavy atom has at most three bonds.
            corners = np.column_stack([ends[:-apart, ::-1], ends[apart:, 1]])[ends[:-apart, 0] == ends[apart:, 0]]
            cosines = np.cos(geometry.angle(*ideal[corners.T]))  # (cos - ideal) ** 2, but for a constant.
            energy.add("angle", corners, 150 * stiffness**0.5 * (np.outer(cosines, [-2, 0, 0]) + [0, 0.5, 0]))
        planes = [
            self.along_chain((0, CA), (0, C), (1, N), (1, CA)),
            self.along_chain((0, O), (0, C), (1, N), (1, CA)),
            self.along_chain((1, N), (0, CA), (0, C), (0, O)),
            self.along_chain((0, C), (0, N), (0, CA), (0, CB)),
            self.within_residues("fixed"),
        ]
        rings = self.along_chain((0, C), (1, CA), (1, N), (1, CB + 2))
        planes.append(
            rings[np.isin(rings[:, 1], self.index[self.letters == LETTERS.index("P"), CA]) & (rings[:, 3] >= 0)]
        )
        for atoms in planes:
            energy.add("torsion", atoms, pull(geometry.dihedral(*ideal[atoms.T]), 60 * stiffness**0.5))
        return energy
