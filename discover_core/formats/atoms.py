"""From a structure's atoms to its protein chains: what counts as a residue, and where a chain ends.

Simulation and modelling programs leave chain ids blank, repeat them and repeat residue numbers, so neither an id nor
a number decides alone. The file's own marks and the distances between residues decide with them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import gemmi
import numpy as np

from discover_core import geometry
from discover_core.alphabet import LETTERS, RARE_LETTERS, encode
from discover_core.arrays import Array, Bools, Bytes, Floats, Ints
from discover_core.chemistry import chi_path
from discover_core.records import Chain

# fmt: off
FORCE_FIELD_NAMES = {
    "HSD": "HIS", "HSE": "HIS", "HSP": "HIS", "HID": "HIS", "HIE": "HIS", "HIP": "HIS", "CYX": "CYS", "CYM": "CYS",
    "ASH": "ASP", "GLH": "GLU", "LYN": "LYS", "AR0": "ARG",
}
# fmt: on

_ATOMS = list(dict.fromkeys(["N", "CA", "C", "O", "OXT", *(atom for letter in LETTERS for atom in chi_path(letter))]))
_OXT, _NO_ATOM = _ATOMS.index("OXT"), len(_ATOMS)
_SLOTS = {name.encode(): slot for slot, name in enumerate(_ATOMS)}
_SLOTS |= {b"OT1": geometry.O, b"OC1": geometry.O, b"OT2": _OXT, b"OC2": _OXT}
_CHI_SLOTS = np.array([([_ATOMS.index(atom) for atom in chi_path(letter)] + [_NO_ATOM] * 4)[:7] for letter in LETTERS])
_SAME_PLACE, _LONGEST_PEPTIDE_BOND = 2.5, 2.0
"""In Å: CA atoms of two residues are never nearer than the first."""


class Residues(NamedTuple):
    """A table with a row for each residue of a model, in the file's order."""

    atoms: Floats
    """(n, len(_ATOMS) + 1, 3), NaN for an atom that is not there or has no place."""
    unplaced: Bools
    """Whether its CA atom is listed, but with a placeholder for coordinates."""
    names: Array
    chain_ids: Array
    numbers: Ints
    codes: Bytes
    altlocs: Ints
    b_factors: Floats
    in_polymer: Bools
    parts: Ints
    """Changes at each TER record and new chain id."""
    segments: Array
    """A PDB file's segment id, or an mmCIF file's own chain id."""
    entities: Array

    def take(self, rows: Ints | Bools) -> "Residues":
        """Some of the rows."""
        return Residues._make(column[rows] for column in self)


def letter_of(residue_name: str, parents: Mapping[str, str]) -> str:
    """The amino acid's letter, or a space if the name is not known as one. `parents` explains modified residues."""
    name = FORCE_FIELD_NAMES.get(residue_name) or parents.get(residue_name) or residue_name
    known = gemmi.find_tabulated_residue(name)
    return known.one_letter_code.upper().replace(" ", "X").translate(RARE_LETTERS) if known.is_amino_acid() else " "


def parents_of(structure: gemmi.Structure) -> dict[str, str]:
    """The standard residue that each modified one comes from, as the file has it."""
    return {modified.res_id.name: modified.parent_comp_id for modified in structure.mod_residues}


def _changes(*columns: Array) -> Bools:
    """Whether each row differs from the one before in any of the columns."""
    return np.r_[True, np.any([column[1:] != column[:-1] for column in columns], axis=0)]


def _occurrences(keys: Ints) -> Ints:
    """How often each key has come before."""
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), int)
    is_first = _changes(keys[order])
    counts[order] = np.arange(len(keys)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    return counts


def _table(structure: gemmi.Structure) -> Residues:
    flat: Any = gemmi.FlatStructure(structure)
    flat.strings_as_numbers = False
    model, segments = structure[0], flat.subchains
    parts = np.repeat(np.arange(len(model)), [part.count_atom_sites() for part in model])
    if structure.input_format == gemmi.CoorFormat.Pdb:
        listed = [residue for part in model for residue in part]
        segments = np.repeat(np.array([residue.segment for residue in listed], "S"), list(map(len, listed)))
    atom_names, atom_kinds = np.unique(flat.atom_names, return_inverse=True)
    slots = np.array([_SLOTS.get(name, _NO_ATOM) for name in atom_names.tolist()])[atom_kinds]
    owners = np.cumsum(_changes(parts, flat.resnums, flat.icodes, flat.residue_names, flat.subchains)) - 1

    # gemmi makes one residue of those that share a chain, a number and a name. Their atoms then come twice.
    repeats = _occurrences((owners * 256 + flat.altlocs) * len(atom_names) + atom_kinds)
    is_ca = slots == geometry.CA
    if is_merged := repeats[is_ca].any():
        owners = np.unique(repeats * len(owners) + owners, return_inverse=True)[1]
    heads = np.empty(owners.max() + 1, int)
    heads[owners[::-1]] = np.arange(len(owners))[::-1]
    heads[owners[is_ca][::-1]] = np.flatnonzero(is_ca)[::-1]

    at_origin = ~flat.pos.any(axis=1)
    unplaced = (at_origin & ((flat.occ <= 0) | (at_origin.sum() > 1))) | (flat.pos >= 9999).all(axis=1)
    placed = np.flatnonzero(~unplaced & (slots != _NO_ATOM))[::-1]  # Backwards, so that the first conformer wins.
    atoms = np.full((len(heads), _NO_ATOM + 1, 3), np.nan, dtype=np.float32)
    atoms[owners[placed], slots[placed]] = flat.pos[placed]
    in_polymer = (flat.het_flags != ord("H")) | (flat.entity_type == gemmi.EntityType.Polymer.value)
    columns: tuple[Array, ...] = (
        unplaced & is_ca,
        flat.residue_names,
        flat.chain_ids,
        flat.resnums,
        flat.icodes,
        flat.altlocs,
    )
    columns += (flat.b_iso, in_polymer, parts, segments, flat.entity_ids)
    table = Residues(atoms, *(column[heads] for column in columns))
    if not is_merged:
        return table
    keys = np.column_stack([table.parts, flat.serials[heads]])
    if len(np.unique(keys[is_ca[heads]], axis=0)) < is_ca[heads].sum():
        raise ValueError("residues and atoms repeat their numbers. Give each chain an id, or end it with a TER record")
    return table.take(np.lexsort(keys.T[::-1]))


def _keys(residues: Residues) -> Ints:
    return residues.numbers.astype(int) * 256 + residues.codes


def _alternatives(residues: Residues) -> Bools:
    """The residues that are other conformers, or other amino acids, at a place that was listed before."""
    keys, trace = _keys(residues), residues.atoms[:, geometry.CA]
    same_place = ~_changes(keys, residues.parts) & np.r_[False, geometry.steps(trace) < _SAME_PLACE]
    first: dict[tuple[int, int], int] = {}
    for row in np.flatnonzero(residues.altlocs).tolist():
        same_place[row] |= (
            first.setdefault((residues.parts[row], keys[row]), residues.altlocs[row]) != residues.altlocs[row]
        )
    return same_place


def _starts(residues: Residues) -> list[int]:
    """Among residues that share a chain id, the rows at which a molecule starts."""
    atoms, numbers, keys = residues.atoms, residues.numbers, _keys(residues)
    steps, jumps = geometry.steps(atoms[:, geometry.CA]), np.diff(numbers)
    bonds = np.linalg.norm(atoms[1:, geometry.N] - atoms[:-1, geometry.C], axis=1)
    has_id, has_oxt = bool(residues.chain_ids[0]), ~np.isnan(atoms[:-1, _OXT, 0])
    segments = residues.segments
    new_segment = (segments[1:] != segments[:-1]) & (segments[1:] != b"") & (segments[:-1] != b"")
    marked = (np.diff(residues.parts) != 0) | new_segment | (has_oxt & (not has_id))
    # Programs write TER at a chain's gaps too. Then the numbers skip enough residues to span the gap.
    is_gap = has_id & ~has_oxt & (jumps > 1) & (steps <= 3.8 * jumps)
    bonded = (bonds < _LONGEST_PEPTIDE_BOND) | (np.isnan(bonds) & (steps <= geometry.LONGEST_STEP) & (jumps >= 0))
    ends, falls = marked & ~bonded & ~is_gap, (jumps < 0) & ~bonded
    starts, places = [0], [*(np.flatnonzero(ends | falls) + 1).tolist(), len(keys)]
    for row, following in pairwise(places):
        # A fusion protein's numbers fall back too, but to ones that it has not used.
        if ends[row - 1] or np.isin(keys[row:following], keys[starts[-1] : row]).mean() > 0.5:
            starts.append(row)
    return starts


def _molecules(residues: Residues, known: Bools, left_out: Counter[str]) -> Iterator[Ints]:
    """The rows of each protein chain."""
    for chain_id in dict.fromkeys(residues.chain_ids.tolist()):
        rows = np.flatnonzero(residues.chain_ids == chain_id)
        listed = known[rows] & residues.in_polymer[rows]
        among = np.logical_or.accumulate(listed) & np.logical_or.accumulate(listed[::-1])[::-1]
        bonded = geometry.steps(residues.atoms[rows, geometry.CA]) <= geometry.LONGEST_STEP
        # Ligands, free amino acids among them, are bonded to no neighbour.
        kept = rows[listed | (known[rows] & among) | np.r_[False, bonded] | np.r_[bonded, False]]
        molecules = np.split(kept, _starts(residues.take(kept))[1:]) if len(kept) else []
        molecules = [molecule for molecule in molecules if known[molecule].any()]
        left_out["in no protein chain"] += len(rows) - sum(map(len, molecules))
        yield from molecules


def _chain_ids(molecules: list[Residues]) -> list[str]:
    """The file's ids, made distinct: a segment id for a blank one, and `A`, `A-2` or `1`, `2` for repeats."""
    ids = [one.chain_ids[0].decode() for one in molecules]
    if ids.count("") > 1:
        ids = [name or one.segments[0].decode() for name, one in zip(ids, molecules, strict=True)]
    counts, distinct = Counter[str](), []
    for name in ids:
        counts[name] += 1
        if name:
            distinct.append(name if counts[name] == 1 else f"{name}-{counts[name]}")
        else:
            distinct.append(str(counts[name]) if ids.count("") > 1 else "")
    return distinct


def protein_chains(structure: gemmi.Structure) -> tuple[list[Chain], Counter[str]]:
    """The protein chains of a structure with one model.

    Returns:
        The chains, each named by its chain id, and the number of all other residues by what they are.
    """
    table, parents = _table(structure), parents_of(structure)
    names, kinds = np.unique(table.names, return_inverse=True)
    names = names.astype(str).tolist()
    letters = np.array([letter_of(name, parents) for name in names])[kinds]
    tabulated = list(map(gemmi.find_tabulated_residue, names))
    is_water = np.array([one.is_water() for one in tabulated])[kinds]
    is_nucleotide = np.array([one.is_nucleic_acid() for one in tabulated])[kinds]
    present: Any = ~np.isnan(table.atoms[:, :3, 0])
    known, left_out = letters != " ", Counter[str]()
    keep = present[:, geometry.CA] & (known | present.all(axis=1))
    for reason, rows in (
        ("without coordinates", known & table.unplaced),
        ("without a CA atom", known & ~table.unplaced),
        ("nucleotides", is_nucleotide),
        ("water", is_water),
        ("in no protein chain", ~(known | is_nucleotide | is_water)),
    ):
        left_out[reason] += int((rows & ~keep).sum())
    if keep.any():
        others = _alternatives(table.take(keep))
        left_out["alternatives to a residue that is read"] += int(others.sum())
        keep[keep] = ~others
    table, letters = table.take(keep), letters[keep]
    found = list(_molecules(table, letters != " ", left_out))
    molecules, chains = list(map(table.take, found)), []
    for chain_id, rows, one in zip(_chain_ids(molecules), found, molecules, strict=True):
        sequence = "".join(letters[rows]).replace(" ", "X")
        path = one.atoms[np.arange(len(rows))[:, None], _CHI_SLOTS[encode(sequence)]]
        chain = Chain(
            name=chain_id,
            chain_id=chain_id,
            sequence=sequence,
            backbone=geometry.complete_backbone(one.atoms[:, :4].copy()),
            numbers=one.numbers,
            insertion_codes=one.codes.tobytes().decode("ascii").replace("\0", " "),
            chi=geometry.dihedral(path[:, :4], path[:, 1:5], path[:, 2:6], path[:, 3:]),
            b_factors=one.b_factors,
            entity=one.entities[0].decode(),
        )
        chains.append(chain)
    return chains, +left_out
