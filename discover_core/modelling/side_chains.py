"""The side chains of one chain: which keep a template's angles, and which cysteines are bridged."""

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Floats, Ints
from discover_core.chemistry import CB
from discover_core.modelling.molecule import Molecule
from discover_core.modelling.packing import Backbones, pack
from discover_core.modelling.restraints import Restraints

SULPHUR = CB + 1
_BRIDGE_CARBONS, _BRIDGE_SULPHURS = 4.6, 3.3
"""Cysteines are bridged if their CB atoms and their sulphurs are this close. Around a metal, sulphurs are further."""


def conserved_chi(restraints: Restraints) -> Floats:
    """(L, 4): the templates' chi angles where the residue is the same and the pair is trusted; otherwise NaN."""
    chi = np.full((len(restraints.sequence), 4), np.nan)
    for source in reversed(restraints.sources):
        usable = source.alignment.identical & (source.trust > 0.5)
        angles = source.chain.chi[source.alignment.pairs[:, 1]]
        known = source.on_query(np.where(usable[:, None], angles, np.nan), np.nan)
        chi = np.where(np.isfinite(known[:, :1]), known, chi)
    return chi


def add_side_chains(molecule: Molecule, atoms: Floats, chi: Floats, keep: bool) -> Floats:
    """(L, 14, 3). Known chi angles are the only choice if `keep`, and otherwise a favoured one."""
    return pack(Backbones(molecule.sequence, atoms), chi, keep)


def disulphides(sequence: str, atoms: Floats) -> Ints:
    """(n, 2): the cysteines that are close enough to be bridged, each used once, the closest first."""
    cysteines = np.flatnonzero(np.array(list(sequence)) == "C")
    near = cysteines[KDTree(atoms[cysteines, CB]).query_pairs(_BRIDGE_CARBONS, output_type="ndarray")]
    lengths = np.linalg.norm(atoms[near[:, 0], SULPHUR] - atoms[near[:, 1], SULPHUR], axis=1)
    free, pairs = set(cysteines.tolist()), []
    for length, (a, b) in sorted(zip(lengths.tolist(), near.tolist(), strict=True)):
        if length < _BRIDGE_SULPHURS and b > a + 2 and {a, b} <= free:
            free -= {a, b}
            pairs.append((a, b))
    return np.array(pairs, dtype=int).reshape(-1, 2)
