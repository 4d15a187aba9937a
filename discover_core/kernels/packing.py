"""Choosing a rotamer for each side chain: contact energies, then belief propagation over the contact graph.

A *site* is a heavy atom or a polar hydrogen. Its type is an index into the contact table, or -1 for no site.
"""

import math
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.kernels.options import inline, kernel

REACH = 6.0
"""Sites further apart than this, in ångströms, have no energy."""
BINS = 144
"""The contact table is binned by squared distance up to REACH. One more bin, of zeros, follows."""
MAIN_CHAIN_SITES = 5
"""N, CA, C, O and the amide hydrogen. They come first in a residue, and CB follows."""
_PER_SQUARE = np.float32(BINS / REACH**2)
_ROUNDS, _SWEEPS = 12, 4


class Scene(NamedTuple):
    """What stands still while side chains are chosen. Each atom of a ligand counts as a residue with one site."""

    points: Floats
    """(residues, sites, 3) float32."""
    types: Ints
    """(residues, sites) int32."""
    positions: Ints
    """(residues,): neighbours in a chain differ by one, and any others by more."""
    first_neighbour: Ints
    neighbours: Ints
    """Those of residue r, itself among them, are neighbours[first_neighbour[r]:first_neighbour[r + 1]]."""


class Candidates(NamedTuple):
    """Side chains to choose from. Those of residue r are rows first[r]:first[r + 1]."""

    first: Ints
    points: Floats
    """(rows, sites, 3) float32: the sites past CB."""
    types: Ints
    """(residues, sites) int32."""


@inline
def _surroundings(scene: Scene, candidates: Candidates, r: int, near: Floats, offsets: Ints) -> int:
    """Gather the sites that residue r's candidates may reach, with the offsets of their curves in a table row.

    The main chains of the residue itself and of those beside it have types of their own, which follow the usual ones.
    """
    centre, furthest, count = scene.points[r, MAIN_CHAIN_SITES], 0.0, 0
    for row in range(candidates.first[r], candidates.first[r + 1]):
        for site in range(candidates.types.shape[1]):
            if candidates.types[r, site] >= 0:
                furthest = max(furthest, _square(candidates.points[row, site], centre))
    limit = (math.sqrt(furthest) + REACH) ** 2
    for other in scene.neighbours[scene.first_neighbour[r] : scene.first_neighbour[r + 1]]:
        local = abs(scene.positions[other] - scene.positions[r]) <= 1
        for site in range(MAIN_CHAIN_SITES if other == r else scene.types.shape[1]):
            kind = scene.types[other, site]
            if kind >= 0 and count < len(offsets) and _square(scene.points[other, site], centre) < limit:
                for k in range(3):
                    near[k, count] = scene.points[other, site, k]
                offsets[count] = (kind + MAIN_CHAIN_SITES * (local and site < MAIN_CHAIN_SITES)) * (BINS + 1)
                count += 1
    return count


@inline
def _square(a: Floats, b: Floats) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@inline
def _look_up(point: Floats, near: Floats, offsets: Ints, count: int, places: Ints) -> None:
    """Where each near site's energy with this point stands in a table row."""
    x, y, z = point[0], point[1], point[2]
    for n in range(count):
        square = (near[0, n] - x) ** 2 + (near[1, n] - y) ** 2 + (near[2, n] - z) ** 2
        places[n] = offsets[n] + np.int32(min(square * _PER_SQUARE, np.float32(BINS)))


@kernel
def scene_energies(scene: Scene, candidates: Candidates, table: Floats, slopes: Floats) -> Floats:
    """(rows,): each candidate's energy with the scene. `table` is (types, types * (BINS + 1)) float32.

    For fitting, give `slopes`, the loss's slope by each row's energy: the gradient by `table` is then added to `table`.
    """
    energies = np.zeros(len(candidates.points), np.float32)
    near, offsets, places = np.empty((3, 2048), np.float32), np.empty(2048, np.uint32), np.empty(2048, np.uint32)
    for r in range(len(candidates.first) - 1):
        if candidates.first[r] == candidates.first[r + 1]:
            continue
        count = _surroundings(scene, candidates, r, near, offsets)
        for row in range(candidates.first[r], candidates.first[r + 1]):
            for site in range(candidates.types.shape[1]):
                if candidates.types[r, site] < 0 or (len(slopes) and abs(slopes[row]) < 1e-3):
                    break
                _look_up(candidates.points[row, site], near, offsets, count, places)
                curves, total = table[candidates.types[r, site]], np.float32(0)
                if len(slopes):
                    for n in range(count):
                        curves[places[n]] += slopes[row]
                else:
                    for n in range(count):
                        total += curves[places[n]]
                energies[row] += total
    return energies


@kernel
def pair_energies(candidates: Candidates, table: Floats, pairs: Ints, starts: Ints, energies: Floats) -> None:
    """For each of the (n, 2) residue pairs, add its matrix of energies by candidates to `energies` at `starts`."""
    most = np.diff(candidates.first).max() * candidates.types.shape[1]
    near, offsets, places = np.empty((3, most), np.float32), np.empty(most, np.uint32), np.empty(most, np.uint32)
    for pair in range(len(pairs)):
        r, other = pairs[pair]
        width, count = candidates.first[other + 1] - candidates.first[other], 0
        for site in range(candidates.types.shape[1]):
            for column in range(width if candidates.types[other, site] >= 0 else 0):
                for k in range(3):
                    near[k, count] = candidates.points[candidates.first[other] + column, site, k]
                offsets[count] = candidates.types[other, site] * (BINS + 1)
                count += 1
        for row in range(candidates.first[r], candidates.first[r + 1]):
            line = energies[starts[pair] + (row - candidates.first[r]) * width :]
            for site in range(candidates.types.shape[1]):
                if candidates.types[r, site] < 0:
                    break
                _look_up(candidates.points[row, site], near, offsets, count, places)
                curves = table[candidates.types[r, site]]
                for begin in range(0, count, width):
                    some = places[begin:]
                    for column in range(width):
                        line[column] += curves[some[column]]


@inline
def _beliefs(first: Ints, own: Floats, edges: Ints, starts: Ints, pairwise: Floats) -> Floats:
    """(rows,) marginal probabilities by loopy sum-product propagation (Yanover and Weiss 2002)."""
    most = np.diff(first).max()
    weights, messages = np.exp(-np.clip(pairwise, -15, 15)), np.ones((len(edges), 2, most), np.float32)
    beliefs, cavity, new = np.exp(-own.astype(np.float64)), np.empty((2, most), np.float32), np.empty_like(messages[0])
    for _ in range(_ROUNDS):
        for edge in range(len(edges)):
            for end in range(2):
                rows, total = beliefs[first[edges[edge, end]] : first[edges[edge, end] + 1]], 0.0
                for k in range(len(rows)):
                    rows[k] /= messages[edge, end, k]
                    total += rows[k]
                for k in range(len(rows)):
                    rows[k] /= total
                    cavity[end, k] = max(rows[k], 1e-12)
            a, b = edges[edge]
            height, width = first[a + 1] - first[a], first[b + 1] - first[b]
            new[:] = 0
            for row in range(height):
                line, inward = weights[starts[edge] + row * width :], np.float32(0)
                for column in range(width):
                    inward += line[column] * cavity[1, column]
                    new[1, column] += line[column] * cavity[0, row]
                new[0, row] = inward
            for end in range(2):
                rows = beliefs[first[edges[edge, end]] : first[edges[edge, end] + 1]]
                for k in range(len(rows)):
                    messages[edge, end, k] = math.sqrt(messages[edge, end, k] * new[end, k])  # Damped.
                    rows[k] *= messages[edge, end, k]
    return beliefs


@kernel
def choose(first: Ints, own: Floats, wells: Ints, edges: Ints, starts: Ints, pairwise: Floats) -> Ints:
    """A row for each residue: in a chi1 well that is likely over all packings, and clear of the other choices.

    first: as in `Candidates`, with at least one row each. own: (rows,) energies, the lowest of each residue zero.
    wells: (rows,) from 0 to 2. edges, starts, pairwise: as `pair_energies` takes and fills them.
    """
    beliefs, costs = _beliefs(first, own, edges, starts, pairwise), own.copy()
    chosen = np.zeros(len(first) - 1, np.int64)
    for r in range(len(chosen)):
        rows, mass = slice(first[r], first[r + 1]), np.full(3, 1e-30)
        for row in range(first[r], first[r + 1]):
            mass[wells[row]] += beliefs[row]
        costs[rows] -= 3 * np.log(mass[wells[rows]] / mass.sum() + 0.01)
        chosen[r] = np.argmax(beliefs[rows] * mass[wells[rows]] ** 3)
    ends = np.argsort(edges.ravel(), kind="mergesort")
    bounds = np.searchsorted(edges.ravel()[ends], np.arange(len(first)))
    for _ in range(_SWEEPS):
        for r in range(len(chosen)):
            total = costs[first[r] : first[r + 1]].copy()
            for end in ends[bounds[r] : bounds[r + 1]]:
                a, b = edges[end // 2]
                width = first[b + 1] - first[b]
                begin, step = (chosen[a] * width, 1) if end % 2 else (chosen[b], width)
                for k in range(len(total)):
                    total[k] += pairwise[starts[end // 2] + begin + k * step]
            chosen[r] = np.argmin(total)
    return first[:-1] + chosen
