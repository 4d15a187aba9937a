"""The protein chains of an assembly: which query goes on which of the template's chains, and each one's first model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from discover_core.alphabet import blosum62, encode
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB, MOST_ATOMS, residue
from discover_core.errors import DiscoverError
from discover_core.formats.entry import Part
from discover_core.geometry import CA
from discover_core.kernels.superpose import superpose
from discover_core.modelling.plan import same_residues
from discover_core.modelling.restraints import held_to
from discover_core.records import Alignment, Chain, Model

_LIKELY = 0.5
"""The least probability of a query that fits a chain, and the least reliability of an aligned pair in a site."""
_SAME_CONFORMATION = 2.0
"""Two chains of a protein are in one conformation within this CA RMSD, in ångströms."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A query on one of the template's chains."""

    alignment: Alignment
    reliability: Floats
    probability: float

    @property
    def is_likely(self) -> bool:
        """By its probability or, as a chain may be too small to have a fold, by plain identity."""
        shorter = min(len(self.alignment.query), len(self.alignment.template))
        return self.probability >= _LIKELY or self.alignment.identical.sum() >= max(10, shorter / 2)

    @property
    def score(self) -> float:
        """The reliable pairs' similarity, which tells relatives of one fold apart, such as an antibody's chains."""
        i, j = self.alignment.pairs.T
        similarity = blosum62()[encode(self.alignment.query)[i], encode(self.alignment.template)[j]]
        return float(self.reliability @ (similarity + 1))


Align = Callable[[str, Chain], Fit]
"""Aligns the query of this name."""
Build = Callable[[str, Chain, Alignment], Model]
"""Builds the query of this name, held to the chain."""


@dataclass(frozen=True, eq=False)
class Unit:
    """A query, built on one copy of a chain. `model` lies where that chain does in the file."""

    query: str
    part: Part
    chain: Chain
    fit: Fit
    model: Model
    first: Chain
    """The chain that the model was first built on. Units that share it, and the query, are kept alike."""

    @cached_property
    def settled(self) -> Floats:
        """(L,) from 0 to 1: how firmly the template places each residue."""
        return held_to(self.chain, self.fit.alignment, None).sources[0].settled

    @cached_property
    def on_query(self) -> Ints:
        """For each of the template's residues the query's, or -1."""
        return self._by_template(self.fit.alignment.pairs[:, 0], -1)

    @cached_property
    def identical(self) -> Bools:
        """For each of the template's residues, whether the query has the same amino acid."""
        return self._by_template(self.fit.alignment.identical, 0) > 0

    @cached_property
    def reliable(self) -> Bools:
        """For each of the template's residues, whether it is reliably aligned and need not move to close a gap."""
        return (
            self._by_template((self.fit.reliability >= _LIKELY) & (self.settled[self.fit.alignment.pairs[:, 0]] > 0), 0)
            > 0
        )

    def _by_template(self, values: Ints | Bools, fill: int) -> Ints:
        result = np.full(len(self.chain), fill)
        result[self.fit.alignment.pairs[:, 1]] = values
        return result

    def inherited(self) -> tuple[Floats, Floats]:
        """By query residue: the template's (L, 14, 3) atoms and (L, 4) chi angles that it shares. NaN for the rest."""
        sequence, atoms, (i, j) = self.model.sequence, self.part.atoms, self.fit.alignment.pairs.T
        points, chi = np.full((len(sequence), MOST_ATOMS, 3), np.nan), np.full((len(sequence), 4), np.nan)
        points[i, :CB] = self.part.move(self.chain.backbone[j])
        same = self.identical & (self.settled[self.on_query] > 0)
        chi[self.on_query[same]] = self.chain.chi[same]
        for atom in np.flatnonzero(same[atoms.residues]):
            at = self.on_query[atoms.residues[atom]]
            if atoms.names[atom] in (names := residue(sequence[at]).names):
                points[at, names.index(atoms.names[atom])] = atoms.points[atom]
        return points, chi


def match(queries: Sequence[str], copies: Mapping[Chain, list[Part]], align: Align) -> list[tuple[str, Part]]:
    """Give each query a protein of its own, by the best sum of scores. One that finds none shares its best one."""
    heads = list(copies)
    fits = [[align(query, chain) for chain in heads] for query in queries]
    scores = np.array([[fit.score for fit in row] for row in fits])
    likely = np.array([[fit.is_likely for fit in row] for row in fits]) | (len(queries) == 1)
    chosen = np.where(likely, scores, -np.inf).argmax(axis=1)
    for query, head in zip(*linear_sum_assignment(scores * likely, maximize=True), strict=True):
        chosen[query] = head if likely[query, head] else chosen[query]
    for query, row, fitting in zip(queries, fits, likely, strict=True):
        if not fitting.any():
            best = max(fit.probability for fit in row)
            raise DiscoverError(
                f"{query} fits no chain of the template: its best probability is {best:.2f}. Leave it out."
            )
    placed = []
    for at, query in enumerate(queries):
        sharing, parts = np.flatnonzero(chosen == chosen[at]).tolist(), copies[heads[chosen[at]]]
        if len(sharing) > len(parts):
            names = " and ".join(queries[one] for one in sharing)
            raise DiscoverError(f"{names} all fit chain {parts[0].label}, of which the assembly has only {len(parts)}")
        placed += [(query, part) for part in parts[sharing.index(at) :: len(sharing)]]
    return placed


def _copied(unit: Unit, chain: Chain) -> Unit | None:
    """The unit's model on another chain of the same protein, moved as the two differ. None if they differ much."""
    same = same_residues(unit.chain, chain)
    alignment = unit.fit.alignment.then(same)
    if len(alignment.pairs) < max(3, 0.7 * len(unit.fit.alignment.pairs)):
        return None
    i, j = alignment.pairs.T
    kept = np.isin(unit.fit.alignment.pairs[:, 0], i)
    before, after = unit.chain.backbone[unit.fit.alignment.pairs[kept, 1]], chain.backbone[j]
    rotation, shift = superpose(before[:, CA].astype(float), after[:, CA].astype(float), np.ones(len(i)))
    moves = after - (before @ rotation + shift)
    if np.sqrt((moves[:, CA] ** 2).sum(axis=1).mean()) > _SAME_CONFORMATION:
        return None
    atoms = unit.model.atoms @ rotation + shift
    atoms += np.column_stack([np.interp(np.arange(len(atoms)), i, axis) for axis in moves[:, CA].T])[:, None]
    atoms[i, :CB] += moves - moves[:, CA, None]
    fit = Fit(alignment, unit.fit.reliability[kept], unit.fit.probability)
    return replace(unit, chain=chain, fit=fit, model=replace(unit.model, atoms=atoms))


def build_units(placed: Sequence[tuple[str, Part]], align: Align, build: Build) -> list[Unit]:
    """A model for each copy. A query is built once for each conformation, so that its loops and ends come out alike."""
    built: list[Unit] = []

    @cache
    def on(query: str, chain: Chain) -> Unit:
        for earlier in built:
            if earlier.query == query and (unit := _copied(earlier, chain)):
                return unit
        fit, part = align(query, chain), next(part for _, part in placed if part.chain is chain)
        model, (i, j) = build(query, chain, fit.alignment), fit.alignment.pairs.T
        unit = Unit(query, part, chain, fit, model, chain)
        rotation, shift = superpose(model.atoms[i, CA], chain.trace[j].astype(float), unit.settled[i] ** 2.0 + 1e-3)
        built.append(replace(unit, model=replace(model, atoms=model.atoms @ rotation + shift)))
        return built[-1]

    chains = [(query, part.chain, part) for query, part in placed if part.chain]
    for query, chain, _ in sorted(chains, key=lambda one: -len(one[1])):
        on(query, chain)
    return [replace(on(query, chain), part=part) for query, chain, part in chains]
