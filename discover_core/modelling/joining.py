"""One model from those of a long query's overlapping windows. How the windows' domains pack is not predicted."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Floats
from discover_core.geometry import CA
from discover_core.kernels.superpose import superpose
from discover_core.modelling.builder import relaxed
from discover_core.modelling.confidence import LARGEST_ERROR
from discover_core.networks.bundle import Bundle
from discover_core.records import Model

_EDGE = 10
"""No cut lies this near a window's end."""


def _best_cut(atoms: Floats, confidence: Floats, model: Model, offset: int) -> tuple[int, Floats]:
    """Where to change to the next window's model, and its atoms laid onto that residue.

    The best cut keeps the surer residues of both, and leaves the two halves clear of each other.
    """
    shared = len(atoms) - offset
    gain = np.cumsum(confidence[offset:] - model.confidence[:shared]) / 100
    options = []
    for cut in range(_EDGE, shared - _EDGE):
        rotation, shift = superpose(model.atoms[cut, :3].copy(), atoms[offset + cut, :3].copy(), np.ones(3))
        before, after = atoms[: offset + cut - 1, CA], model.atoms[cut + 1 :, CA] @ rotation + shift
        clashes = np.count_nonzero(KDTree(before).query(after, distance_upper_bound=5)[0] < 5)
        options.append((clashes - gain[cut] + confidence[offset + cut] / 20, cut, rotation, shift))
    _, cut, rotation, shift = min(options, key=lambda option: option[:2])
    return cut, model.atoms @ rotation + shift


def join(sequence: str, models: Sequence[Model], offsets: Sequence[int], seed: int, bundle: Bundle) -> Model:
    """The models start at these residues of the sequence. Distances from one's share to another's are not known."""
    atoms, confidence, cuts = models[0].atoms, models[0].confidence, [0]
    for model, offset in zip(models[1:], offsets[1:], strict=True):
        cut, moved = _best_cut(atoms, confidence, model, offset)
        atoms = np.concatenate([atoms[: offset + cut], moved[cut:]])
        confidence = np.concatenate([confidence[: offset + cut], model.confidence[cut:]])
        cuts = [*np.minimum(cuts, offset + cut).tolist(), offset + cut]
    untemplated, disorder = np.zeros(len(sequence), dtype=bool), np.zeros(len(sequence))
    error = np.full((len(sequence), len(sequence)), LARGEST_ERROR, np.float16)
    for model, offset, (first, last) in zip(models, offsets, pairwise([*cuts, len(sequence)]), strict=True):
        own = slice(first - offset, last - offset)
        untemplated[first:last] = np.isin(np.arange(first, last) - offset, model.untemplated)
        if model.disorder is not None:
            disorder[first:last] = model.disorder[own]
        if model.distance_error is not None:
            error[first:last, first:last] = model.distance_error[own, own]
    templates = tuple(dict.fromkeys(name for model in models for name in model.templates))
    atoms, known = relaxed(sequence, atoms, seed, bundle), None if models[0].distance_error is None else error
    return Model(sequence, atoms, confidence, templates, np.flatnonzero(untemplated), disorder, known)
