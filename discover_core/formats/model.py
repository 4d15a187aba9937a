"""Models as PDB and mmCIF: chain A, numbered from 1, with confidence in the B-factor column."""

import textwrap
from collections.abc import Iterable

import gemmi
import numpy as np

from discover_core.alphabet import RESIDUE_NAMES
from discover_core.chemistry import residue
from discover_core.geometry import Array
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


def format_mmcif(model: Model) -> str:
    """mmCIF text."""
    structure = _structure(model.sequence, model.atoms, model.confidence.tolist())
    document = structure.make_mmcif_document(gemmi.MmcifOutputGroups(True, auth_all=True))
    block, names = document.sole_block(), structure.entities[0].full_sequence
    block.set_mmcif_category("_pdbx_database_remark.", {"id": [220], "text": ["\n".join(_remarks(model))]})
    numbers, entity, subchain = (
        list(range(1, len(names) + 1)),
        structure.entities[0].name,
        structure.entities[0].subchains[0],
    )
    scheme = {"asym_id": subchain, "entity_id": entity, "pdb_strand_id": "A", "pdb_ins_code": False, "hetero": "n"}
    block.set_mmcif_category(
        "_pdbx_poly_seq_scheme.",
        {key: [value] * len(names) for key, value in scheme.items()}
        | dict.fromkeys(["seq_id", "pdb_seq_num", "auth_seq_num"], numbers)
        | dict.fromkeys(["mon_id", "pdb_mon_id", "auth_mon_id"], names),
    )
    return document.as_string()
