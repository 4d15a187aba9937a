"""In words: what a model took from its template's assembly and ligands, and what it left."""

from collections.abc import Iterator
from itertools import groupby

from discover_core.arrays import Ints
from discover_core.formats.model_atoms import ligand_places
from discover_core.records import Model
from discover_core.records.model import Interface


def _residues(model: Model, indices: Ints) -> str:
    """Such as `A: H47 H49; B: D25`."""
    located = [(*model.locate(index), model.sequence[index]) for index in indices.tolist()]
    return "; ".join(
        f"{chain_id}: " + " ".join(f"{letter}{at + 1}" for _, at, letter in own)
        for chain_id, own in groupby(located, key=lambda one: one[0])
    )


def account(model: Model) -> Iterator[str]:
    """A line for each chain, each kind of interface, each ligand and each note. A plain model has none."""
    for chain in model.subunits:
        yield f"Chain {chain.chain_id}: {chain.query} on chain {chain.template_chain}, {chain.identity:.0%} identical"
    alike: dict[tuple[int, float], list[Interface]] = {}
    for interface in sorted(model.interfaces, key=lambda one: -one.residues):
        alike.setdefault(interface[1:], []).append(interface)
    for (residues, conserved), same in alike.items():
        pairs = ", ".join("-".join(interface.chain_ids) for interface in same)
        yield f"Interface {pairs}: {conserved:.0%} of its {residues} residues are conserved"
    places = ligand_places(model)
    for at, ligand in sorted(enumerate(model.ligands), key=lambda one: not one[1].kept):
        verdict = (
            "Kept {} ({}) as {} {}".format(ligand.name, ligand.origin, *places[at])
            if ligand.kept
            else f"Left {ligand.name} ({ligand.origin})"
        )
        yield f"{verdict}: {ligand.reason}." + (f" Site {_residues(model, ligand.site)}" if len(ligand.site) else "")
    yield from model.notes
