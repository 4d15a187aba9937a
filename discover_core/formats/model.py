"""Models as PDB and as ModelCIF, with confidence in the B-factor column, and templates as other programs take them."""

import io
import textwrap
from collections.abc import Mapping
from datetime import date
from typing import Any

import gemmi
import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.formats.account import account
from discover_core.formats.model_atoms import add_protein, new_structure, structure_of
from discover_core.records import Model

_Categories = Mapping[str, Mapping[str, list[Any]]]


def format_ranges(indices: Ints) -> str:
    """Zero-based indices as one-based ranges.

    >>> format_ranges(np.array([0, 1, 2, 6]))
    '1-3, 7'
    """
    runs = [run + 1 for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if len(run)]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _ranges_by_chain(model: Model, indices: Ints) -> str:
    if len(model.chains) == 1:
        return format_ranges(indices)
    own = (
        (chain_id, indices[(indices >= rows.start) & (indices < rows.stop)] - rows.start)
        for chain_id, rows, *_ in model.chains
    )
    return "; ".join(f"{chain_id}: {format_ranges(some)}" for chain_id, some in own if len(some))


def _remarks(model: Model) -> list[str]:
    disorder = _ranges_by_chain(model, np.array([at for run in model.disordered for at in range(*run)], int))
    remarks = [
        "THEORETICAL MODEL BUILT BY DISCOVER. B-FACTORS ARE THE EXPECTED LDDT, FROM 0 TO 100.",
        *(f"TEMPLATE {name}" for name in model.templates),
        f"RESIDUES WITHOUT A TEMPLATE: {_ranges_by_chain(model, model.untemplated) or 'NONE'}",
        *([f"RESIDUES PREDICTED TO BE DISORDERED: {disorder}"] if disorder else []),
        *account(model),
    ]
    return [" ".join(remark.split()).encode("ascii", "backslashreplace").decode() for remark in remarks]


def _bare(sequence: str, atoms: Floats) -> gemmi.Structure:
    structure = new_structure()
    add_protein(structure, "A", sequence, atoms, np.zeros(len(sequence)))
    return structure


def format_atoms(sequence: str, atoms: Floats) -> str:
    """A bare PDB file of (L, n, 3) atoms, leaving out those that are NaN."""
    return _bare(sequence, atoms).make_pdb_string()


def format_pdb(model: Model) -> str:
    """A model as the text of a PDB file, with SSBOND and LINK records, and with its sources in REMARK 220."""
    structure = structure_of(model)
    if any(len(chain.name) > 1 for chain in structure[0]):
        raise DiscoverError(f"a PDB file has no room for {len(structure[0])} chains; write mmCIF, as with -o model.cif")
    structure.shorten_ccd_codes()
    structure.raw_remarks = [f"REMARK 220 {line}" for remark in _remarks(model) for line in textwrap.wrap(remark, 68)]
    return f"{'HEADER    THEORETICAL MODEL':80}\n{structure.make_pdb_string()}"


def _table(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in rows] for key in rows[0]} if rows else {}


def _component_type(name: str, in_polymer: bool) -> str:
    kinds = {gemmi.ResidueKind.DNA: "DNA linking", gemmi.ResidueKind.RNA: "RNA linking"}
    return kinds.get(gemmi.find_tabulated_residue(name).kind, "L-peptide linking") if in_polymer else "non-polymer"


def _schemes(structure: gemmi.Structure) -> _Categories:
    """The tables of residues and components that gemmi leaves out, and that mkdssp and the folding networks need."""
    polymers, ligands, components = [], [], dict[str, str]()
    spans = {span.subchain_id(): (chain.name, span) for chain in structure[0] for span in chain.subchains()}
    for entity in structure.entities:
        for subchain in entity.subchains:
            chain_id, span = spans[subchain]
            same = {"asym_id": subchain, "entity_id": entity.name, "pdb_strand_id": chain_id, "pdb_ins_code": False}
            observed = {one.label_seq for one in span}
            for number, name in enumerate(entity.full_sequence, 1):
                authors = {"auth_seq_num": number, "pdb_mon_id": name, "auth_mon_id": name}
                own = {"hetero": "n", "seq_id": number, "pdb_seq_num": number, "mon_id": name}
                polymers.append(same | own | (authors if number in observed else dict.fromkeys(authors)))
                components[name] = _component_type(name, in_polymer=True)
            if not entity.full_sequence:
                names = dict.fromkeys(("mon_id", "pdb_mon_id", "auth_mon_id"), span[0].name)
                numbers = dict.fromkeys(("pdb_seq_num", "auth_seq_num"), span[0].seqid.num)
                ligands.append(same | names | numbers | {"ndb_seq_num": 1})
                components.setdefault(span[0].name, _component_type(span[0].name, in_polymer=False))
    entities = {row["entity_id"]: row["mon_id"] for row in ligands}
    tables = {
        "_pdbx_poly_seq_scheme.": _table(polymers),
        "_chem_comp.": _table([{"id": name, "type": kind} for name, kind in sorted(components.items())]),
        "_pdbx_nonpoly_scheme.": _table(ligands),
        "_pdbx_entity_nonpoly.": _table(
            [{"entity_id": entity, "comp_id": name, "ma_model_mode": "implicit"} for entity, name in entities.items()]
        ),
    }
    return {name: table for name, table in tables.items() if table}


def _mmcif(structure: gemmi.Structure, categories: _Categories) -> str:
    document = structure.make_mmcif_document(gemmi.MmcifOutputGroups(True, auth_all=True))
    for name, columns in {**_schemes(structure), **categories}.items():
        document.sole_block().set_mmcif_category(name, dict(columns))
    return document.as_string()


def _model_archive_categories(model: Model, structure: gemmi.Structure) -> _Categories:
    """What makes an mmCIF file ModelCIF, from the modelcif library: the software, the targets and the confidence."""
    import ihm
    import modelcif
    from modelcif import dumper, protocol, qa_metric
    from modelcif import model as models

    program = modelcif.Software("DisCovER", "model building", "Protein threading", None)

    class PerResidue(qa_metric.Local, qa_metric.PLDDT):  # type: ignore[misc]
        """The expected lDDT of a residue's CA atom."""

        name, software = "pLDDT", program

    class Mean(qa_metric.Global, qa_metric.PLDDT):  # type: ignore[misc]
        """The mean expected lDDT."""

        name, software = "pLDDT", program

    entities, units = [], dict[str, Any]()
    for entity in structure.entities:
        names = entity.full_sequence or [structure[0].get_subchain(entity.subchains[0])[0].name]
        kind = ihm.LPeptideChemComp if entity.full_sequence else ihm.ChemComp
        components = {name: kind(name, name, "X") for name in names}
        entities.append(modelcif.Entity([components[name] for name in names]))
        units |= {name: modelcif.AsymUnit(entities[-1], id=name) for name in entity.subchains}
    scores = [Mean(round(float(model.confidence.mean()), 2))]
    for chain in model.chains:
        values = enumerate(model.confidence[chain.residues].tolist(), 1)
        scores += [PerResidue(units[chain.chain_id].residue(number), round(value, 2)) for number, value in values]
    built = (models.HomologyModel if model.templates else models.AbInitioModel)(
        modelcif.Assembly(units.values()), "model"
    )
    built.qa_metrics += scores
    steps = protocol.Protocol()
    steps.steps.append(protocol.ModelingStep(modelcif.data.DataGroup(entities), built, software=program))
    system, text = modelcif.System(), io.StringIO()
    system.model_groups.append(models.ModelGroup([built]))
    system.protocols.append(steps)
    dumper.write(text, [system], check=False)  # gemmi writes the atoms, since only it can write their links.
    block = gemmi.cif.read_string(text.getvalue()).sole_block()
    wanted = (
        name for name in block.get_mmcif_category_names() if name.startswith(("_ma_", "_software.", "_audit_conform."))
    )
    categories = {name: block.get_mmcif_category(name) for name in wanted}
    categories["_ma_target_entity."]["origin"] = [False] * len(entities)  # The library takes them all for designs.
    return categories


def format_mmcif(model: Model) -> str:
    """A model as the text of a ModelCIF file: mmCIF with each residue's confidence, which viewers colour as pLDDT."""
    remarks: _Categories = {"_pdbx_database_remark.": {"id": [220], "text": ["\n".join(_remarks(model))]}}
    structure = structure_of(model)
    return _mmcif(structure, {**remarks, **_model_archive_categories(model, structure)})


def format_template_mmcif(name: str, sequence: str, atoms: Floats, released: date | None) -> str:
    """A template with what the folding networks ask of one. They need a date, so an unknown one is 1970-01-01."""
    structure, day = _bare(sequence, atoms), str(released or date(1970, 1, 1))
    structure.name = name
    history: dict[str, list[object]] = {
        "ordinal": [1],
        "data_content_type": ["Structure model"],
        "revision_date": [day],
    }
    history |= {"major_revision": [1], "minor_revision": [0]}
    method: dict[str, list[object]] = {"entry_id": [name], "method": ["THEORETICAL MODEL"]}
    return _mmcif(structure, {"_pdbx_audit_revision_history.": history, "_exptl.": method})
