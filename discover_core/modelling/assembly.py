"""A model with its template's assembly and ligands.

Each query is aligned and built on its chains as a single chain would be (`subunits`). The ligands whose sites are
conserved are chosen (`sites`), and everything is packed and relaxed together (`together`).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from discover_core.arrays import Floats
from discover_core.formats.entry import Part, bonds_within
from discover_core.modelling import subunits
from discover_core.modelling.plan import Plan, check_apart, check_size
from discover_core.modelling.sites import (
    TOUCHING,
    Site,
    Verdict,
    find_sites,
    interfaces,
    is_modified,
    judge,
    nearby,
    residue_label,
)
from discover_core.modelling.subunits import Align, Build, Unit
from discover_core.modelling.together import Complex
from discover_core.records import Model
from discover_core.records.model import CHAIN_IDS, AtomId, Interface, Ligand, Link, Subunit

_DOUBTFUL_INTERFACE = 0.25


def _sites(plan: Plan, units: Sequence[Unit]) -> list[Site]:
    """Of every ligand of an assembly. For one chain, of those that touch it and those that touch these."""
    ligands = [part for part in plan.parts if not part.chain and plan.ligands is not None]
    if plan.assembly is not None:
        return find_sites(ligands, plan.parts)
    own = units[0].part
    close = find_sites(nearby(ligands, [own]), plan.parts)
    touching = [site for site in close if any(part is own for part, _ in site.residues)]
    wanted = {part for site in touching for part in (site.part, *site.neighbours)}
    return find_sites([part for part in ligands if part in wanted], plan.parts)


def _links(whole: Complex, places: Mapping[Part, int]) -> Iterator[Link]:
    """`places` has each kept ligand's place among the model's."""

    def atom_id(part: Part, atom: int) -> AtomId:
        at = int(part.atoms.residues[atom])
        return AtomId(places.get(part), whole.index(part, at) if part.chain else at, part.atoms.names[atom])

    for site in whole.sites:
        own, residues = site.part, site.part.atoms.residues
        for bond in site.bonds:
            if bond.other.chain or places.get(bond.other, np.inf) < places[own]:
                yield Link(bond.kind, (atom_id(bond.other, bond.other_atom), atom_id(own, bond.atom)))
        for a, b in bonds_within(own.atoms).tolist():
            if not own.polymer or residues[b] - residues[a] > 1:
                is_bridge = own.atoms.names[a] == own.atoms.names[b] == "SG"
                yield Link("disulphide" if is_bridge else "covalent", (atom_id(own, a), atom_id(own, b)))


def _ligands(whole: Complex, atoms: Floats, sites: Sequence[Site], verdicts: Sequence[Verdict]) -> Iterator[Ligand]:
    present = np.isfinite(atoms[:, :, 0])
    tree, owners = KDTree(atoms[present]), np.nonzero(present)[0]
    for site, (kept, reason) in zip(sites, verdicts, strict=True):
        if kept:
            touching = owners[np.concatenate(tree.query_ball_point(site.part.atoms.points, TOUCHING)).astype(int)]
        else:
            touching = np.array([whole.index(*key) for key in site.residues], int)
        part = site.part
        yield Ligand(part.name, part.origin, kept, reason, np.unique(touching[touching >= 0]), part.atoms, part.polymer)


def _notes(plan: Plan, whole: Complex, atoms: Floats, contacts: Sequence[Interface]) -> Iterator[str]:
    units, used = whole.units, {unit.part for unit in whole.units}
    if plan.assembly == "":
        yield "The file defines no assembly, so its chains are taken as they lie"
    if plan.assembly is not None:
        for chain in dict.fromkeys(part.chain for part in plan.parts if part.chain and part not in used):
            yield f"Left the template's chain {chain.chain_id} ({chain.molecule or 'no name'}): no query goes on it"
    modified = (
        residue_label(unit.part, at)
        for unit in {unit.chain: unit for unit in reversed(units)}.values()
        for at in np.flatnonzero(unit.on_query >= 0).tolist()
        if plan.ligands is not None and is_modified(unit.part, at)
    )
    if labels := sorted(modified):
        yield f"The model has the query's standard residues in place of the template's {', '.join(labels)}"
    for query, fit in {unit.query: unit.fit for unit in units}.items():
        if not fit.is_likely:
            yield f"The probability that {query} has the template's fold is only {fit.probability:.2f}"
    if contacts and max(contacts, key=lambda one: one.residues).conserved < _DOUBTFUL_INTERFACE:
        yield "Little of the largest interface is conserved: the query may not form this assembly"
    if count := len(whole.clashes(atoms)):
        yield f"{count} pairs of residues of different chains still clash: the query may not form this assembly"


def build_assembly(plan: Plan, align: Align, build: Build, seed: int) -> Model:
    """The model, with its chains, interfaces, ligands and links."""
    align = cache(align)
    placed = subunits.match(list(plan.queries), plan.targets, align)
    check_size(len(placed), sum(len(plan.queries[query]) for query, _ in placed))
    check_apart([part for _, part in placed])
    units = subunits.build_units(placed, align, build)
    sites, crowded = _sites(plan, units), set[Part]()
    while True:
        verdicts = judge(sites, units, plan.ligands or (), crowded)
        whole = Complex(units, [site for site, verdict in zip(sites, verdicts, strict=True) if verdict.kept])
        atoms, more = whole.relaxed(seed)
        if not more:
            break
        crowded |= {site.part for site in more}
    contacts = tuple(Interface((CHAIN_IDS[a], CHAIN_IDS[b]), n, share) for a, b, n, share in interfaces(units))
    models, starts = [unit.model for unit in units], whole.starts.tolist()
    disorder = [model.disorder for model in models if model.disorder is not None]
    return replace(
        models[0],
        sequence=whole.sequence,
        atoms=atoms,
        confidence=np.concatenate([model.confidence for model in models]),
        templates=tuple(dict.fromkeys(unit.chain.name for unit in units)),
        untemplated=np.concatenate([model.untemplated + start for model, start in zip(models, starts, strict=False)]),
        disorder=np.concatenate(disorder) if len(disorder) == len(models) else None,
        distance_error=models[0].distance_error if len(models) == 1 else None,
        subunits=tuple(
            Subunit(
                CHAIN_IDS[at], slice(*starts[at : at + 2]), unit.query, unit.part.origin, unit.fit.alignment.identity
            )
            for at, unit in enumerate(units)
        ),
        interfaces=contacts,
        ligands=tuple(_ligands(whole, atoms, sites, verdicts)),
        links=tuple(_links(whole, {site.part: at for at, site in enumerate(sites) if verdicts[at].kept})),
        notes=tuple(_notes(plan, whole, atoms, contacts)),
    )
