"""A chain as the template network reads it."""

import numpy as np

from discover_core import geometry
from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Array
from discover_core.kernels.pairs import neighbour_graph
from discover_core.kernels.secondary import secondary_structure
from discover_core.records import Chain


def states_of(chain: Chain) -> Array:
    """(L,) uint8 secondary structure states."""
    return secondary_structure(chain.backbone, chain.positions, encode(chain.sequence) == LETTERS.index("P"))


def graph(
    letters: Array, backbone: Array, positions: Array, states: Array, torsions: Array, neighbours: int
) -> tuple[Array, Array, Array]:
    """Node features (L, 41), neighbours' indices, and edge features."""
    nearest, edges, crowding = neighbour_graph(backbone, geometry.beta_carbons(backbone), positions, neighbours)
    waves = np.nan_to_num(np.concatenate([f(k * torsions) for k in (1, 2) for f in (np.sin, np.cos)], axis=1))
    one_hot = [np.eye(len(LETTERS), dtype=np.float32)[letters], np.eye(3, dtype=np.float32)[states]]
    ends = np.isnan(torsions)
    nodes = np.concatenate([*one_hot, waves, ends, np.sqrt(crowding) / 2 - 1, np.ones((len(letters), 1))], axis=1)
    return nodes.astype(np.float32), nearest, edges
