"""The last step of building: hydrogen bonds, disulphides, and relaxing what the restraints strained."""

import numpy as np
from scipy.spatial import KDTree

from discover_core import geometry
from discover_core.arrays import Floats, Ints
from discover_core.chemistry import CB
from discover_core.geometry import CA, C, N, O
from discover_core.modelling.molecule import Molecule
from discover_core.modelling.side_chains import SULPHUR, disulphides

PHI_PSI = ((0, C), (1, N), (1, CA), (1, C), (2, N))


def hydrogen_bond_springs(molecule: Molecule, atoms: Floats) -> tuple[Ints, Floats]:
    """Springs that straighten the backbone hydrogen bonds that have nearly formed."""
    outward = geometry.unit(atoms[:-1, C] - atoms[:-1, O])
    wanted, oxygens = atoms[1:, N] + 2.9 * outward, atoms[:, O]
    distance, acceptor = KDTree(oxygens).query(wanted)
    donor = np.arange(1, len(atoms))
    facing = (geometry.unit(atoms[acceptor, C] - oxygens[acceptor]) * outward).sum(axis=1) > 0.2
    keep = (distance < 2.0) & facing & (np.abs(donor - acceptor) > 2) & (np.array(list(molecule.sequence[1:])) != "P")
    donor, oxygen = donor[keep], molecule.index[acceptor[keep], O]
    ends = [molecule.index[donor, N], molecule.index[donor, CA], molecule.index[donor - 1, C]]
    return np.column_stack([np.concatenate(ends), np.tile(oxygen, 3)]), np.repeat(
        [[2.95, 3], [3.85, 1], [3.85, 1]], len(donor), axis=0
    )


def disulphide_springs(molecule: Molecule, atoms: Floats) -> tuple[Ints, Floats]:
    """The S-S bond and its two angles. The bond is set short, because the sulphurs also repel."""
    pairs = disulphides(molecule.sequence, atoms)
    ends = [molecule.index[pairs, slots] for slots in ((SULPHUR, SULPHUR), (CB, SULPHUR), (SULPHUR, CB))]
    return np.concatenate(ends), np.repeat([[1.95, 300], [3.0, 30], [3.0, 30]], len(pairs), axis=0)


def relax(
    molecule: Molecule,
    points: Floats,
    maps: Floats,
    bridges: tuple[Ints, Floats],
    random: np.random.Generator,
    always: bool,
) -> Floats:
    """(L, 14, 3). While the chain is strained, minimise it with ever stiffer stereochemistry and few other terms.

    `maps` are the residues' Ramachandran energies, and `bridges` the disulphides' springs. With `always`, the first
    round runs on a sound chain too.
    """
    for stiffness in (2, 6, 20):
        if not (molecule.strained(points) or (always and stiffness == 2)):
            break
        energy = molecule.stereochemistry(stiffness, 15 * stiffness**0.5)
        energy.add("map", molecule.along_chain(*PHI_PSI), maps[1:-1])
        energy.add("spring", *bridges)
        energy.add(
            "anchor",
            molecule.index[:, CA],
            np.column_stack([points[molecule.index[:, CA]], np.ones((len(molecule.index), 2))]),
        )
        points = energy.minimise(points + random.normal(0, 0.1, points.shape), 300)[0]
    atoms = molecule.unflatten(points)
    atoms[molecule.radii == 0] = np.nan
    return atoms
