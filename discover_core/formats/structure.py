"""Protein chains from PDB, mmCIF and Foldcomp files."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats import fcz, header
from discover_core.formats.atoms import FORCE_FIELD_NAMES, letter_of, parents_of, protein_chains
from discover_core.formats.files import plain_stem, plain_suffix, read_bytes
from discover_core.formats.ids import place_in_pdb
from discover_core.records import Chain

MMCIF_SUFFIXES = (".cif", ".mmcif")
STRUCTURE_SUFFIXES = (".pdb", ".ent", ".pdb1", fcz.SUFFIX, *MMCIF_SUFFIXES)

_FIRST_ATOM = re.compile(rb"^(ATOM|HETATM)", re.MULTILINE)
_END_OF_MODEL = re.compile(rb"\n(ENDMDL|END\s|MODEL\s)")
_LONG_NAME = re.compile(rb"(\n(?:ATOM|HETA).{13})(\w{4})")
_LONG_CHAIN_ID = re.compile(rb"\nATOM.{13}(ALA|GLY|LEU|SER|THR|VAL)\w")
_CA_ATOM = re.compile(rb"\nATOM.{8} ?CA ")
_OPTIONAL_COLUMNS = {
    **dict.fromkeys(("label_alt_id", "label_asym_id", "label_seq_id"), "."),
    **{"id": "0", "type_symbol": "X", "occupancy": "1", "B_iso_or_equiv": "0"},
}


class Reading(NamedTuple):
    """All that is made of a structure file."""

    chains: list[Chain]
    """Every protein chain of the first model, with the first-listed conformer of each residue."""
    left_out: dict[str, int]
    """The number of the file's other residues, by what they are."""


def is_structure_file(path: Path) -> bool:
    """By its name. CATH's and ASTRAL's PDB files have a domain's id and no ending."""
    domain = place_in_pdb(path.name.removesuffix(".gz"))
    return plain_suffix(path) in STRUCTURE_SUFFIXES or bool(domain and domain.domain)


def _three_letters(found: re.Match[bytes]) -> bytes:
    """A force field's LYSH, HISE or NALA as the residue that it is."""
    name = found[2].decode()
    is_terminal = name[0] in "NC" and (
        name[1:] in FORCE_FIELD_NAMES or gemmi.find_tabulated_residue(name[1:]).is_standard()
    )
    return found[1] + (name[1:] if is_terminal else name[:3]).encode() + b" "


def _parse_pdb(data: bytes) -> tuple[gemmi.Structure, header.Header, int]:
    start = _FIRST_ATOM.search(data)
    end = start and _END_OF_MODEL.search(data, start.end())
    first, rest = (data[: end.start() + 1], data[end.start() :]) if end else (data, b"")
    if _LONG_NAME.search(b"\n" + first) and not _LONG_CHAIN_ID.search(first):  # Either may fill column 21.
        first = _LONG_NAME.sub(_three_letters, b"\n" + first)
    first = first.replace(b"\nATOM      1  N ", b"\nTER\nATOM      1  N ")  # Where files were joined.
    # Columns past 76 hold line numbers in old entries. gemmi takes the last column of a title for its line break.
    width = 76 if re.search(rb"\nATOM.{72}.?.?\d\d", first) else 81
    structure = gemmi.read_pdb_string(first, max_line_length=width, split_chain_on_ter=True)
    return structure, header.of_pdb(first), len(_CA_ATOM.findall(rest))


def _parse_mmcif(data: bytes) -> tuple[gemmi.Structure, header.Header, int]:
    document = gemmi.cif.read_string(data)
    block = next((one for one in document if one.find_values("_atom_site.Cartn_x")), document[0])
    if loop := block.find_values("_atom_site.Cartn_x").get_loop():
        for column, value in _OPTIONAL_COLUMNS.items():
            if not block.find_values(f"_atom_site.{column}"):
                loop.add_columns([f"_atom_site.{column}"], value)
    structure = gemmi.make_structure_from_block(block)
    later = sum(len(part.get_polymer()) for model in list(structure)[1:] for part in model)
    del structure[1:]
    return structure, header.of_mmcif(block), later


def _parse_fcz(data: bytes, stem: str) -> tuple[gemmi.Structure, header.Header, int]:
    title, text = fcz.decompress(data)
    parsed = _parse_pdb(text)
    parsed[0].info["_struct.title"] = "" if title.startswith(stem) else title
    return parsed


def _parse(data: bytes, path: Path) -> tuple[gemmi.Structure, header.Header, int]:
    """The first model, what the header says, and the number of residues in later models."""
    suffix = plain_suffix(path)
    if suffix != fcz.SUFFIX and (not data.isascii() or b"\r" in data):
        # One byte for each character keeps PDB's columns in place.
        lines = data.decode("utf-8-sig", "replace").replace("\xa0", " ").splitlines()
        data = "\n".join(lines).encode("ascii", "replace")
    try:
        if suffix == fcz.SUFFIX:
            return _parse_fcz(data, structure_stem(path))
        return _parse_mmcif(data) if suffix in MMCIF_SUFFIXES else _parse_pdb(data)
    except (RuntimeError, ValueError, IndexError) as error:
        raise DiscoverError(f"{path}: not a readable structure: {' '.join(str(error).split())[:200]}") from error


def parse_structure(data: bytes, path: Path) -> gemmi.Structure:
    """A file's first model with all its atoms. gemmi starts a new chain at each TER record and change of id."""
    return _parse(data, path)[0]


def _as_one(chains: list[Chain], name: str) -> Chain:
    """The pieces of a domain that spans chains. Its numbers are each piece's own, so they name no residue."""
    arrays = {
        key: np.concatenate([getattr(one, key) for one in chains])
        for key in ("backbone", "numbers", "chi", "b_factors")
    }
    texts = {key: "".join(getattr(one, key) for one in chains) for key in ("sequence", "insertion_codes")}
    return replace(chains[0], name=name, author_numbering=False, **arrays, **texts)  # type: ignore[arg-type]


def parse_file(data: bytes, path: Path) -> Reading:
    """As `read_file`, from a file's content."""
    structure, known, in_later_models = _parse(data, path)
    has_atoms = len(structure) and structure[0].count_atom_sites()
    try:
        chains, left_out = protein_chains(structure) if has_atoms else ([], Counter())
    except (RuntimeError, ValueError) as error:
        raise DiscoverError(f"{path}: not a readable structure: {error}") from error
    left_out += Counter({"in later models": in_later_models})
    if not chains:
        raise DiscoverError(f"{path}: no protein chain found" + (f" ({counted(left_out)})" if left_out else ""))
    stem = structure_stem(path)
    chains, domain = header.described(chains, structure, known, stem), place_in_pdb(stem)
    if domain and domain.domain:
        chains = [replace(chain, pdb_entry=domain.entry) for chain in chains]
    if len(chains) > 1 and (known.label or (domain and domain.domain)):
        chains = [_as_one(chains, stem)]
    return Reading(chains, dict(left_out))


def structure_stem(path: Path) -> str:
    """A structure file's name without its endings. The dot in a SCOPe id such as `d1avo.1` starts none."""
    has_ending = plain_suffix(path) in STRUCTURE_SUFFIXES or not is_structure_file(path)
    return " ".join((plain_stem(path) if has_ending else path.name.removesuffix(".gz")).split())


def counted(left_out: Mapping[str, int]) -> str:
    """Residues that were not read, in words.

    >>> counted({"water": 1200, "without a CA atom": 2})
    'residues left out: 1,200 water, 2 without a CA atom'
    """
    return "residues left out: " + ", ".join(f"{count:,} {reason}" for reason, count in left_out.items())


def read_file(path: Path) -> Reading:
    """A structure file's protein chains, and an account of its other residues."""
    return parse_file(read_bytes(path), path)


def read_chains(path: Path) -> list[Chain]:
    """Every protein chain of the first model, with the first-listed conformer of each residue."""
    return read_file(path).chains


def read_chain(location: str | PathLike[str]) -> Chain:
    """The chain named as FILE:CHAIN, or a file's first protein chain."""
    file, colon, wanted = str(Path(location)).rpartition(":")
    if not colon or Path(location).exists():
        return read_chains(Path(location))[0]
    chains = read_chains(Path(file))
    if not (found := chains_named(chains, wanted)):
        raise DiscoverError(
            f"{file}: no protein chain {wanted!r}; it has {', '.join(repr(one.chain_id) for one in chains)}"
        )
    return found[0]


def chains_named(chains: Sequence[Chain], part: str) -> list[Chain]:
    """The chain with this id, or else the chains of the entity with this number, or else the id in another case."""
    return (
        [chain for chain in chains if chain.chain_id == part]
        or [chain for chain in chains if part and chain.entity == part]
        or [chain for chain in chains if chain.chain_id.lower() == part.lower()]
    )


def deposited_sequence(path: Path, chain_id: str) -> str:
    """A chain's whole sequence with its unresolved residues, or nothing if the file does not give it."""
    structure = parse_structure(read_bytes(path), path)
    structure.merge_chain_parts()
    structure.setup_entities()
    part = structure[0].find_chain(chain_id)
    entity = structure.get_entity_of(part.get_polymer()) if part else None
    names = [gemmi.Entity.first_mon(name) for name in entity.full_sequence] if entity else []
    parents = parents_of(structure)
    return "".join(letter_of(name, parents) for name in names).replace(" ", "X")
