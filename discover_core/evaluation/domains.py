"""Comparing the domains that we give a protein with its true ones."""

from collections.abc import Sequence

import numpy as np

from discover_core.arrays import Floats, Ints


def boundaries(domains: Sequence[Ints]) -> Floats:
    """Where the chain passes from one of these sets of residues to another: midway, if a linker lies between.

    >>> boundaries([np.arange(0, 10), np.arange(14, 30)]).tolist()
    [11.5]
    """
    owned = sorted((residue, number) for number, residues in enumerate(domains) for residue in residues.tolist())
    residues, numbers = np.array(owned, int).reshape(-1, 2).T
    changes = np.flatnonzero(np.diff(numbers))
    return (residues[changes] + residues[changes + 1]) / 2


def boundary_errors(found: Sequence[Ints], true: Sequence[Ints]) -> Floats:
    """For each true boundary, how many residues away the nearest one that we found lies."""
    return np.abs(boundaries(true)[:, None] - boundaries(found)).min(axis=1, initial=np.inf)
