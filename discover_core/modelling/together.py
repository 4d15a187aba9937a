"""Packing and relaxing an assembly's chains together, around ligands that stay where the template has them."""

from collections.abc import Sequence

import gemmi
import numpy as np
from scipy.spatial import KDTree

from discover_core import geometry
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB, MOST_ATOMS, VAN_DER_WAALS
from discover_core.geometry import CA, C, N
from discover_core.modelling.loose_ends import clear_loose_ends
from discover_core.modelling.molecule import Molecule
from discover_core.modelling.packing import Backbones, pack
from discover_core.modelling.relax import PHI_PSI, disulphide_springs
from discover_core.modelling.rotamers import ligand_type
from discover_core.modelling.sites import MAIN_CHAIN, Site
from discover_core.modelling.subunits import Unit
from discover_core.modelling.terms import Energy, pull

_CLASH = 2.5
"""Unbound heavy atoms of two chains that are closer than this, in ångströms, clash."""
_METAL_RADIUS, _OTHER_RADIUS = 1.2, 1.6
_HOLD_MAIN_CHAIN, _HOLD_SIDE_CHAIN, _HOLD_LOOSE = 8.0, 2.0, 0.2
_ROUNDS = ((1.0, 15), (0.4, 30), (0.1, 60))
"""While anything clashes, the template holds ever less and atoms repel ever more."""
_STEPS = 200
_NO_ROOM, _WELL_PLACED = 2.2, 0.3
"""A ligand has no room if the best rotamer of a substituted residue, which the template places, comes this close."""


class Complex:
    """The units' residues, numbered through, and the atoms of the ligands at these sites."""

    def __init__(self, units: Sequence[Unit], sites: Sequence[Site]) -> None:
        self.units, self.sites = units, sites
        self.sequence, lengths = (
            "".join(unit.model.sequence for unit in units),
            [len(unit.model.sequence) for unit in units],
        )
        self.starts, self.chains = np.cumsum([0, *lengths]), np.repeat(np.arange(len(units)), lengths)
        self.settled = np.concatenate([unit.settled for unit in units])
        self.template, self.chi = map(np.concatenate, zip(*(unit.inherited() for unit in units), strict=True))
        self.alike = self._leaders([(unit.query, unit.first) for unit in units])
        self.twins = self._leaders([(unit.query, unit.chain) for unit in units])
        self.ligand_points = np.concatenate([np.zeros((0, 3)), *(site.part.atoms.points for site in sites)])
        self.elements = [gemmi.Element(name) for site in sites for name in site.part.atoms.elements]
        self.pinned = self._pinned()

    def _leaders(self, keys: Sequence[object]) -> Ints:
        """(L,): each residue's counterpart in the first unit with the same key."""
        firsts = np.array([keys.index(key) for key in keys])
        return np.arange(len(self.chains)) + (self.starts[firsts] - self.starts[:-1])[self.chains]

    def index(self, part: object, at: int) -> int:
        """The residue that is aligned to this one of a template's part, or -1."""
        found = (
            (unit.on_query[at], start)
            for unit, start in zip(self.units, self.starts, strict=False)
            if unit.part is part
        )
        own, start = next(found, (-1, 0))
        return int(start + own) if own >= 0 else -1

    def _pinned(self) -> Bools:
        """(L, 14): the atoms of residues that bind a ligand. They stay exactly as the template has them."""
        pinned = np.zeros((len(self.chains), MOST_ATOMS), dtype=bool)
        for bond in (bond for site in self.sites for bond in site.protein_bonds):
            at = self.index(bond.other, bond.other.atoms.residues[bond.other_atom])
            pinned[self.twins[at], : CB if bond.other.atoms.names[bond.other_atom] in MAIN_CHAIN else None] = True
        return pinned[self.twins] & np.isfinite(self.template[:, :, 0])

    def _energy(self, molecule: Molecule, atoms: Floats, hold: float, repulsion: float) -> Energy:
        energy, points, count = molecule.stereochemistry(2, repulsion), molecule.flatten(atoms), len(self.elements)
        energy.add_atoms(
            np.array(
                [_METAL_RADIUS if one.is_metal else VAN_DER_WAALS.get(one.name, _OTHER_RADIUS) for one in self.elements]
            ),
            np.array([1 if one.is_metal else 3 * (one.name in "NO") for one in self.elements], np.int8),
        )
        psi = molecule.along_chain((0, N), (0, CA), (0, C), (1, N))
        for rows in (molecule.along_chain(*PHI_PSI[:4]), psi, molecule.within_residues("chi")):
            energy.add("torsion", rows, pull(geometry.dihedral(*points[rows.T]), 8))
        energy.add("spring", *disulphide_springs(molecule, atoms))
        depths = self.settled[:, None] ** 2 * np.where(np.arange(MOST_ATOMS) < CB, _HOLD_MAIN_CHAIN, _HOLD_SIDE_CHAIN)
        held = molecule.present & np.isfinite(self.template[:, :, 0])
        for rows, places, depth in (
            (molecule.index[held], self.template[held], depths[held]),
            (molecule.index[:, CA], atoms[:, CA], np.full(len(atoms), _HOLD_LOOSE)),
        ):
            energy.add("anchor", rows, np.column_stack([places, hold * depth, np.ones(len(rows))]))
        leaders = np.where(self.pinned, -1, molecule.index[self.twins])[molecule.present]
        energy.leaders = np.r_[leaders, np.full(count, -1)]
        energy.copies = np.r_[self.chains[np.nonzero(molecule.present)[0]], np.zeros(count, int)]
        energy.turns = np.stack([unit.part.rotation for unit in self.units])
        return energy

    def _packed(self, atoms: Floats, random: np.random.Generator) -> Floats:
        """(L, 14, 3) with loose ends cleared and new side chains."""
        firsts = self.alike[self.starts[:-1]]
        rows = [np.flatnonzero(self.chains == at) for at in range(len(firsts))]
        alike = [np.stack([rows[at] for at in np.flatnonzero(firsts == first)]) for first in np.unique(firsts)]
        atoms = clear_loose_ends(self.sequence, atoms, self.settled == 0, alike, self.ligand_points, random)
        types = np.array([ligand_type(one.name, one.is_metal) for one in self.elements], int)
        atoms = pack(Backbones(self.sequence, atoms, self.ligand_points, types), self.chi, True, self.alike)
        atoms[self.pinned] = self.template[self.pinned]
        return atoms

    def relaxed(self, seed: int) -> tuple[Floats, list[Site]]:
        """The (L, 14, 3) atoms, and the ligands that have no room. If there are any, the atoms are of no use.

        Copies by one of the file's operators stay exact copies, and other copies stay alike.
        """
        atoms = np.concatenate([unit.part.move(unit.model.atoms) for unit in self.units])
        cis = np.r_[False, (geometry.steps(atoms[:, CA]) < 3.3) & (np.diff(self.chains) == 0)]
        molecule, random = Molecule(self.sequence, cis, True, self.chains), np.random.default_rng(seed)
        real = molecule.radii > 0
        substituted = real & np.isnan(self.template[:, :, 0]) & (self.settled > _WELL_PLACED)[:, None]
        for hold, repulsion in _ROUNDS:
            atoms = self._packed(atoms, random)
            # Minimising would make room for any ligand, by bending the protein.
            if crowded := self._within(_NO_ROOM, atoms[substituted]):
                break
            points = np.concatenate([molecule.flatten(atoms), self.ligand_points])
            points = self._energy(molecule, atoms, hold, repulsion).minimise(points, _STEPS)[0]
            atoms = np.where(real[:, :, None], molecule.unflatten(points), np.nan)
            crowded = self._within(_NO_ROOM + 0.1, atoms[real & ~self.pinned])
            if not (crowded or len(self.clashes(atoms))):
                break
        return atoms, crowded

    def _within(self, distance: float, points: Floats) -> list[Site]:
        tree = KDTree(points)
        return [site for site in self.sites if tree.query(site.part.atoms.points)[0].min() < distance]

    def clashes(self, atoms: Floats) -> Ints:
        """(n, 2): residues of different chains that clash. A disulphide does not."""
        residues, slots = np.nonzero(np.isfinite(atoms[:, :, 0]))
        pairs = KDTree(atoms[residues, slots]).query_pairs(_CLASH, output_type="ndarray")
        is_thiol = (np.array(list(self.sequence))[residues] == "C") & (slots > CB)
        exempt = is_thiol[pairs].all(axis=1) | self.pinned[residues, slots][pairs].all(axis=1)
        return np.unique(residues[pairs[(np.diff(self.chains[residues[pairs]])[:, 0] != 0) & ~exempt]], axis=0)
