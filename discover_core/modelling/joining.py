"""One model from those of a long query's overlapping windows. How the windows' domains pack is not predicted."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Array
from discover_core.geometry import CA
from discover_core.kernels.superpose import superpose
from discover_core.modelling.builder import relaxed
from discover_core.records import Model

_EDGE = 10
"""No cut lies this near a window's end."""


def _best_cut(atoms: Array, confidence: Array, model: Model, offset: int) -> tuple[int, Array]:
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


def join(sequence: str, models: Sequence[Model], offsets: Sequence[int], seed: int) -> Model:
    """The models start at these residues of the sequence."""
    atoms, confidence, untemplated = models[0].atoms, models[0].confidence, models[0].untemplated
    for model, offset in zip(models[1:], offsets[1:], strict=True):
        cut, moved = _best_cut(atoms, confidence, model, offset)
        atoms = np.concatenate([atoms[: offset + cut], moved[cut:]])
        confidence = np.concatenate([confidence[: offset + cut], model.confidence[cut:]])
        untemplated = np.r_[
            untemplated[untemplated < offset + cut], offset + model.untemplated[model.untemplated >= cut]
        ]
    templates = tuple(dict.fromkeys(name for model in models for name in model.templates))
    return Model(sequence, relaxed(sequence, atoms, seed), confidence, templates, untemplated)
