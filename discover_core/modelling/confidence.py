"""How far a model can be trusted: each residue's expected lDDT, its disorder, and each distance's expected error."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.special import expit

from discover_core.arrays import Floats, Ints
from discover_core.features.query import DISTANCES, QueryFeatures, probabilities
from discover_core.geometry import beta_carbons
from discover_core.kernels.pairs import DISTANCE_MIDDLES
from discover_core.modelling.restraints import Restraints
from discover_core.records import Model

LARGEST_ERROR = 30.0
"""In ångströms. It also stands for an error that is not known."""
_LDDT_RADIUS, _FAR = 15, 8
_PREDICTED = ("expected_lddt", "expected_lddt_far", "contacts", "torsion_certainty", "predicted")
_TEMPLATED = ("support", "closeness", "identity", "held_to_stranger")
_OWN = (*_PREDICTED, *_TEMPLATED, "disorder", "neighbours", "end")
RESIDUE_FEATURES = tuple(f"{name}{where}" for where in ("", "_along", "_around", "_overall") for name in _OWN)
"""Each of a residue's own features, and its mean along the chain, in the space around, and over the model."""
PAIR_FEATURES = ("looseness", "distance", "expected_error", "beyond", "least_lddt", "most_lddt", "held_together")


class Evidence(NamedTuple):
    """What speaks for and against a model."""

    residues: Floats
    """(L, RESIDUE_FEATURES)."""
    pairs: list[Floats]
    """With a prediction, (L, L) each: those of PAIR_FEATURES that do not depend on the residues' confidence."""

    def of_pairs(self, i: Ints, j: Ints, lddt: Floats) -> Floats:
        """(n, PAIR_FEATURES), given each residue's expected lDDT from 0 to 1."""
        *first, held = (values[i, j] for values in self.pairs)
        return np.column_stack([*first, np.minimum(lddt[i], lddt[j]), np.maximum(lddt[i], lddt[j]), held])


def _expectations(prediction: QueryFeatures, distances: Floats) -> Floats:
    """(4, L, L): a pair's chance to count in lDDT, that times its score, its error, its chance to be out of range."""
    grid = np.arange(0, DISTANCE_MIDDLES[-1] + 0.1, 0.125, dtype=np.float32)
    errors, counted = np.abs(grid[:, None] - DISTANCE_MIDDLES), DISTANCE_MIDDLES < _LDDT_RADIUS
    scores = np.mean([expit((limit - errors) / 0.15) for limit in (0.5, 1, 2, 4)], axis=0) * counted
    rows, places = [], np.rint(distances / grid[1]).astype(int).clip(max=len(grid) - 1)
    for stored, own in zip(prediction.pairs, places, strict=True):
        chances = probabilities(stored[:, DISTANCES])
        expected = (np.einsum("jb,jb->j", chances, table[own]) for table in (scores, errors))
        rows.append([chances @ counted, *expected, chances[:, -1]])
    return np.stack(rows, axis=1) * ~np.eye(len(distances), dtype=bool)


def _looseness(stiffness: Floats) -> Floats:
    """(L, L): the log of how far two residues can drift apart, in a network of springs of this stiffness.

    Two sure domains are loose against each other if few sure distances tie them.
    """
    links = stiffness + np.eye(len(stiffness), k=1) + np.eye(len(stiffness), k=-1)
    inverse = np.linalg.inv(np.diag(links.sum(axis=1)) - links + 1 / len(links))
    return np.log(inverse.diagonal() + inverse.diagonal()[:, None] - 2 * inverse + 1e-3)


def _template_features(restraints: Restraints) -> Floats:
    """(4, L): the most of each over the templates."""
    best = np.zeros((len(_TEMPLATED), len(restraints.sequence)))
    for source in restraints.sources:
        trust, identical = source.on_query(source.trust, 0), source.on_query(source.alignment.identical, 0)
        held, strange = source.settled * source.restraint_weight, np.exp(-5 * source.alignment.identity)
        best = np.maximum(best, [trust / (1 + source.error / 4), held, trust * identical, held * strange])
    return best


def evidence_of(restraints: Restraints, atoms: Floats) -> Evidence:
    """How well the atoms fit the prediction, how sharp that is, the templates' support, and the disorder."""
    from discover_core.networks.disorder import sequence_disorder

    beta, index, templated = beta_carbons(atoms), np.arange(len(atoms)), _template_features(restraints)
    distances, far = cdist(beta, beta), np.abs(index - index[:, None]) > _FAR
    predicted, pairs = np.zeros((len(_PREDICTED), len(atoms))), []
    around = (distances < _LDDT_RADIUS).astype(np.float32)
    if prediction := restraints.prediction:
        near, kept, error, beyond = _expectations(prediction, distances)
        predicted[0] = kept.sum(axis=1) / (near.sum(axis=1) + 0.01)
        predicted[1] = (kept * far).sum(axis=1) / ((near * far).sum(axis=1) + 2)
        predicted[2] = np.log1p((prediction.within(10) ** 2 * far).sum(axis=1))
        predicted[3], predicted[4] = np.sqrt((prediction.torsions**2).sum(axis=(1, 2))), 1
        held = np.outer(*2 * [templated[1] - templated[3]]) if restraints.sources else np.zeros_like(error)
        stiffness = around * (1 / (0.5 + error) ** 3 + held)
        pairs = [_looseness(stiffness), np.log(distances + 4), np.log(error + 0.3), beyond, held]
    rest = [sequence_disorder(restraints.sequence, restraints.bundle), np.log1p((around * far).sum(axis=1))]
    own = np.vstack([predicted, templated, *rest, np.exp(-np.minimum(index, index[::-1]) / 4)]).T
    means = [gaussian_filter1d(own, 4, axis=0), around @ own / around.sum(axis=1, keepdims=True)]
    return Evidence(np.hstack([own, *means, np.broadcast_to(own.mean(axis=0), own.shape)]), pairs)


def predict(features: Floats, weights: Mapping[str, Floats], name: str) -> Floats:
    """(outputs, n) from 0 to 1, by the network `residues` or `pairs`. Each has one hidden layer."""
    hidden = np.tanh(features.astype(np.float32) @ weights[f"{name}.hidden"] + weights[f"{name}.hidden_bias"])
    return expit(hidden @ weights[f"{name}.output"] + weights[f"{name}.output_bias"]).T


def as_model(restraints: Restraints, atoms: Floats) -> Model:
    """Built atoms, with how far they can be trusted and what they were built from."""
    evidence, weights, error = evidence_of(restraints, atoms), restraints.bundle.arrays("confidence"), None
    lddt, disorder = predict(evidence.residues, weights, "residues")
    if evidence.pairs:
        error, (i, j) = np.zeros((len(atoms), len(atoms)), np.float16), np.triu_indices(len(atoms), 1)
        error[i, j] = error[j, i] = LARGEST_ERROR * predict(evidence.of_pairs(i, j, lddt), weights, "pairs")[0]
    names = tuple(source.chain.name for source in restraints.sources)
    return Model(restraints.sequence, atoms, 100 * lddt, names, restraints.untemplated(), disorder, error)
