"""The built-in builder: the fold, then the backbone, then every heavy atom, each minimised under the restraints."""

import numpy as np

from discover_core import geometry
from discover_core.arrays import Floats
from discover_core.chemistry import CB
from discover_core.geometry import CA, C, N
from discover_core.kernels.superpose import superpose
from discover_core.modelling import potentials
from discover_core.modelling.confidence import as_model
from discover_core.modelling.fold import fold
from discover_core.modelling.molecule import Molecule, ideal_chain
from discover_core.modelling.relax import PHI_PSI, disulphide_springs, hydrogen_bond_springs, relax
from discover_core.modelling.restraints import Restraints
from discover_core.modelling.side_chains import add_side_chains, conserved_chi
from discover_core.modelling.terms import Energy, pull
from discover_core.networks.bundle import Bundle
from discover_core.records import Model


def _lay_along(ideal: Floats, points: Floats) -> Floats:
    """Each residue of the ideal chain, moved with its neighbours onto the fold's CB atoms."""
    atoms, beta = np.empty_like(ideal), np.ascontiguousarray(ideal[:, CB])
    for at in range(len(ideal)):
        window = slice(max(at - 3, 0), at + 4)
        rotation, shift = superpose(beta[window], points[window], 0.6 ** np.abs(np.arange(len(ideal))[window] - at))
        atoms[at] = ideal[at] @ rotation + shift
    return atoms


class _Build:
    def __init__(self, restraints: Restraints) -> None:
        self.restraints = restraints
        self.backbone = potentials.backbone_preferences(restraints)
        self.pairs, self.tables = potentials.distance_tables(restraints)
        self.orientations = (
            potentials.orientation_terms(restraints, restraints.prediction) if restraints.prediction else []
        )
        self.restraint_weight = restraints.sources[0].restraint_weight if restraints.sources else 0.0

    def energy(self, molecule: Molecule, stiffness: float, repulsion: float) -> Energy:
        """Stereochemistry and the restraints between residues."""
        energy = molecule.stereochemistry(stiffness, repulsion)
        energy.add("table", molecule.index[self.pairs, CB], self.tables)
        for kind, residues, slots, coefficients in self.orientations:
            energy.add(kind, molecule.index[residues, slots], coefficients)
        if self.restraint_weight:
            held, anchors = potentials.anchors(self.restraints.sources[0])
            energy.add("anchor", molecule.index[held, :4], anchors.reshape(-1, 5))
        return energy

    def pull_torsions(self, energy: Energy, molecule: Molecule, torsions: Floats, strength: Floats) -> None:
        """Draw phi and psi towards these, over any barrier."""
        energy.add("torsion", molecule.along_chain(*PHI_PSI[:4]), pull(torsions[1:, 0], strength[1:]))
        energy.add(
            "torsion", molecule.along_chain((0, N), (0, CA), (0, C), (1, N)), pull(torsions[:-1, 1], strength[:-1])
        )

    def rescue(self, energy: Energy, molecule: Molecule, atoms: Floats) -> None:
        """Draw residues that are stuck in rare conformations to the nearest good one."""
        torsions, centres = np.nan_to_num(geometry.torsions(atoms)), geometry.bin_centres(potentials.MAP_BINS)
        away = 1 - np.cos(torsions[:, :, None] - centres)
        cost = (self.backbone.maps + 6 * (away[:, 0, :, None] + away[:, 1, None, :])).reshape(len(atoms), -1)
        stuck = self.backbone.walls[np.arange(len(atoms)), *away.argmin(axis=2).T] > 0.5
        stuck[[0, -1]] = False
        self.pull_torsions(
            energy, molecule, centres[np.stack(np.divmod(cost.argmin(axis=1), len(centres)), axis=1)], 25.0 * stuck
        )

    def main_chain(self, random: np.random.Generator) -> Floats:
        """(L, 14, 3) with N, CA, C, O and CB."""
        sequence, backbone = self.restraints.sequence, self.backbone
        ideal = ideal_chain(sequence, backbone.torsions, backbone.cis)
        points = fold(
            self.restraints,
            (self.pairs, self.tables),
            np.ascontiguousarray(ideal[:, CB]),
            backbone.certainty,
            random,
        )
        molecule, atoms = Molecule(sequence, backbone.cis, side_chains=False), _lay_along(ideal, points)

        energy = self.energy(molecule, 0.05, 0.5)
        self.pull_torsions(energy, molecule, backbone.torsions, 1 + 6 * backbone.certainty**2)
        atoms = molecule.unflatten(energy.minimise(molecule.flatten(atoms), 150)[0])

        energy = self.energy(molecule, 0.25, 4)
        energy.radii += 0.25 * (molecule.polarity == 0)  # Room for the side chains and hydrogens.
        energy.add("map", molecule.along_chain(*PHI_PSI), backbone.maps[1:-1])
        self.rescue(energy, molecule, atoms)
        return molecule.unflatten(energy.minimise(molecule.flatten(atoms), 150)[0])

    def all_atoms(self, atoms: Floats, random: np.random.Generator) -> Floats:
        """(L, 14, 3) with side chains."""
        molecule = Molecule(self.restraints.sequence, self.backbone.cis, side_chains=True)
        atoms = add_side_chains(molecule, atoms, conserved_chi(self.restraints), keep=self.restraint_weight == 1)
        energy, points = self.energy(molecule, 1, 15), molecule.flatten(atoms)
        energy.add("map", molecule.along_chain(*PHI_PSI), self.backbone.maps[1:-1])
        energy.add("spring", *hydrogen_bond_springs(molecule, atoms))
        chi = molecule.within_residues("chi")
        energy.add("torsion", chi, pull(geometry.dihedral(*points[chi.T]), 6))
        bridges = disulphide_springs(molecule, atoms)
        energy.add("spring", *bridges)
        self.rescue(energy, molecule, atoms)
        return relax(molecule, energy.minimise(points, 250)[0], self.backbone.maps, bridges, random, always=False)


def build_main_chain(restraints: Restraints, seed: int = 0) -> Floats:
    """(L, 14, 3) with N, CA, C, O and CB alone."""
    return _Build(restraints).main_chain(np.random.default_rng(seed))


def build_atoms(restraints: Restraints, seed: int = 0) -> Floats:
    """(L, 14, 3): every heavy atom. The same restraints and seed give the same atoms."""
    builder, random = _Build(restraints), np.random.default_rng(seed)
    return builder.all_atoms(builder.main_chain(random), random)


def build(restraints: Restraints, seed: int = 0) -> Model:
    """A model of every residue, with its confidence."""
    return as_model(restraints, build_atoms(restraints, seed))


def relaxed(sequence: str, atoms: Floats, seed: int, bundle: Bundle) -> Floats:
    """A whole model's atoms, moved just enough to mend its stereochemistry and clashes."""
    molecule = Molecule(sequence, np.r_[False, geometry.steps(atoms[:, CA]) < 3.2], side_chains=True)
    points = molecule.flatten(np.where(np.isnan(atoms), atoms[:, CA, None], atoms))
    maps = potentials.backbone_preferences(Restraints(sequence, (), None, bundle)).maps
    return relax(molecule, points, maps, disulphide_springs(molecule, atoms), np.random.default_rng(seed), always=True)
