"""Turning restraints into energies: of distances, orientations and backbone torsions."""

from typing import NamedTuple

import numpy as np

from discover_core import geometry
from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB
from discover_core.features.query import DISTANCES, OMEGAS, PHIS, THETAS, QueryFeatures, probabilities
from discover_core.geometry import CA, N, bin_centres, bumps
from discover_core.kernels.energy import KNOT_STEP
from discover_core.kernels.pairs import DISTANCE_MIDDLES
from discover_core.modelling.restraints import Restraints, Source
from discover_core.networks.bundle import Bundle

KNOTS = np.arange(0, 36, KNOT_STEP, dtype=np.float32)
MAP_BINS = 36
BEFORE_PROLINE = len(LETTERS)
"""The Ramachandran table that follows those of the letters."""

_WALL = 2.0
"""The weight of the walls that keep residues out of rare conformations."""
_BACKGROUND = 0.5
"""How much of the background's log frequency is taken from a predicted one."""
_DOUBT = 0.05
"""How much of the background is mixed into a prediction."""


def ramachandran(bundle: Bundle) -> Floats:
    """(22, MAP_BINS, MAP_BINS): log frequencies of phi and psi in the training structures."""
    return bundle.arrays("ramachandran")["log_frequency"].astype(np.float32)


def residue_classes(sequence: str) -> Ints:
    """Each residue's Ramachandran table."""
    before = [after == "P" and own not in "GP" for own, after in zip(sequence, sequence[1:] + "X", strict=True)]
    return np.where(before, BEFORE_PROLINE, encode(sequence))


class Backbone(NamedTuple):
    """What each residue's own conformation should be."""

    maps: Floats
    """(L, MAP_BINS, MAP_BINS) energies."""
    torsions: Floats
    """(L, 2): their lowest points."""
    certainty: Floats
    cis: Bools
    walls: Floats
    """The part of the maps that only keeps residues out of rare conformations."""


def backbone_preferences(restraints: Restraints) -> Backbone:
    """Combine the general Ramachandran tables, the prediction and the templates."""
    sequence = restraints.sequence
    general = ramachandran(restraints.bundle)[residue_classes(sequence)]
    expected = np.exp(general)
    if restraints.prediction:
        coarse = restraints.prediction.torsions
        bins = coarse.shape[1]
        spread = np.column_stack(
            [np.interp(bin_centres(MAP_BINS), bin_centres(bins), row, period=2 * np.pi) for row in np.eye(bins)]
        )
        expected = 0.02 * expected + spread @ coarse @ spread.T * (bins / MAP_BINS) ** 2
    cis = np.zeros(len(sequence), dtype=bool)
    firmness: Floats = np.zeros(len(sequence))
    odds = np.ones_like(general)
    for rank, source in enumerate(restraints.sources):
        j, trust = source.alignment.pairs[:, 1], source.settled
        bump = bumps(
            source.on_query(geometry.torsions(source.chain.backbone)[j], np.nan),
            MAP_BINS,
            12 + 30 * source.restraint_weight,
        )
        odds += (
            bump
            * (
                trust**2 * ((100 if restraints.prediction else 2000) / (1 + rank) + 30_000 * source.restraint_weight**2)
            )[:, None, None]
        )
        if rank == 0:
            firmness, trace = trust * source.restraint_weight, source.chain.trace
            cis = (source.on_query(np.r_[9, geometry.steps(trace)][j], 9) < 3.2) & (trust > 0.5)
            cis &= (encode(sequence) == LETTERS.index("P")) | (
                source.on_query(source.alignment.identical, 0) * firmness > 0.9
            )
    walls = _WALL * np.maximum(np.log(1 / MAP_BINS**2) - 0.5 - general, 0) ** 0.8
    maps = -restraints.weights.torsions * np.log(expected * odds + 1e-9) + walls * (1 - 0.7 * firmness[:, None, None])
    flat = maps.reshape(len(maps), -1)
    torsions = bin_centres(MAP_BINS)[np.stack(np.divmod(flat.argmin(axis=1), MAP_BINS), axis=1)]
    chances = np.exp((flat.min(axis=1, keepdims=True) - flat) / restraints.weights.torsions)
    certainty = (chances * bumps(torsions, MAP_BINS, 2).reshape(len(maps), -1)).sum(axis=1) / chances.sum(axis=1)
    return Backbone(maps.astype(np.float32), torsions, certainty / certainty.max(), cis, walls)


def _freedom(restraints: Restraints, i: Ints, k: Ints) -> Floats:
    """The prediction's say in each pair: none where a close template holds both residues."""
    if not restraints.sources:
        return np.ones(len(i), np.float32)
    held = restraints.sources[0].settled * restraints.sources[0].restraint_weight
    return 1 - held[i] * held[k]


def template_distances(source: Source) -> Floats:
    """(L, L) CB distances by query residue, NaN where unaligned."""
    beta = source.on_query(geometry.beta_carbons(source.chain.backbone)[source.alignment.pairs[:, 1]], np.nan)
    return np.sqrt(sum(np.subtract.outer(axis, axis) ** 2 for axis in beta.T))


def distance_tables(restraints: Restraints) -> tuple[Ints, Floats]:
    """(n, 2) residue pairs and their energies at KNOTS. Of the far pairs, a sample stands for all."""
    length, prediction = len(restraints.sequence), restraints.prediction
    known = [template_distances(source) for source in restraints.sources]
    near = prediction.within(16) > 0.15 if prediction else np.zeros((length, length), dtype=bool)
    for distances in known:
        near |= distances < 14
    stride, index = 3 + length // 100, np.arange(length)
    sampled = (index[:, None] * 7 + index + index[:, None] // 3) % stride == 0
    i, k = np.nonzero(np.triu(near | (sampled if prediction else sampled & (known[0] < 30)), 2))
    tables = np.zeros((len(i), len(KNOTS)), np.float32)
    for source, distances in zip(restraints.sources, known, strict=True):
        trust = source.on_query(source.trust, 0)
        rows = np.flatnonzero(distances[i, k] < 30)
        distance = distances[i[rows], k[rows], None]
        width = 0.8 * source.error * (0.5 + distance / 25) + np.float32(0.3)
        odds = (5 * trust[i[rows]] * trust[k[rows]])[:, None] / width
        tables[rows] += odds / (1 + ((KNOTS - distance) / width) ** 2 / 2) ** 2
    np.log1p(tables, out=tables)
    tables *= -restraints.template_weight
    if prediction:
        longest = len(prediction.background) // 2
        background = prediction.background[np.minimum(k - i, longest) + longest, DISTANCES]
        chances = probabilities(prediction.pairs[i, k, DISTANCES]) + _DOUBT * np.exp(background)
        widths = np.log(np.gradient(DISTANCE_MIDDLES))
        scores = np.log(chances) - _BACKGROUND * background - (1 - _BACKGROUND) * widths
        scores[:, -1] -= 1 - _BACKGROUND  # The last bin is wider than its neighbours show.
        blend = np.stack(
            [np.interp(KNOTS, DISTANCE_MIDDLES, row) for row in np.eye(len(DISTANCE_MIDDLES))], dtype=np.float32
        )
        tables -= (scores * (restraints.weights.distances * _freedom(restraints, i, k))[:, None]).astype(
            np.float32
        ) @ blend
    tables *= np.where(near[i, k], 1, stride)[:, None]
    return np.column_stack([i, k]), tables


def orientation_terms(
    restraints: Restraints, prediction: QueryFeatures
) -> list[tuple[str, Ints, tuple[int, ...], Floats]]:
    """For omega, theta and phi: the kind of term, its atoms' residues, the atoms' slots, and its coefficients."""
    chance, index = prediction.within(11), np.arange(len(prediction))
    i, k = np.nonzero((chance > 0.4) & (np.abs(index - index[:, None]) >= 3))
    weight = restraints.weights.orientations * chance[i, k] * _freedom(restraints, i, k)
    i, k, weight = i[weight > 0.01], k[weight > 0.01], weight[weight > 0.01]
    energies = -np.log(probabilities(prediction.pairs[i, k]) + 0.005) * weight[:, None]
    waves = np.stack([f(n * bin_centres(24)) for n in (1, 2, 3) for f in (np.cos, np.sin)], axis=1) / 12
    return [
        ("torsion", np.column_stack([i, i, k, k])[i < k], (CA, CB, CB, CA), energies[i < k, OMEGAS] @ waves),
        ("torsion", np.column_stack([i, i, i, k]), (N, CA, CB, CB), energies[:, THETAS] @ waves),
        ("angle", np.column_stack([i, i, k]), (CA, CB, CB), 2 * energies[:, PHIS] @ waves[12:, ::2]),
    ]


def anchors(source: Source) -> tuple[Ints, Floats]:
    """The query residues that the template holds, and (n, 4, 5) anchors for their N, CA, C and O."""
    i, j = source.alignment.pairs.T
    values = np.ones((len(i), 4, 5), np.float32)
    values[:, :, :3], values[:, :, 3] = (
        source.chain.backbone[j],
        (8 * source.restraint_weight * source.settled[i] ** 2)[:, None],
    )
    return i, values
