"""Mixing predictions: with those of homologues, and with what the user supplies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discover_core.alphabet import BACKGROUND, LARGEST_AREA, UNKNOWN, blosum62, encode
from discover_core.arrays import Bytes, Floats
from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, QueryFeatures, probabilities, stored
from discover_core.geometry import bumps
from discover_core.kernels.pairs import DISTANCE_EDGES
from discover_core.records.inputs import Geometry, Inputs
from discover_core.supplied.msa import profile_of

_ANGLES = {"omega": OMEGAS, "theta": THETAS, "phi": PHIS}
_PSEUDOCOUNTS, _SURER = 0.15, 1.1


def _sureness(features: QueryFeatures) -> float:
    return float((features.likely_contacts()[:, 2] ** 2).sum())


def average(own: QueryFeatures, others: Sequence[QueryFeatures]) -> QueryFeatures:
    """The mean prediction for a query and those homologues of its length that the networks are clearly surer of.

    Pair probabilities mix by their geometric mean.
    """
    least = _SURER * _sureness(own) if others else 0
    every = [own, *(one for one in others if _sureness(one) > least)]
    if len(every) == 1:
        return own
    pairs = np.empty_like(own.pairs)
    for row in range(len(own)):
        mixed = probabilities(np.rint(np.mean([one.pairs[row] for one in every], axis=0)).astype(np.uint8))
        for part in (DISTANCES, *_ANGLES.values()):
            pairs[row, :, part] = stored(mixed[:, part] / mixed[:, part].sum(axis=1, keepdims=True))
    names = ("vector", "opening", "profile", "secondary", "accessibility", "torsions")
    return replace(own, pairs=pairs, **{name: np.mean([getattr(one, name) for one in every], axis=0) for name in names})


def smoothed(frequencies: Floats) -> Floats:
    """With pseudocounts from BLOSUM62, so that no amino acid is impossible."""
    substitution = BACKGROUND * np.exp2(blosum62()[:UNKNOWN, :UNKNOWN] / 2)
    substitution /= substitution.sum(axis=1, keepdims=True)
    return ((1 - _PSEUDOCOUNTS) * frequencies + _PSEUDOCOUNTS * frequencies @ substitution).astype(np.float32)


def _rebinned(predicted: Floats, geometry: Geometry) -> Floats:
    """The supplied distances in our bins. Within one of its own bins, the shape is the prediction's."""
    ours, theirs = np.r_[0, DISTANCE_EDGES, 1e3], np.r_[0, geometry.edges, 1e3]
    sums = np.pad((predicted / predicted.sum(axis=1, keepdims=True)).cumsum(axis=1), ((0, 0), (1, 0)))
    at_theirs = sums @ np.stack([np.interp(theirs, ours, row) for row in np.eye(len(ours))])
    given = np.pad(np.maximum.accumulate(geometry.below.clip(0, 1), axis=1), ((0, 0), (1, 1)), constant_values=(0, 1))
    given = np.maximum(given, at_theirs) if geometry.only_raises else given
    low = np.minimum(np.searchsorted(theirs, ours, side="right") - 1, len(theirs) - 2)
    along = (sums - at_theirs[:, low]) / (at_theirs[:, low + 1] - at_theirs[:, low] + 1e-12)
    return np.diff(given[:, low] + along * (given[:, low + 1] - given[:, low]), axis=1)


def _with_geometry(pairs: Bytes, geometry: Geometry, share: float) -> Bytes:
    pairs, (i, j) = pairs.copy(), geometry.pairs.T
    predicted = probabilities(pairs[i, j, DISTANCES])
    mixed = stored((1 - share) * predicted + share * _rebinned(predicted, geometry))
    pairs[i, j, DISTANCES] = pairs[j, i, DISTANCES] = mixed
    for name, (ordered, given) in geometry.angles.items():
        where = (*ordered.T, _ANGLES[name])
        pairs[where] = stored((1 - share) * probabilities(pairs[where]) + share * given)
    return pairs


def with_inputs(features: QueryFeatures, inputs: Inputs, share: float) -> QueryFeatures:
    """Each input takes this share of the matching prediction's place. A profile goes before an alignment's."""
    given: dict[str, Floats] = {}
    if inputs.profile is not None:
        given["profile"] = smoothed(inputs.profile)
    elif inputs.msa is not None:
        given["profile"] = smoothed(profile_of(inputs.msa))
    if local := inputs.secondary:
        given["secondary"] = local.states
        if local.areas is not None:
            given["accessibility"] = (local.areas / LARGEST_AREA[encode(features.sequence)]).clip(0, 1)
        if local.torsions is not None:
            peaks = bumps(local.torsions, features.torsions.shape[1], 8)
            given["torsions"] = np.where(peaks.any(axis=(1, 2), keepdims=True), peaks, features.torsions)
    mixed = {name: ((1 - share) * getattr(features, name) + share * v).astype(np.float32) for name, v in given.items()}
    if inputs.geometry:
        mixed["pairs"] = _with_geometry(features.pairs, inputs.geometry, share)
    return replace(features, **mixed)
