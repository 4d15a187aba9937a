"""Protein chains from PDB and mmCIF files."""

import re
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import gemmi
import numpy as np

from discover_core import geometry
from discover_core.alphabet import LETTERS, RARE_LETTERS, encode
from discover_core.arrays import Array
from discover_core.chemistry import chi_path
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, plain_suffix, read_bytes
from discover_core.records import Chain

MMCIF_SUFFIXES = (".cif", ".mmcif")
STRUCTURE_SUFFIXES = (".pdb", ".ent", ".pdb1", *MMCIF_SUFFIXES)

# fmt: off
_FORCE_FIELD_NAMES = {
    "HSD": "HIS", "HSE": "HIS", "HSP": "HIS", "HID": "HIS", "HIE": "HIS", "HIP": "HIS", "CYX": "CYS", "CYM": "CYS",
    "ASH": "ASP", "GLH": "GLU", "LYN": "LYS",
}
# fmt: on

_ATOMS = list(dict.fromkeys(["N", "CA", "C", "O", *(atom for letter in LETTERS for atom in chi_path(letter))]))
_ATOM_SLOTS = {name.encode(): slot for slot, name in enumerate(_ATOMS)}
_NO_ATOM = len(_ATOMS)
_CHI_SLOTS = np.array([([_ATOMS.index(atom) for atom in chi_path(letter)] + [_NO_ATOM] * 4)[:7] for letter in LETTERS])
_SCOPE_LABEL = re.compile(rb"ASTRAL SCOPe?-sccs: *([a-z][.0-9]+)")
_PREDICTED = re.compile(r"(ALPHAFOLD|ESMFOLD).* PREDICTION FOR |AF-\w+-F\d")
"""The titles and file names of AlphaFold DB and the ESM Atlas."""
_MONTHS = b"JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()


def is_structure_file(path: Path) -> bool:
    """By its name. CATH's PDB files have an id and no ending."""
    return plain_suffix(path) in STRUCTURE_SUFFIXES or bool(re.fullmatch(r"\d[a-z0-9]{3}\w\d\d", path.name))


def read_chains(path: Path) -> list[Chain]:
    """Every protein chain of the first model, with the first-listed conformer of each residue."""
    return parse_chains(read_bytes(path), path)


def parse_chains(data: bytes, path: Path) -> list[Chain]:
    """As `read_chains`, from a file's content."""
    try:
        structure, released = _parse(data, plain_suffix(path) in MMCIF_SUFFIXES)
        found = _protein_chains(structure) if len(structure) and structure[0].count_atom_sites() else {}
        title = " ".join(dict(structure.info).get("_struct.title", "").split())
    except (RuntimeError, ValueError, IndexError) as error:
        raise DiscoverError(f"{path}: not a readable structure: {' '.join(str(error).split())[:200]}") from error
    if not found:
        raise DiscoverError(f"{path}: no protein chain found")
    stem = " ".join(plain_stem(path).split())
    label = sccs[1].decode() if (sccs := _SCOPE_LABEL.search(data, 0, 4000)) else ""
    predicted = bool(_PREDICTED.match(title) or _PREDICTED.match(stem) or b"_ma_qa_metric_local." in data)
    return [
        Chain(f"{stem}_{key}" if len(found) > 1 else stem, key, *residues, released, title, label, predicted, b_factors)
        for key, (residues, b_factors) in found.items()
    ]


def read_chain(location: str | PathLike[str]) -> Chain:
    """The chain named as FILE:CHAIN, or a file's first protein chain."""
    file, colon, wanted = str(Path(location)).rpartition(":")
    if not colon or Path(location).exists():
        return read_chains(Path(location))[0]
    chains = {chain.chain_id: chain for chain in read_chains(Path(file))}
    if wanted not in chains:
        raise DiscoverError(f"{file}: no protein chain {wanted!r}; it has {', '.join(map(repr, chains))}")
    return chains[wanted]


def deposited_sequence(path: Path, chain_id: str) -> str:
    """A chain's whole sequence with its unresolved residues, or nothing if the file does not give it."""
    structure = _parse(read_bytes(path), plain_suffix(path) in MMCIF_SUFFIXES)[0]
    structure.setup_entities()
    entity = structure.get_entity_of(structure[0][chain_id].get_polymer())
    names = [gemmi.Entity.first_mon(name) for name in entity.full_sequence] if entity else []
    parents = _parents(structure)
    return "".join(_letter(name, parents) for name in names).replace(" ", "X")


def _parents(structure: gemmi.Structure) -> dict[str, str]:
    return {modified.res_id.name: modified.parent_comp_id for modified in structure.mod_residues}


def _parse(data: bytes, is_mmcif: bool) -> tuple[gemmi.Structure, date | None]:
    """The structure and its first release date. The deposition date is no stand-in: it is earlier."""
    if not data.isascii() or b"\r" in data:  # One byte for each character keeps PDB's columns in place.
        data = "\n".join(data.decode("utf-8-sig", "replace").replace("\xa0", " ").splitlines()).encode(
            "ascii", "replace"
        )
    if is_mmcif:
        block = gemmi.cif.read_string(data)[0]
        tags = ("_pdbx_audit_revision_history.revision_date", "_database_PDB_rev.date")
        dates = [day for tag in tags for day in block.find_values(tag) if re.fullmatch(r"\d{4}-\d\d-\d\d", day)]
        return gemmi.make_structure_from_block(block), date.fromisoformat(min(dates)) if dates else None
    # Columns past 76 hold line numbers in old entries, and nothing that we need in new ones.
    structure = gemmi.read_pdb_string(data, max_line_length=76)
    first = re.search(rb"REVDAT   1   (\d\d)-(%b)-(\d\d)" % b"|".join(_MONTHS), data)
    if not first:
        return structure, None
    year = datetime.strptime(first[3].decode(), "%y").year
    return structure, date(year, _MONTHS.index(first[2]) + 1, int(first[1]))


def _letter(residue_name: str, parents: dict[str, str]) -> str:
    """The amino acid's letter, or a space if the name is not known as one."""
    name = _FORCE_FIELD_NAMES.get(residue_name) or parents.get(residue_name) or residue_name
    known = gemmi.find_tabulated_residue(name)
    return known.one_letter_code.upper().replace(" ", "X").translate(RARE_LETTERS) if known.is_amino_acid() else " "


def _protein_chains(structure: gemmi.Structure) -> dict[str, tuple[tuple[str, Array, Array, str, Array], Array]]:
    del structure[1:]
    structure.merge_chain_parts()
    structure.remove_alternative_conformations()
    parents = _parents(structure)
    flat: Any = gemmi.FlatStructure(structure)
    flat.strings_as_numbers = False
    chain_ids, numbers, codes = flat.chain_ids, flat.resnums, flat.icodes
    is_first = np.r_[True, (chain_ids[1:] != chain_ids[:-1]) | (np.diff(numbers) != 0) | (np.diff(codes) != 0)]
    first = np.flatnonzero(is_first)

    atom_names, atom_kind = np.unique(flat.atom_names, return_inverse=True)
    slots = np.array([_ATOM_SLOTS.get(name, _NO_ATOM) for name in atom_names.tolist()])[atom_kind]
    atoms = np.full((len(first), _NO_ATOM + 1, 3), np.nan, dtype=np.float32)
    atoms[np.cumsum(is_first)[::-1] - 1, slots[::-1]] = flat.pos[::-1]
    atoms[:, _NO_ATOM] = np.nan
    present: Any = np.isfinite(atoms).all(axis=2)

    residue_names, residue_kind = np.unique(flat.residue_names[first], return_inverse=True)
    letters = np.array([_letter(name.decode(), parents) for name in residue_names.tolist()])[residue_kind]
    known = letters != " "
    in_polymer = (flat.het_flags[first] != ord("H")) | (flat.entity_type[first] == gemmi.EntityType.Polymer.value)
    candidates = present[:, geometry.CA] & (known | present[:, :3].all(axis=1))

    chains = {}
    for chain_id in dict.fromkeys(chain_ids[first[candidates]].tolist()):
        rows = np.flatnonzero(candidates & (chain_ids[first] == chain_id))
        # Ligands, free amino acids among them, are bonded to no neighbour.
        bonded = geometry.steps(atoms[rows, geometry.CA]) <= geometry.LONGEST_STEP
        rows = rows[(known & in_polymer)[rows] | np.r_[False, bonded] | np.r_[bonded, False]]
        if known[rows].any():
            sequence = "".join(letters[rows]).replace(" ", "X")
            path = atoms[rows[:, None], _CHI_SLOTS[encode(sequence)]]
            residues = (
                sequence,
                geometry.complete_backbone(atoms[rows, :4]),
                numbers[first[rows]],
                codes[first[rows]].tobytes().decode("ascii").replace("\0", " "),
                geometry.dihedral(path[:, :4], path[:, 1:5], path[:, 2:6], path[:, 3:]),
            )
            chains[chain_id.decode()] = residues, flat.b_iso[first[rows]].copy()
    return chains
