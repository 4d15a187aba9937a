"""The side-chain energy: rotamers, how the backbone favours them, and contact curves between types of site.

Polar hydrogens are sites like the heavy atoms, so a hydrogen bond's length and angles are scored by the curves of its
hydrogen, donor, acceptor and the acceptor's carbon. `training.side_chains` counts the rotamers and fits the rest.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from discover_core import geometry
from discover_core.alphabet import LETTERS
from discover_core.arrays import Floats, Ints
from discover_core.chemistry import CB, residue
from discover_core.kernels.packing import BINS, REACH

SHIPPED_ROTAMERS = Path(__file__).parents[1] / "data" / "rotamers.safetensors"

_MAIN_CHAIN = ("N main", "C alpha", "C main", "O main", "H main")
SIDE_TYPES = (
    *("C aliphatic", "C aromatic", "C polar", "N donor", "N cation", "N histidine"),
    *("O amide", "O anion", "O hydroxyl", "S thioether", "S thiol", "H polar"),
)
TYPES = (*SIDE_TYPES, *_MAIN_CHAIN, *(f"{name} local" for name in _MAIN_CHAIN))
"""Each name begins with its element."""
MOST_SITES = 11
"""Past CB: arginine has six heavy atoms and five polar hydrogens."""
KNOTS = np.arange(1.6, REACH + 0.01, 0.4)
"""The distances at which the contact curves are fitted."""

_TYPE_OF_ATOM = {
    "C polar": "D:CG E:CD N:CG Q:CD R:CZ",
    "N donor": "N:ND2 Q:NE2 W:NE1",
    "N cation": "K:NZ R:NE R:NH1 R:NH2",
    "N histidine": "H:ND1 H:NE2",
    "O amide": "N:OD1 Q:OE1",
    "O anion": "D:OD1 D:OD2 E:OE1 E:OE2",
    "O hydroxyl": "S:OG T:OG1 Y:OH",
    "S thioether": "M:SD",
    "S thiol": "C:SG",
}
# Each hydrogen whose place the heavy atoms fix: the three atoms that place it, and its torsion in degrees.
_HYDROGENS = {
    "H": "CB CG ND1 0; CG CD2 NE2 180",
    "N": "CB CG ND2 0; CB CG ND2 180",
    "Q": "CG CD NE2 0; CG CD NE2 180",
    "R": "NH1 CZ NE 180; NE CZ NH1 0; NE CZ NH1 180; NE CZ NH2 0; NE CZ NH2 180",
    "W": "CG CD1 NE1 180",
}
_TYPE_OF_ELEMENT = {"C": "C aliphatic", "N": "N histidine", "O": "O hydroxyl", "F": "O amide"}
_CLOSEST = {"C": 1.7, "N": 1.4, "O": 1.25, "S": 1.7, "H": 0.3}
"""Half the distance at which sites begin to repel, before the fitted curves are added."""


def _hydrogens(letter: str) -> list[list[str]]:
    return [entry.split() for entry in _HYDROGENS.get(letter, "").split(";") if entry]


@cache
def site_types() -> Ints:
    """(letters, MOST_SITES): the types of each amino acid's sites past CB, and then -1."""
    types = np.full((len(LETTERS), MOST_SITES), -1, np.int32)
    named = {atom: name for name, atoms in _TYPE_OF_ATOM.items() for atom in atoms.split()}
    for row, letter in zip(types, LETTERS, strict=True):
        carbon = "C aromatic" if letter in "FHWY" else "C aliphatic"
        names = [named.get(f"{letter}:{atom}", carbon) for atom in residue(letter).names[CB + 1 :]]
        names += ["H polar"] * len(_hydrogens(letter))
        row[: len(names)] = [TYPES.index(name) for name in names]
    return types


def ligand_type(element: str, is_metal: bool) -> int:
    """The type that stands in for a ligand's atom, of which only the element is known."""
    return TYPES.index("N cation" if is_metal else _TYPE_OF_ELEMENT.get(element, "S thioether"))


def build_sites(letter: str, chi: Floats) -> Floats:
    """(n, 1 + MOST_SITES, 3): CB and the sites past it for (n, 4) chi angles, in the axes of `Residue.build`."""
    kind = residue(letter)
    atoms, sites = kind.build(chi), np.zeros((len(chi), 1 + MOST_SITES, 3), np.float32)
    sites[:, : atoms.shape[1] - CB] = atoms[:, CB:]
    for at, (*names, torsion) in enumerate(_hydrogens(letter), atoms.shape[1] - CB):
        a, b, c = (atoms[:, kind.names.index(name)] for name in names)
        sites[:, at] = geometry.place(a, b, c, 1.0, np.radians(122), np.radians(float(torsion)))
    return sites


def chi1_wells(letter: str, chi1: Floats) -> Ints:
    """0, 1 and 2 for chi1 near 60, 180 and -60 degrees. Proline's two puckers are 0 and 2."""
    return 2 * (chi1 < 0).astype(int) if letter == "P" else (np.degrees(chi1) // 120 % 3).astype(int)


def backbone_features(backbone: Floats) -> Floats:
    """(L, 81): the products of phi's and psi's first four harmonics. An angle that is missing has only its constant."""
    turns = geometry.torsions(backbone)[:, :, None] * np.arange(1, 5)
    waves = np.nan_to_num(np.concatenate([np.cos(turns), np.sin(turns)], axis=2)) / np.tile(np.arange(1, 5), 2)
    waves = np.concatenate([np.ones((len(backbone), 2, 1)), waves], axis=2)
    return (waves[:, 0, :, None] * waves[:, 1, None, :]).reshape(len(backbone), -1).astype(np.float32)


def bin_distances() -> Floats:
    """(BINS + 1,): the distance that each bin of the contact table stands for."""
    return np.minimum(REACH * np.sqrt((np.arange(BINS + 1) + 0.5) / BINS), REACH)


def knots_to_bins() -> Floats:
    """(KNOTS, BINS + 1): linear interpolation, with the last knot held at zero."""
    weights = np.stack([np.interp(bin_distances(), KNOTS, row) for row in np.eye(len(KNOTS))])
    weights[-1] = weights[:, -1] = 0
    return weights.astype(np.float32)


def prior_curves() -> Floats:
    """(side types, types, BINS + 1): where fitting starts from, and what it falls back on where data are few.

    Overlaps cost, since crystals show none. Disulphides gain, and so do the hydrogen bonds of hydroxyls, whose
    hydrogen has no fixed place.
    """
    radii, distances = np.array([_CLOSEST[name[0]] for name in TYPES]), bin_distances()
    overlap = np.maximum(radii[: len(SIDE_TYPES), None, None] + radii[:, None] - distances, 0)
    curves = 3 * np.minimum(overlap**2, overlap)
    curves[:, [TYPES.index(f"{name} local") for name in ("N main", "C alpha", "C main", "H main")]] = 0
    hydroxyl, bond = TYPES.index("O hydroxyl"), np.interp(distances, [2.1, 2.5, 2.9, 3.4], [0, -1, -1, 0])
    for partner in map(TYPES.index, ("O amide", "O anion", "O hydroxyl", "O main", "N histidine", "N cation")):
        curves[hydroxyl, partner] += bond
        if partner < len(SIDE_TYPES):
            curves[partner, hydroxyl] = curves[hydroxyl, partner]
    thiol = TYPES.index("S thiol")
    curves[thiol, thiol] = np.interp(distances, [1, 1.8, 2.4, 3.6], [0, -5, -5, 0])
    return curves.astype(np.float32)


@dataclass(frozen=True, eq=False)
class RotamerLibrary:
    """Rotamers in the order of their letters, and their energy in units of kT."""

    letters: Ints
    chi: Floats
    """(rotamers, 4), with zeros past the last chi angle."""
    rarity: Floats
    """(rotamers,): minus the log of each one's frequency."""
    backbone: Floats
    """(letters, 3, 81): each chi1 well's energy by `backbone_features`."""
    contacts: Floats
    """(side types, types, KNOTS)."""

    @cached_property
    def first(self) -> Ints:
        """The rotamers of letter n are first[n]:first[n + 1]."""
        return np.searchsorted(self.letters, np.arange(len(LETTERS) + 1))

    @cached_property
    def sites(self) -> Floats:
        """`build_sites` of every rotamer."""
        return np.concatenate([build_sites(*one) for one in zip(LETTERS, self._chi_by_letter(), strict=True)])

    @cached_property
    def wells(self) -> Ints:
        """`chi1_wells` of every rotamer."""
        return np.concatenate([chi1_wells(a, chi[:, 0]) for a, chi in zip(LETTERS, self._chi_by_letter(), strict=True)])

    @cached_property
    def table(self) -> Floats:
        """The contact curves as `kernels.packing` takes them."""
        return (prior_curves() + self.contacts @ knots_to_bins()).reshape(len(SIDE_TYPES), -1)

    def _chi_by_letter(self) -> list[Floats]:
        return np.split(self.chi, self.first[1:-1])


@cache
def shipped_library() -> RotamerLibrary:
    """The library that comes with the package."""
    return RotamerLibrary(**load_file(SHIPPED_ROTAMERS))
