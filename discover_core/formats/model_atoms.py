"""A model as a gemmi structure: its chains numbered from 1, its ligands, and the bonds between residues."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, product
from string import ascii_uppercase

import gemmi
import numpy as np

from discover_core.alphabet import RESIDUE_NAMES
from discover_core.arrays import Floats
from discover_core.chemistry import CB, residue
from discover_core.records import Model
from discover_core.records.model import CHAIN_IDS, AtomId, Ligand, Link

_LONGEST_DISULPHIDE = 2.5
_POLYMERS = {"peptide": gemmi.PolymerType.PeptideL, "DNA": gemmi.PolymerType.Dna, "RNA": gemmi.PolymerType.Rna}
_Atom = tuple[str, str, Sequence[float]]
"""Name, element and place."""


def chain_ids() -> Iterator[str]:
    """Single characters, and after them ids that only mmCIF has room for."""
    yield from CHAIN_IDS
    yield from ("".join(letters) for size in count(2) for letters in product(ascii_uppercase, repeat=size))


def _residue(
    name: str, number: int, subchain: str, atoms: Iterable[_Atom], b_factor: float, in_polymer: bool
) -> gemmi.Residue:
    one = gemmi.Residue()
    one.name, one.seqid, one.subchain = name, gemmi.SeqId(number, " "), subchain
    one.entity_type = gemmi.EntityType.Polymer if in_polymer else gemmi.EntityType.NonPolymer
    one.het_flag = "A" if in_polymer and (name == "UNK" or gemmi.find_tabulated_residue(name).is_standard()) else "H"
    one.label_seq = number if in_polymer else None
    for atom_name, element, point in atoms:
        if point[0] == point[0]:
            atom = gemmi.Atom()
            atom.name, atom.element, atom.b_iso, atom.occ = atom_name, gemmi.Element(element), round(b_factor, 2), 1
            atom.pos = gemmi.Position(*(round(value, 3) for value in point))
            one.add_atom(atom)
    return one


def _add_to_entity(structure: gemmi.Structure, subchain: str, names: list[str], polymer: str) -> None:
    """An entity that is no polymer keeps its component in `full_sequence` too, until `structure_of` clears it."""
    for entity in structure.entities:
        if entity.full_sequence == names:
            entity.subchains = [*entity.subchains, subchain]
            return
    entity = gemmi.Entity(str(len(structure.entities) + 1))
    entity.entity_type = gemmi.EntityType.Polymer if polymer else gemmi.EntityType.NonPolymer
    entity.polymer_type = _POLYMERS.get(polymer, gemmi.PolymerType.Unknown)
    entity.subchains, entity.full_sequence = [subchain], names
    structure.entities.append(entity)


def new_structure() -> gemmi.Structure:
    """With one model, and no chain yet."""
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1))
    structure.name, structure.spacegroup_hm = "model", "P 1"
    return structure


def add_protein(structure: gemmi.Structure, chain_id: str, sequence: str, atoms: Floats, b_factors: Floats) -> None:
    """Add a chain of (L, n, 3) atoms, leaving out those that are NaN."""
    chain = gemmi.Chain(chain_id)
    for number, (letter, points, b_factor) in enumerate(
        zip(sequence, atoms.tolist(), b_factors.tolist(), strict=True), 1
    ):
        named = ((name, name[0], point) for name, point in zip(residue(letter).names, points, strict=False))
        if len(one := _residue(RESIDUE_NAMES[letter], number, chain_id, named, b_factor, in_polymer=True)):
            chain.add_residue(one)
    structure[0].add_chain(chain)
    _add_to_entity(structure, chain_id, [RESIDUE_NAMES[letter] for letter in sequence], "peptide")


def ligand_places(model: Model) -> dict[int, tuple[str, int]]:
    """The chain id and first residue number of each kept ligand, by its place in the model's.

    A polymer gets a chain of its own. Any other follows the last residue of the chain that binds or touches it most.
    """
    ids, places = chain_ids(), {}
    last = {next(ids): one.residues.stop - one.residues.start for one in model.chains}
    for at, ligand in enumerate(model.ligands):
        if ligand.kept and ligand.polymer:
            places[at] = next(ids), 1
        elif ligand.kept:
            bound = [
                first.residue for _, (first, second) in model.links if first.ligand is None and second.ligand == at
            ]
            touched = [model.locate(index)[0] for index in bound or ligand.site.tolist()] or ["A"]
            chain_id = max(touched, key=touched.count)
            places[at] = chain_id, last[chain_id] + 1
            last[chain_id] += len(ligand.atoms.residue_names)
    return places


def _add_ligand(
    structure: gemmi.Structure, ligand: Ligand, place: tuple[str, int], subchains: Iterator[str], b_factor: float
) -> None:
    (chain_id, first), atoms = place, ligand.atoms
    if ligand.polymer:
        structure[0].add_chain(gemmi.Chain(chain_id))
        _add_to_entity(structure, chain_id, list(atoms.residue_names), ligand.polymer)
    for at, name in enumerate(atoms.residue_names):
        subchain = chain_id if ligand.polymer else next(subchains)
        own = (
            (atoms.names[n], atoms.elements[n], atoms.points[n].tolist()) for n in np.flatnonzero(atoms.residues == at)
        )
        structure[0][chain_id].add_residue(_residue(name, first + at, subchain, own, b_factor, bool(ligand.polymer)))
        if not ligand.polymer:
            _add_to_entity(structure, subchain, [name], "")


def _disulphides(model: Model) -> Iterator[Link]:
    cysteines = [at for at, letter in enumerate(model.sequence) if letter == "C"]
    sulphurs = model.atoms[cysteines, CB + 1 : CB + 2].reshape(-1, 3)
    for a, b in np.argwhere(np.triu(np.linalg.norm(sulphurs[:, None] - sulphurs, axis=2) < _LONGEST_DISULPHIDE, 1)):
        yield Link("disulphide", (AtomId(None, cysteines[a], "SG"), AtomId(None, cysteines[b], "SG")))


def _add_links(structure: gemmi.Structure, model: Model, places: dict[int, tuple[str, int]]) -> None:
    def address(atom: AtomId) -> gemmi.AtomAddress:
        if atom.ligand is None:
            (chain_id, at), name = model.locate(atom.residue), RESIDUE_NAMES[model.sequence[atom.residue]]
            return gemmi.AtomAddress(chain_id, gemmi.SeqId(at + 1, " "), name, atom.name)
        (chain_id, first), names = places[atom.ligand], model.ligands[atom.ligand].atoms.residue_names
        return gemmi.AtomAddress(chain_id, gemmi.SeqId(first + atom.residue, " "), names[atom.residue], atom.name)

    kinds = {"disulphide": "Disulf", "covalent": "Covale", "metal": "MetalC"}
    for number, link in enumerate([*_disulphides(model), *model.links], 1):
        connection = gemmi.Connection()
        connection.name, connection.type = f"{kinds[link.kind].lower()}{number}", gemmi.ConnectionType[kinds[link.kind]]
        connection.partner1, connection.partner2 = map(address, link.atoms)
        connection.asu = gemmi.Asu.Same
        structure.connections.append(connection)


def structure_of(model: Model) -> gemmi.Structure:
    """B-factors are the confidence, and a ligand's is the mean over its site."""
    structure, places = new_structure(), ligand_places(model)
    for chain in model.chains:
        own = chain.residues
        add_protein(structure, chain.chain_id, model.sequence[own], model.atoms[own], model.confidence[own])
    taken = {chain.chain_id for chain in model.chains} | {chain_id for chain_id, _ in places.values()}
    subchains = (name for name in chain_ids() if name not in taken)
    for at, place in places.items():
        site = model.ligands[at].site
        _add_ligand(
            structure, model.ligands[at], place, subchains, float(model.confidence[site].mean()) if len(site) else 0
        )
    for entity in structure.entities:
        if entity.entity_type == gemmi.EntityType.NonPolymer:
            entity.full_sequence = []
    _add_links(structure, model, places)
    return structure
