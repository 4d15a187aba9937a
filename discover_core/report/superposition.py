"""Laying a template on the query's model."""

import numpy as np

from discover_core.arrays import Floats
from discover_core.records import Hit

_ROUNDS, _HALF_WEIGHT_AT = 5, 3.0


def laid_on(hit: Hit, trace: Floats | None) -> Floats:
    """(T, 4, 3): the template's backbone in the frame of the model whose CA atoms are `trace`. Without one, as it is.

    Pairs count by their reliability, and in each round less the further apart they lie, so the common core fits best.
    """
    from discover_core.kernels.superpose import superpose

    (i, j), backbone = hit.alignment.pairs.T, hit.template.backbone.astype(float)
    if trace is None or len(i) < 3:
        return backbone
    moving, fixed = hit.template.trace[j].astype(float), trace[i].astype(float)
    weights = trust = np.nan_to_num(hit.reliability.astype(float), nan=1) + 0.01
    for _ in range(_ROUNDS):
        rotation, shift = superpose(moving, fixed, weights)
        weights = trust / (1 + ((moving @ rotation + shift - fixed) ** 2).sum(axis=1) / _HALF_WEIGHT_AT**2) ** 2
    return backbone @ rotation + shift
