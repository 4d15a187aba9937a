"""The sketch: a fold from the predicted distances and orientations alone, without any minimisation.

Stage 2 compares templates with it. Classical scaling lays the chain out, and `handedness` then fits each residue's
surroundings.
"""

import numpy as np
from scipy import linalg, sparse

from discover_core.arrays import Floats
from discover_core.features.query import QueryFeatures
from discover_core.modelling.handedness import Surroundings

_LANDMARKS = 80
"""The layout of a long chain is worked out on about so many of its residues."""
_CA_TO_CB = 1.53


def _with_long_distances(distances: Floats, length: int) -> Floats:
    """Long distances are not predicted, so they come from paths through short ones."""
    index = np.arange(len(distances))
    short = (distances < 17) | (np.abs(index - index[:, None]) <= 1 + (len(distances) == length))
    paths = sparse.csgraph.shortest_path(sparse.csr_array(distances * short), directed=False)
    return np.where(distances < 24, distances, np.maximum(distances, np.minimum(0.85 * paths, 45 + length / 15)))


def layout(features: QueryFeatures, step: int = 1) -> Floats:
    """(L, 3) CB atoms of either hand, by classical scaling of every `step`th residue's distances."""
    length = len(features)
    squares = _with_long_distances(features.mean_distances()[::step, ::step], length) ** 2
    np.fill_diagonal(squares, 0)
    gram = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()) / 2
    values, vectors = linalg.eigh(gram, subset_by_index=[len(gram) - 3, len(gram) - 1])
    axes = (vectors * np.sqrt(np.maximum(values, 1))).T
    return np.column_stack([np.interp(np.arange(length), np.arange(0, length, step), axis) for axis in axes])


def sketch(features: QueryFeatures) -> Floats:
    """(L, 3): the CA atoms of the better of the layout's two hands."""
    surroundings, start = Surroundings(features), layout(features, max(len(features) // _LANDMARKS, 1))
    beta = min(surroundings.righted(start), surroundings.righted(-start), key=surroundings.strain)
    beta = surroundings.righted(surroundings.righted(beta))
    return beta - _CA_TO_CB * surroundings.axes(beta)[:, 2]
