"""What of a structure a model is to be built on: the assembly, its different proteins, and the limits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from discover_core.errors import DiscoverError
from discover_core.formats.entry import Entry, Part
from discover_core.records import Alignment, Chain

MOST_CHAINS, MOST_RESIDUES = 60, 12_000
_SAME_PROTEIN = 0.9
"""Two chains are one protein if this share of the shorter is identical."""


@dataclass(frozen=True, eq=False)
class Plan:
    """What is to be built. Making one needs no network, so that a refusal is quick."""

    queries: Mapping[str, str]
    """Different sequences by name."""
    parts: list[Part]
    """The template's whole assembly."""
    targets: dict[Chain, list[Part]]
    """The copies of each protein that a query may go on."""
    assembly: str | None
    """Its name in the file, which is empty if the file has none. None to build a single chain."""
    ligands: Collection[str] | None
    """The components that were asked for by name. None for no ligands at all."""


def check_size(chains: int, residues: int) -> None:
    """Refuse a model past the limits."""
    if chains > MOST_CHAINS or residues > MOST_RESIDUES:
        raise DiscoverError(
            f"the assembly would have {chains:,} chains and {residues:,} residues; the limits are {MOST_CHAINS} and "
            f"{MOST_RESIDUES:,}. Model one chain, a smaller assembly of the file, or a file that holds only a part."
        )


def check_apart(parts: Sequence[Part]) -> None:
    """Refuse chains that lie in one place, as superposed structures and a crystal's alternatives do."""
    traces = [part.move(part.chain.trace) for part in parts if part.chain]
    owners = np.repeat(np.arange(len(traces)), list(map(len, traces)))
    pairs = owners[KDTree(np.concatenate(traces)).query_pairs(2.0, output_type="ndarray")]
    for (a, b), count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
        if a != b and count > 0.1 * min(len(traces[a]), len(traces[b])):
            raise DiscoverError(
                f"the template's chains {parts[a].origin} and {parts[b].origin} lie in the same place. "
                "Remove one from the file, or model a single chain."
            )


def same_residues(first: Chain, other: Chain) -> Alignment:
    """Of two chains of one protein, either of which may lack stretches of the other."""
    from discover_core.pairing import pair_residues

    if first.sequence == other.sequence and np.array_equal(first.numbers, other.numbers):
        return Alignment.from_rows(first.sequence, other.sequence)
    return pair_residues(first.sequence, other, first.positions)


def proteins(parts: Sequence[Part]) -> dict[Chain, list[Part]]:
    """The copies of each different protein, under its most complete chain."""
    chains = sorted(dict.fromkeys(part.chain for part in parts if part.chain), key=len, reverse=True)
    heads: dict[Chain, Chain] = {}
    for chain in chains:
        alike = (
            one for one in heads.values() if same_residues(one, chain).identical.sum() >= _SAME_PROTEIN * len(chain)
        )
        heads[chain] = next(alike, chain)
    copies: dict[Chain, list[Part]] = {}
    for part in parts:
        if part.chain:
            copies.setdefault(heads[part.chain], []).append(part)
    return copies


def make_plan(
    queries: Mapping[str, str],
    entry: Entry,
    wanted: Chain | None,
    assembly: str | None,
    ligands: Collection[str] | None,
) -> Plan:
    """Find the template's assembly, and refuse what cannot be built.

    `wanted` is the chain that a single query goes on, or None for those that fit it best. `assembly` is a name, empty
    for the first that holds the chain, or None to build that one chain.
    """
    name, parts = entry.assembly(assembly or "", wanted)
    held = {component for part in entry.parts if not part.chain for component in part.deposited.residue_names}
    if unknown := sorted(set(ligands or ()) - held):
        raise DiscoverError(f"{entry.path}: no ligand {', '.join(unknown)}; it has {', '.join(sorted(held)) or 'none'}")
    if assembly is None:
        part = min((part for part in parts if part.chain is wanted), key=lambda one: bool(one.operator))
        assert part.chain
        return Plan(queries, parts, {part.chain: [part]}, None, ligands)
    targets = proteins(parts)
    if wanted is not None and len(queries) == 1:
        targets = {head: copies for head, copies in targets.items() if any(part.chain is wanted for part in copies)}
    if len(queries) > (count := sum(map(len, targets.values()))):
        raise DiscoverError(
            f"the query has {len(queries):,} different sequences, and the assembly of {entry.path} has only "
            f"{count} protein chain{'s' * (count > 1)}"
        )
    fewest = min(map(len, targets.values()))
    check_size(fewest, fewest * min(map(len, queries.values())))
    return Plan(queries, parts, targets, name, ligands)
