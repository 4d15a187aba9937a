"""Which residues of a chain touch."""

import numpy as np

from discover_core.arrays import Ints
from discover_core.kernels.pairs import contacts
from discover_core.records import Chain

CONTACT, SEPARATION = 8.0, 6
"""The most Å between two CB atoms, and the fewest residues between them along the chain."""


def contacts_of(chain: Chain) -> Ints:
    """(n, 2): the residues whose CB atoms touch, each pair once and in order."""
    near = contacts(chain.backbone, CONTACT, SEPARATION)
    pairs = np.column_stack([near.owners(), near.partners])
    return pairs[pairs[:, 0] < pairs[:, 1]]
