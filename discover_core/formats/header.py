"""What a PDB or mmCIF file says about its chains: names, dates, cross-references, assemblies and ligands."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime

import gemmi

from discover_core.additives import ADDITIVES
from discover_core.formats.ids import pdb_id
from discover_core.records import Chain

LONGEST_PEPTIDE = 15
"""Residues. A chain that is no longer is a ligand, and not a subunit."""

_SCOPE_LABEL = re.compile(rb"ASTRAL SCOPe?-sccs: *([a-z][.0-9]+)")
_SCOPE_SOURCE = re.compile(rb"ASTRAL Source-PDB: *(\w+)")
_PREDICTION_TITLE = re.compile(r"(ALPHAFOLD|ESMFOLD).* PREDICTION FOR (?:(.+) \((\w+)\)$)?")
"""The titles of AlphaFold DB and the ESM Atlas."""
_PREDICTION_LINE = re.compile(rb"^(PARENT N/A|MODEL     1 {69})", re.MULTILINE)
"""How ESMFold's files start, and AlphaFold 2's and ColabFold's."""
_PREDICTION_NAME = re.compile(
    r"^AF-\w+-F\d|^ranked_\d+$|relaxed_(rank|model)_\d|_alphafold2_|esmfold|^MGYP\d", re.IGNORECASE
)
_MONTHS = b"JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()
_GREEK = {2: "di", 3: "tri", 4: "tetra", 5: "penta", 6: "hexa", 7: "hepta", 8: "octa", 10: "deca", 12: "dodeca"}
BOUND = 4.0
"""A ligand is bound to a chain if any two of their atoms are within so many Å."""


@dataclass
class Header:
    """What gemmi's structure does not hold. Molecules go by their entity's number."""

    released: date | None = None
    """The first release. The deposition date is no stand-in: it is earlier."""
    entry: str = ""
    label: str = ""
    """The SCOPe label of an ASTRAL domain."""
    predicted: bool = False
    entities: dict[str, str] = field(default_factory=dict)
    """By chain id, where the atoms do not say."""
    molecules: dict[str, str] = field(default_factory=dict)
    references: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))


def of_pdb(data: bytes) -> Header:
    """From the records that come before a PDB file's first atom."""
    head = data[: max(data.find(b"\nATOM"), 0) + 1]
    header = Header(predicted=bool(_PREDICTION_LINE.search(head)))
    if first := re.search(rb"REVDAT   1   (\d\d)-(%b)-(\d\d)" % b"|".join(_MONTHS), head):
        year = datetime.strptime(first[3].decode(), "%y").year
        header.released = date(year, _MONTHS.index(first[2]) + 1, int(first[1]))
    if label := _SCOPE_LABEL.search(head):
        header.label = label[1].decode()
    if source := _SCOPE_SOURCE.search(head):
        header.entry = source[1].decode()
    lines, entity = head.decode().split("\n"), ""
    for item in " ".join(line[10:].strip() for line in lines if line.startswith("COMPND")).split(";"):
        key, _, value = map(str.strip, item.partition(":"))
        if key == "MOL_ID":
            entity = value
        elif key == "MOLECULE":
            header.molecules[entity] = value.replace("- ", "-")
        elif key == "CHAIN":
            header.entities |= dict.fromkeys(value.replace(",", " ").split(), entity)
        elif key == "EC":
            header.references[entity]["ec"] += value.replace(",", " ").split()
    for line in lines:
        if line.startswith("DBREF ") and line[26:32].strip() in ("UNP", "SWS") and line[12] in header.entities:
            header.references[header.entities[line[12]]]["uniprot"] += line[33:41].split()
    return header


def of_mmcif(block: gemmi.cif.Block) -> Header:
    """From an mmCIF file's categories."""

    def rows(category: str, *tags: str) -> Iterator[list[str]]:
        return ([row.str(at) for at in range(len(tags))] for row in block.find(f"_{category}.", list(tags)))

    tags = ("_pdbx_audit_revision_history.revision_date", "_database_PDB_rev.date")
    days = [day for tag in tags for day in block.find_values(tag) if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]
    header = Header(date.fromisoformat(min(days)) if days else None)
    header.predicted = any(name.startswith("_ma_qa_metric") for name in block.get_mmcif_category_names())
    header.molecules = {entity: " ".join(name.split()) for entity, name in rows("entity", "id", "pdbx_description")}
    for entity, numbers in rows("entity", "id", "pdbx_ec"):
        header.references[entity]["ec"] += numbers.replace(",", " ").split()
    for entity, database, accession in (
        *rows("struct_ref", "entity_id", "db_name", "pdbx_db_accession"),
        *rows("ma_target_ref_db_details", "target_entity_id", "db_name", "db_accession"),
    ):
        header.references[entity]["uniprot"] += accession.split() if database == "UNP" else []
    return header


def state_name(chains: int, kinds: int) -> str:
    """An assembly of so many protein chains, of so many different proteins.

    >>> state_name(1, 1), state_name(4, 2), state_name(24, 1)
    ('monomer', 'heterotetramer', 'homo-24-mer')
    """
    if chains < 2:
        return "monomer" if chains else ""
    return ("homo" if kinds == 1 else "hetero") + _GREEK.get(chains, f"-{chains}-") + "mer"


def _oligomeric_states(structure: gemmi.Structure, chains: Sequence[Chain]) -> dict[str, str]:
    """By chain id, from the first assembly that holds the chain."""
    if not structure.assemblies:
        return {}
    owners = {span.subchain_id(): part.name for part in structure[0] if (span := part.get_polymer())}
    subunits = [chain for chain in chains if len(chain) > LONGEST_PEPTIDE] or chains
    kinds, states = {chain.chain_id: chain.entity or chain.sequence for chain in subunits}, dict[str, str]()
    for assembly in structure.assemblies:
        copies = Counter[str]()
        for generator in assembly.generators:
            named = {*generator.chains, *map(owners.get, generator.subchains)}
            copies.update({name: len(generator.operators) for name in kinds if name in named})
        states = dict.fromkeys(copies, state_name(copies.total(), len({kinds[name] for name in copies}))) | states
    return states


def polymer_kind(residue_names: Iterable[str]) -> str:
    """What a ligand of these residues is called if it is a polymer.

    >>> polymer_kind(["ACE", "ALA", "TYR"]), polymer_kind(["DA", "DT"]), polymer_kind(["G", "U"]), polymer_kind(["GLU"])
    ('peptide', 'DNA', 'RNA', '')
    """
    kinds = list(map(gemmi.find_tabulated_residue, residue_names))
    if sum(kind.is_nucleic_acid() for kind in kinds) > 1:
        return "DNA" if any(kind.kind == gemmi.ResidueKind.DNA for kind in kinds) else "RNA"
    return "peptide" if sum(kind.is_amino_acid() for kind in kinds) > 1 else ""


def _bound_polymers(model: gemmi.Model, chains: Sequence[Chain]) -> Iterator[tuple[str, list[gemmi.Residue]]]:
    """The kind and residues of each nucleic acid, and of each peptide that lies beside a longer chain."""
    subunits = {chain.chain_id for chain in chains if len(chain) > LONGEST_PEPTIDE}
    peptides = {chain.chain_id for chain in chains if subunits} - subunits
    for part in model:
        if part.name in subunits and len(part) and part[0].find_atom("CA", "*"):
            continue
        residues = [one for one in part if one.het_flag != "H" or one.entity_type == gemmi.EntityType.Polymer]
        if (kind := polymer_kind(one.name for one in residues)) and (kind != "peptide" or part.name in peptides):
            yield kind, residues


def _ligands(structure: gemmi.Structure, chains: Sequence[Chain]) -> dict[str, list[str]]:
    """By chain id, the components and the kinds of polymer that touch the chain."""
    model = structure[0]
    protein = {
        (chain.chain_id, *place)
        for chain in chains
        for place in zip(chain.numbers.tolist(), chain.insertion_codes, strict=True)
    }

    def in_protein(part: gemmi.Chain, residue: gemmi.Residue) -> bool:
        return (
            (part.name, residue.seqid.num, residue.seqid.icode) in protein
            and bool(residue.find_atom("CA", "*"))
            and len(residue) > 1
        )

    # A chromophore, say, is part of its chain though it is no amino acid.
    in_chains = {name for entity in structure.entities for name in entity.full_sequence}
    ignored = ADDITIVES | {name for name in in_chains if not gemmi.find_tabulated_residue(name).is_standard()}
    found = [
        (residue.name, [residue])
        for part in model
        for residue in part
        if residue.het_flag == "H"
        and residue.name not in ignored
        and residue.entity_type != gemmi.EntityType.Polymer
        and not in_protein(part, residue)
    ]
    found += _bound_polymers(model, chains)
    ligands: dict[str, list[str]] = defaultdict(list)
    if not found:
        return ligands
    search, sizes = gemmi.NeighborSearch(model, gemmi.UnitCell(), BOUND), {one.chain_id: len(one) for one in chains}
    for part in model:
        if part.name in sizes:
            search.add_chain(part, include_h=False)
    for ligand, residues in found:
        marks = (mark for one in residues for atom in one for mark in search.find_atoms(atom.pos, radius=BOUND))
        near = {(mark.chain_idx, mark.residue_idx) for mark in marks}
        for name in {model[part].name for part, at in near if in_protein(model[part], model[part][at])}:
            if ligand != "peptide" or sizes[name] > LONGEST_PEPTIDE:
                ligands[name].append(ligand)
    return ligands


def described(chains: Sequence[Chain], structure: gemmi.Structure, header: Header, stem: str) -> list[Chain]:
    """The chains with all that their file says of them. `stem` is the file's name without its endings."""
    info = dict(structure.info)
    title, experimental = " ".join(info.get("_struct.title", "").split()), info.get("_exptl.method", "")
    by_title = _PREDICTION_TITLE.match(title)
    has_experiment = bool(experimental) and "THEORETICAL" not in experimental.upper()
    predicted = not has_experiment and bool(header.predicted or by_title or _PREDICTION_NAME.search(stem))
    entry = None if predicted else pdb_id(header.entry or info.get("_entry.id", "") * has_experiment)
    chains = [replace(chain, entity=header.entities.get(chain.chain_id, chain.entity)) for chain in chains]
    states, ligands, result = _oligomeric_states(structure, chains), _ligands(structure, chains), []
    for chain in chains:
        references = {name: tuple(dict.fromkeys(ids)) for name, ids in header.references[chain.entity].items() if ids}
        if predicted and (accession := re.match(r"AF-([A-Z]\d[A-Z0-9]{4,8})\b", stem)):
            references.setdefault("uniprot", (accession[1],))
        molecule = header.molecules.get(chain.entity) or (by_title and by_title[2]) or ""
        known = replace(
            chain,
            name=f"{stem}_{chain.chain_id}" if len(chains) > 1 else stem,
            released=header.released,
            description=title or molecule,
            label=header.label,
            predicted=predicted,
            pdb_entry=entry.entry if entry else "",
            molecule=molecule,
            resolution=round(structure.resolution, 2) or None,
            ligands=tuple(dict.fromkeys(ligands[chain.chain_id])),
            oligomeric_state=states.get(chain.chain_id, ""),
            cross_references=references,
        )
        result.append(known)
    return result
