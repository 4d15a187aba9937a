"""The heavy atoms of each amino acid: their names and ideal geometry.

Lengths and angles follow Engh and Huber (1991), and each commonest rotamer Lovell et al. (2000), both rounded.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from discover_core.alphabet import LETTERS
from discover_core.arrays import Bools, Floats, Ints
from discover_core.geometry import place

MOST_ATOMS = 14
CB = 4
"""CB's place among a residue's atoms, after N, CA, C and O."""

# Each atom: three earlier atoms, the last of them bonded to it; that bond's length; the angle; the torsion.
# "chi" stands for the next free torsion, and "+A-B" for a bond that closes a ring.
_RING = "CG N CA CB 1.51 113.8 chi; CD1 CA CB CG 1.39 120.5 chi; CD2 CD1 CB CG 1.39 120.5 180; "
_RING += "CE1 CB CG CD1 1.39 120.8 180; CE2 CB CG CD2 1.39 120.8 180; CZ CG CD1 CE1 1.39 120 0; +CZ-CE2"
_SIDE_CHAINS = {
    "C": "SG N CA CB 1.81 114 chi",
    "D": "CG N CA CB 1.52 113 chi; OD1 CA CB CG 1.25 118.5 chi; OD2 OD1 CB CG 1.25 118.5 180",
    "E": "CG N CA CB 1.52 114 chi; CD CA CB CG 1.52 113 chi; OE1 CB CG CD 1.25 118.5 chi; OE2 OE1 CG CD 1.25 118.5 180",
    "F": _RING,
    "H": "CG N CA CB 1.50 113.7 chi; ND1 CA CB CG 1.38 122.7 chi; CD2 ND1 CB CG 1.36 131.2 180; "
    "CE1 CB CG ND1 1.32 109.2 180; NE2 CB CG CD2 1.37 107.2 180; +NE2-CE1",
    "I": "CG1 N CA CB 1.53 110.4 chi; CG2 CG1 CA CB 1.53 110.5 -123; CD1 CA CB CG1 1.52 113.8 chi",
    "K": "CG N CA CB 1.52 114 chi; CD CA CB CG 1.52 111.5 chi; CE CB CG CD 1.52 111.5 chi; NZ CG CD CE 1.49 112 chi",
    "L": "CG N CA CB 1.53 116.3 chi; CD1 CA CB CG 1.52 110.7 chi; CD2 CD1 CB CG 1.52 110.7 122.5",
    "M": "CG N CA CB 1.52 114 chi; SD CA CB CG 1.81 112.7 chi; CE CB CG SD 1.79 100.8 chi",
    "N": "CG N CA CB 1.52 112.6 chi; OD1 CA CB CG 1.23 120.8 chi; ND2 OD1 CB CG 1.33 116.4 180",
    "P": "CG N CA CB 1.50 104 chi; CD CA CB CG 1.51 104 chi; +CD-N",
    "Q": "CG N CA CB 1.52 114 chi; CD CA CB CG 1.52 112.6 chi; OE1 CB CG CD 1.23 120.8 chi; "
    "NE2 OE1 CG CD 1.33 116.4 180",
    "R": "CG N CA CB 1.52 114 chi; CD CA CB CG 1.52 111.5 chi; NE CB CG CD 1.46 112 chi; CZ CG CD NE 1.33 124.5 chi; "
    "NH1 CD NE CZ 1.33 120.5 0; NH2 NH1 NE CZ 1.33 119.7 180",
    "S": "OG N CA CB 1.42 111 chi",
    "T": "OG1 N CA CB 1.43 109.5 chi; CG2 OG1 CA CB 1.53 111 -120",
    "V": "CG1 N CA CB 1.53 110.5 chi; CG2 CG1 CA CB 1.53 110.5 123",
    "W": "CG N CA CB 1.50 114 chi; CD1 CA CB CG 1.37 127 chi; CD2 CD1 CB CG 1.43 126.7 180; "
    "NE1 CB CG CD1 1.38 110.2 180; CE2 CB CG CD2 1.41 107.2 180; CE3 CB CG CD2 1.40 133.9 0; "
    "CZ2 CG CD2 CE2 1.40 122.4 180; CZ3 CG CD2 CE3 1.39 118.7 180; "
    "CH2 CD2 CE2 CZ2 1.37 117.5 0; +NE1-CE2; +CH2-CZ3",
    "Y": _RING + "; OH CD1 CE1 CZ 1.38 120 180",
}

# fmt: off
_USUAL_CHI = {
    "C": [-65], "D": [-70, -15], "E": [-67, 180, -10], "F": [-65, -85], "H": [-65, -70],
    "I": [-65, 170], "K": [-67, 180, 180, 180], "L": [-65, 175], "M": [-65, -65, -70], "N": [-65, -20],
    "P": [28, -35], "Q": [-67, 180, -25], "R": [-67, 180, 180, 180], "S": [62], "T": [62],
    "V": [175], "W": [-65, 95], "Y": [-65, -85],
}
# fmt: on


@dataclass(frozen=True, eq=False)
class Residue:
    """One amino acid. Atoms are given by their place in `names`."""

    names: tuple[str, ...]
    bonds: tuple[tuple[int, int], ...]
    torsions: Ints
    """(atoms past CB, 4): the atoms of the torsion that places each."""
    is_chi: Bools
    """Which of those torsions are free to turn."""
    recipe: Floats
    """(atoms past CB, 3): bond length, angle and fixed torsion."""
    usual_chi: Floats
    """The chi angles of the commonest rotamer."""
    is_proline: bool

    def build(self, chi: Floats) -> Floats:
        """(n, atoms, 3) from (n, chi angles), of which any surplus is ignored.

        CA lies at the origin, C along x, and N in the plane z = 0.
        """
        atoms = np.zeros((len(chi), max(len(self.names), CB + 1), 3))
        atoms[:, 0], atoms[:, 2] = (-0.527, 1.359, 0), (1.525, 0, 0)
        atoms[:, 3] = place(atoms[:, 0], atoms[:, 1], atoms[:, 2], 1.231, np.radians(120.5), 0.0)
        bend, turn = np.radians((103.2, -119) if self.is_proline else (110.5, -122.5))
        atoms[:, CB] = place(atoms[:, 2], atoms[:, 0], atoms[:, 1], 1.53, bend, turn)
        free = iter(chi.T)
        for (a, b, c, d), is_chi, (length, bend, turn) in zip(self.torsions, self.is_chi, self.recipe, strict=True):
            atoms[:, d] = place(atoms[:, a], atoms[:, b], atoms[:, c], length, bend, next(free) if is_chi else turn)
        return atoms


@cache
def residue(letter: str) -> Residue:
    """The amino acid with this one-letter code. X is built as an alanine."""
    entries = [entry.split() for entry in _SIDE_CHAINS.get(letter, "").split(";") if entry]
    placed = [entry for entry in entries if len(entry) > 1]
    names = ("N", "CA", "C", "O", "CB", *(entry[0] for entry in placed))
    torsions = np.array([[names.index(name) for name in (*entry[1:4], entry[0])] for entry in placed], int).reshape(
        -1, 4
    )
    closures = [entry[0][1:].split("-") for entry in entries if len(entry) == 1]
    bonds = [(0, 1), (1, 2), (2, 3), (1, CB), *map(tuple, torsions[:, 2:].tolist())]
    recipe = np.array([[float(x.replace("chi", "0")) for x in entry[4:]] for entry in placed]).reshape(-1, 3)
    return Residue(
        names=names[:CB] if letter == "G" else names,
        bonds=(*bonds, *((names.index(a), names.index(b)) for a, b in closures)),
        torsions=torsions,
        is_chi=np.array([entry[6] == "chi" for entry in placed], dtype=bool),
        recipe=recipe * (1, np.pi / 180, np.pi / 180),
        usual_chi=np.radians(_USUAL_CHI.get(letter, [])),
        is_proline=letter == "P",
    )


@cache
def chi_counts() -> Ints:
    """How many chi angles each of `alphabet.LETTERS` has."""
    return np.array([len(residue(letter).usual_chi) for letter in LETTERS])


def chi_path(letter: str) -> list[str]:
    """N, CA, CB and the atoms that follow them along the side chain's chi angles."""
    kind = residue(letter)
    return ["N", "CA", "CB", *(kind.names[atom] for atom in kind.torsions[kind.is_chi, 3])]


VAN_DER_WAALS = {"C": 1.7, "N": 1.55, "O": 1.52, "S": 1.8}
"""Radii by element (Bondi 1964)."""
