"""The builder's first step: the fold, as one point for each residue, from the best of several starts."""

import numpy as np

from discover_core import geometry
from discover_core.arrays import Floats, Ints
from discover_core.kernels.superpose import superpose
from discover_core.modelling.handedness import Surroundings
from discover_core.modelling.restraints import Restraints, Source
from discover_core.modelling.sketch import layout
from discover_core.modelling.terms import Energy, pull

_STEPS = 70


def _from_template(source: Source, ideal: Floats, random: np.random.Generator) -> Floats:
    """The template's CB atoms. Loops bulge outwards, and the ends continue as the ideal chain does."""
    i, j = source.alignment.pairs.T
    points = source.on_query(geometry.beta_carbons(source.chain.backbone)[j], np.nan).astype(float)
    centre = points[i].mean(axis=0)
    for first, last in np.column_stack([i[:-1], i[1:]])[np.diff(i) > 1]:
        along = np.linspace(0, 1, last - first + 1)[1:-1, None]
        outward = geometry.unit((points[first] + points[last]) / 2 - centre + random.normal(size=3))
        bulge = 2.5 * np.sqrt(last - first) * np.sin(np.pi * along) * outward
        points[first + 1 : last] = (
            (1 - along) * points[first] + along * points[last] + bulge + random.normal(size=bulge.shape)
        )
    for tail, stem in ((slice(0, i[0]), i[:5]), (slice(i[-1] + 1, None), i[-5:])):
        rotation, shift = superpose(ideal[stem], points[stem], np.ones(len(stem)))
        points[tail] = ideal[tail] @ rotation + shift
    return points


def fold(
    restraints: Restraints,
    tables: tuple[Ints, Floats],
    ideal: Floats,
    certainty: Floats,
    random: np.random.Generator,
) -> Floats:
    """(L, 3) CB atoms. `ideal` holds those of a chain with the preferred torsions, whose local shape gives the hand.

    Predicted orientations also have a say in the hand of the starts, and in the choice among them.
    """
    length = len(ideal)
    energy = Energy(np.full(length, 2.1), np.zeros(length, np.int8), np.ones((length, 2), dtype=bool), 1.0)
    energy.add("table", *tables)
    runs = np.lib.stride_tricks.sliding_window_view(np.arange(length), 4)
    sure = certainty[runs].prod(axis=1)
    energy.add("torsion", runs, pull(geometry.dihedral(*ideal[runs.T]), 2 * sure))
    for apart, stiffness in ((1, 1.0), (2, 0.1), (3, 0.05)):
        pairs = np.column_stack([np.arange(length - apart), np.arange(apart, length)])
        lengths = np.linalg.norm(ideal[apart:] - ideal[:-apart], axis=1)
        energy.add("spring", pairs, np.column_stack([lengths, np.full(len(pairs), stiffness)]))

    starts = [
        _from_template(source, ideal, random) for source in restraints.sources[: 2 if restraints.prediction else 1]
    ]
    surroundings = None
    if prediction := restraints.prediction:
        surroundings, scaled = Surroundings(prediction), layout(prediction)
        starts += map(surroundings.righted, (scaled, -scaled))
    if restraints.sources:
        weights = restraints.sources[0].settled.astype(float)
        for at, start in enumerate(starts[1:], 1):
            rotation, shift = superpose(start, starts[0], weights)
            starts[at] = start @ rotation + shift
        depth = (
            restraints.sources[0].restraint_weight * 8
            if restraints.prediction
            else 2 + restraints.sources[0].restraint_weight * 6
        )
        if depth:
            energy.add(
                "anchor", np.arange(length), np.column_stack([starts[0], depth * weights**2, np.full(length, 2.0)])
            )
    folds = [energy.minimise(start, _STEPS) for start in starts]
    return min(folds, key=lambda one: one[1] + (surroundings.strain(one[0]) if surroundings else 0))[0]
