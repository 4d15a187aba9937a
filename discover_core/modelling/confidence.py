"""How far each residue of a model can be trusted."""

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Array
from discover_core.features.query import DISTANCES, probabilities
from discover_core.geometry import beta_carbons
from discover_core.kernels.pairs import DISTANCE_MIDDLES
from discover_core.modelling.restraints import Restraints
from discover_core.records import Model

# Least squares against the true CA lDDT on the validation folds, with and without a prediction.
_WITH_PREDICTION = (0.19, 0.73, 0.2, -0.08, 0.28)
_TEMPLATE_ONLY = (0.43, 0.0, 0.51, 0.12, 0.08)


def confidence_features(restraints: Restraints, atoms: Array) -> Array:
    """(L, 5): one; the lDDT that the predicted distances expect; template support, near and around; closeness."""
    length = len(atoms)
    beta = beta_carbons(atoms)
    i, k = KDTree(beta).query_pairs(15, output_type="ndarray").T
    neighbours = np.bincount(np.r_[i, k], minlength=length) + 1e-6

    def around(values: Array) -> Array:
        return np.bincount(np.r_[i, k], np.r_[values, values], length) / neighbours

    kept = np.zeros(len(i))
    if restraints.prediction:
        errors = np.abs(np.linalg.norm(beta[i] - beta[k], axis=1)[:, None] - DISTANCE_MIDDLES)
        kept = (probabilities(restraints.prediction.pairs[i, k, DISTANCES]) / (1 + (errors / 1.5) ** 2)).sum(axis=1)
    support, close = np.zeros(length), np.zeros(length)
    for source in restraints.sources:
        trust = source.on_query(source.trust, 0)
        support, close = (
            np.maximum(support, trust / (1 + source.error / 4)),
            np.maximum(close, trust * source.restraint_weight),
        )
    return np.column_stack([np.ones(length), around(kept), support, around(support[i] * support[k]), close])


def as_model(restraints: Restraints, atoms: Array) -> Model:
    """Built atoms, with their expected lDDT and what they were built from."""
    expected = confidence_features(restraints, atoms) @ (_WITH_PREDICTION if restraints.prediction else _TEMPLATE_ONLY)
    names = tuple(source.chain.name for source in restraints.sources)
    return Model(restraints.sequence, atoms, 100 * np.clip(expected, 0, 0.98), names, restraints.untemplated())
