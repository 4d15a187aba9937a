"""Models as PDB and mmCIF: chain A, numbered from 1, with confidence in the B-factor column."""

import textwrap
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import gemmi
import numpy as np

from discover_core.alphabet import RESIDUE_NAMES
from discover_core.arrays import Array
from discover_core.chemistry import residue
from discover_core.records import Model


def format_ranges(indices: Array) -> str:
    """Zero-based indices as one-based ranges.

    >>> format_ranges(np.array([0, 1, 2, 6]))
    '1-3, 7'
    """
    runs = [run + 1 for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(run)]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _remarks(model: Model) -> list[str]:
    return [
        "THEORETICAL MODEL BUILT BY DISCOVER. B-FACTORS ARE THE EXPECTED LDDT, FROM 0 TO 100.",
        *(f"TEMPLATE {name.encode('ascii', 'backslashreplace').decode()}" for name in model.templates),
        f"RESIDUES WITHOUT A TEMPLATE: {format_ranges(model.untemplated) or 'NONE'}",
    ]


def _structure(sequence: str, atoms: Array, b_factors: Iterable[float]) -> gemmi.Structure:
    chain = gemmi.Chain("A")
    for number, (letter, points, b_factor) in enumerate(zip(sequence, atoms.tolist(), b_factors, strict=True), 1):
        one = gemmi.Residue()
        one.name, one.seqid, one.label_seq, one.het_flag = RESIDUE_NAMES[letter], gemmi.SeqId(number, " "), number, "A"
        one.subchain, one.entity_type = "A", gemmi.EntityType.Polymer
        for name, point in zip(residue(letter).names, points, strict=False):
            if point[0] == point[0]:
                atom = gemmi.Atom()
                atom.name, atom.element, atom.b_iso, atom.occ = name, gemmi.Element(name[0]), round(b_factor, 2), 1
                atom.pos = gemmi.Position(*(round(value, 3) for value in point))
                one.add_atom(atom)
        if len(one):
            chain.add_residue(one)
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1)).add_chain(chain)
    structure.name, structure.spacegroup_hm = "model", "P 1"
    structure.setup_entities()
    structure.entities[0].full_sequence = [RESIDUE_NAMES[letter] for letter in sequence]
    return structure


def format_atoms(sequence: str, atoms: Array) -> str:
    """A bare PDB file of (L, n, 3) atoms, leaving out those that are NaN."""
    return _structure(sequence, atoms, np.zeros(len(sequence))).make_pdb_string()


def format_pdb(model: Model) -> str:
    """PDB text."""
    structure = _structure(model.sequence, model.atoms, model.confidence.tolist())
    structure.raw_remarks = [f"REMARK 220 {line}" for remark in _remarks(model) for line in textwrap.wrap(remark, 68)]
    return f"{'HEADER    THEORETICAL MODEL':80}\n{structure.make_pdb_string()}"


def _mmcif(structure: gemmi.Structure, categories: Mapping[str, Mapping[str, list[object]]]) -> str:
    document = structure.make_mmcif_document(gemmi.MmcifOutputGroups(True, auth_all=True))
    entity, observed = structure.entities[0], {one.label_seq for one in structure[0][0]}
    names, numbers = entity.full_sequence, list(range(1, len(entity.full_sequence) + 1))
    same = {"asym_id": entity.subchains[0], "entity_id": entity.name, "pdb_strand_id": "A", "pdb_ins_code": False}
    scheme: dict[str, list[Any]] = {key: [value] * len(names) for key, value in (same | {"hetero": "n"}).items()}
    scheme |= {"seq_id": numbers, "pdb_seq_num": numbers, "mon_id": names}
    for key, values in (("auth_seq_num", numbers), ("pdb_mon_id", names), ("auth_mon_id", names)):
        scheme[key] = [value if number in observed else None for number, value in zip(numbers, values, strict=True)]
    kinds = {"id": sorted(set(names)), "type": ["L-peptide linking"] * len(set(names))}
    for name, columns in {"_pdbx_poly_seq_scheme.": scheme, "_chem_comp.": kinds, **categories}.items():
        document.sole_block().set_mmcif_category(name, dict(columns))
    return document.as_string()


def format_mmcif(model: Model) -> str:
    """mmCIF text."""
    structure = _structure(model.sequence, model.atoms, model.confidence.tolist())
    return _mmcif(structure, {"_pdbx_database_remark.": {"id": [220], "text": ["\n".join(_remarks(model))]}})


def format_template_mmcif(name: str, sequence: str, atoms: Array, released: date | None) -> str:
    """A template with what the folding networks ask of one. They need a date, so an unknown one is 1970-01-01."""
    structure, day = _structure(sequence, atoms, np.zeros(len(sequence))), str(released or date(1970, 1, 1))
    structure.name = name
    history: dict[str, list[object]] = {
        "ordinal": [1],
        "data_content_type": ["Structure model"],
        "revision_date": [day],
    }
    history |= {"major_revision": [1], "minor_revision": [0]}
    method: dict[str, list[object]] = {"entry_id": [name], "method": ["THEORETICAL MODEL"]}
    return _mmcif(structure, {"_pdbx_audit_revision_history.": history, "_exptl.": method})
