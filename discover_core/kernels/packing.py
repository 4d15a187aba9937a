"""Choosing a rotamer for each side chain."""

import math

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import kernel

_SWEEPS = 4


@kernel
def pack(atoms: Array, radii: Array, starts: Array, candidates: Array, priors: Array) -> Array:
    """Give each residue in turn its best candidate among the others as they stand, a few times over.

    atoms: (L, 14, 3), with the first five of each residue fixed; the rest are overwritten. radii: (L, 14), zero
    for no atom. Residue r's (n, 14, 3) candidates and their energies are rows starts[r]:starts[r + 1].
    Returns the chosen rows.
    """
    length = len(atoms)
    chosen = starts[:-1].copy()
    near = np.empty((4, length * 14), np.float32)
    for sweep in range(_SWEEPS):
        for r in range(length):
            count = 0
            for other in range(length if starts[r + 1] - starts[r] > 1 else 0):
                apart = 0.0
                for k in range(3):
                    apart += (atoms[other, 4, k] - atoms[r, 4, k]) ** 2
                for a in range((14 if sweep else 5) if apart < 13**2 else 0):
                    if radii[other, a] > 0 and (other != r or a == 3):
                        for k in range(3):
                            near[k, count] = atoms[other, a, k]
                        near[3, count] = radii[other, a]
                        count += 1
            best = np.inf
            for row in range(starts[r], starts[r + 1]):
                cost = priors[row]
                for a in range(5, 14):
                    x, y, z = candidates[row, a, 0], candidates[row, a, 1], candidates[row, a, 2]
                    for n in range(count if radii[r, a] > 0 else 0):
                        gap = math.sqrt((near[0, n] - x) ** 2 + (near[1, n] - y) ** 2 + (near[2, n] - z) ** 2)
                        gap -= near[3, n] + radii[r, a]
                        cost += 2 * min(max(-gap, 0.0), 1.5) ** 2 - 0.06 * (0 < gap < 1.5)
                if cost < best:
                    best, chosen[r] = cost, row
            atoms[r, 5:] = candidates[chosen[r], 5:]
    return chosen
