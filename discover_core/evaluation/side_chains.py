"""How many of a crystal structure's side chains a packer finds again."""

from collections.abc import Sequence

import numpy as np

from discover_core import geometry
from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Floats, Ints
from discover_core.chemistry import residue
from discover_core.records import Chain

_PERIODS = np.full((len(LETTERS), 4), 360)
_PERIODS[encode("DFYE"), [1, 1, 1, 2]] = 180
"""A carboxylate and a phenyl ring look the same after half a turn."""


def chi_angles(sequence: str, atoms: Floats) -> Floats:
    """(L, 4) from a model's (L, 14, 3) atoms. NaN past each residue's last chi angle."""
    chi, codes = np.full((len(sequence), 4), np.nan), encode(sequence)
    for code in np.unique(codes):
        kind = residue(LETTERS[code])
        points = atoms[codes == code][:, kind.torsions[kind.is_chi].T]
        chi[codes == code, : len(kind.usual_chi)] = geometry.dihedral(*points.swapaxes(0, 1))
    return chi


def chi_errors(letters: Ints, found: Floats, true: Floats) -> Floats:
    """(n, 4) in degrees. NaN where either angle is."""
    periods = _PERIODS[letters]
    return np.abs((np.degrees(found - true) + periods / 2) % periods - periods / 2)


def recovery(natives: Sequence[Chain], found: Sequence[Floats]) -> dict[str, float]:
    """The percentages of the natives' chi1, and of their chi1 and chi2 together, found to within 40 and 20 degrees."""
    true = np.concatenate([chain.chi for chain in natives])
    errors = chi_errors(encode("".join(chain.sequence for chain in natives)).astype(int), np.concatenate(found), true)
    return {
        f"{name}_{limit}": 100
        * float(np.mean(errors[np.isfinite(true[:, :count]).all(axis=1), :count].max(axis=1) < limit))
        for name, count in (("chi1", 1), ("chi12", 2))
        for limit in (40, 20)
    }
