"""A run's tables. Positions count from 1.

A row is first made of plain values, which DataFrames take as they are. `as_cells` turns those into a table's text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from discover_core.formats.model import format_ranges
from discover_core.formats.tables import as_text, format_table
from discover_core.records import Chain, Domain, Hit, Result

_DATABASES = ("uniprot", "pfam", "ec", "cath", "scop")
# fmt: off
SUMMARY_COLUMNS = (
    "query", "status", "template", "probability", "evalue", "expected_tm", "model_confidence", "length",
    "untemplated", "folder", "message", "domains", "label", "description", "nf", "name", "disordered",
    "query_description", "related",
)
DOMAIN_COLUMNS = ("query", "domain", "segments", "template", "probability", "evalue", "label", "name", "packing_error")
HIT_COLUMNS = (
    "rank", "template", "score", "probability", "evalue", "identity", "query_start", "query_end", "template_start",
    "template_end", "query_coverage", "template_coverage", "z_without_geometry", "z_with_geometry", "expected_tm",
    "domain", "label", "released", "predicted", "description", "query_row", "template_row", "molecule", "fold_name",
    "superfamily_name", "pdb_entry", "resolution", "oligomeric_state", "ligands", *_DATABASES, "copies",
    "related", "copy_ligands",
)
RESIDUE_COLUMNS = (
    "rank", "template", "query_position", "query_residue", "template_position", "template_residue", "author_chain",
    "author_number", "insertion_code", "reliability",
)
# fmt: on

Row = dict[str, Any]
_FORMS = {"evalue": ".2g", "resolution": ".2f", "model_confidence": ".1f", "nf": ".1f", "packing_error": ".1f"}
_MESSAGES = {
    "no confident hit": "no template is likely enough to have this fold",
    "not judged": "probabilities are switched off, so the first hit may be of any fold",
    "no template": "every template is excluded",
}


def _decimal(value: float, form: str) -> str:
    return "" if isnan(value) else format(value + 0.0, form)


def as_cells(row: Mapping[str, object], marked: bool = True) -> Row:
    """With numbers rounded, NaN left empty and, if `marked`, text that no spreadsheet takes for a formula."""

    def cell(key: str, value: object) -> object:
        if isinstance(value, float | np.floating):
            return _decimal(float(value), _FORMS.get(key, ".3f"))
        return as_text(value) if marked and isinstance(value, str) and not key.endswith("_row") else value

    return {key: cell(key, value) for key, value in row.items()}


def format_segments(segments: Iterable[tuple[int, int]]) -> str:
    """Stretches, given by their first and last-plus-one indices.

    >>> format_segments([(0, 95), (209, 260)])
    '1-95,210-260'
    """
    return ",".join(f"{first + 1}-{last}" for first, last in segments)


def _verdict(hit: Hit) -> Row:
    numbers = {key: float(getattr(hit, key)) for key in ("probability", "evalue", "expected_tm", "related")}
    return numbers | {
        "template": hit.template.name,
        "label": hit.template.label,
        "description": hit.template.description,
    }


def summary_row(result: Result, folder: str) -> Row:
    """A query's cells in summary.tsv."""
    query, message = result.query, " ".join(result.error.split()) or _MESSAGES.get(result.status, "")
    if result.filtered and result.status == "no confident hit":
        message = "no confident hit passes the limits on probability and E-value"
    row: Row = {"query": query.name, "status": result.status, "message": message}
    row["query_description"] = query.description
    if not query.problem:
        row |= {"length": len(query.sequence), "folder": folder}
    if best := result.best:
        row |= _verdict(best) | ({} if best.lends_name else {"label": ""})
        row["name"] = "; ".join(dict.fromkeys(domain.name for domain in result.domains if domain.name))
        if result.status != "not judged":
            row["domains"] = sum(bool(one.hit and one.hit.confident) for one in result.domains)
    if result.depth is not None:
        row["nf"] = float(result.depth)
    if model := result.model:
        row["model_confidence"] = float(model.confidence.mean())
        row |= {"untemplated": format_ranges(model.untemplated), "disordered": format_segments(model.disordered)}
    return as_cells(row)


def domain_row(query: str, domain: Domain) -> Row:
    """The values of a row of domains.tsv."""
    row = _verdict(domain.hit) if domain.hit else {"template": "", "probability": np.nan, "evalue": np.nan}
    row |= {"query": query, "domain": domain.number, "segments": format_segments(domain.segments)}
    row |= {"label": domain.label, "name": domain.name, "packing_error": domain.packing_error}
    return {key: row[key] for key in DOMAIN_COLUMNS}


def _about(chain: Chain) -> Row:
    texts = ("molecule", "fold_name", "superfamily_name", "pdb_entry", "oligomeric_state")
    lists = {key: chain.cross_references.get(key, ()) for key in _DATABASES}
    row: Row = {key: getattr(chain, key) for key in texts}
    row |= {key: ",".join(ids) for key, ids in (lists | {"ligands": chain.ligands, "copies": chain.copies}).items()}
    row["copy_ligands"] = ",".join(f"{ligand}:{copy}" for ligand, copy in chain.copy_ligands.items())
    row |= {"released": str(chain.released or ""), "predicted": int(chain.predicted)}
    return row | {"resolution": float(chain.resolution or np.nan)}


def hit_row(rank: int, hit: Hit) -> Row:
    """The values of a row of hits.tsv."""
    alignment, row = hit.alignment, _verdict(hit) | _about(hit.template)
    row |= {name: float(getattr(hit, name)) for name in ("score", "z_without_geometry", "z_with_geometry")}
    for side, indices, gapped in zip(("query", "template"), alignment.pairs.T, alignment.rows(), strict=True):
        row |= {f"{side}_row": gapped, f"{side}_coverage": len(indices) / len(getattr(alignment, side))}
        if len(indices):
            row |= {f"{side}_start": int(indices[0]) + 1, f"{side}_end": int(indices[-1]) + 1}
    return row | {"rank": rank, "domain": hit.domain, "identity": alignment.identity}


def format_hits(hits: Sequence[Hit]) -> str:
    """hits.tsv."""
    return format_table(HIT_COLUMNS, (as_cells(hit_row(rank, hit)) for rank, hit in enumerate(hits, 1)))


def residue_rows(hits: Sequence[Hit]) -> Iterator[Row]:
    """The values of the rows of residues.tsv. A template without the author's numbering has none in its rows."""
    for rank, hit in enumerate(hits, 1):
        chain, query = hit.template, hit.alignment.query
        numbers, codes = chain.numbers.tolist(), chain.insertion_codes
        for (i, j), reliability in zip(hit.alignment.pairs.tolist(), hit.reliability.tolist(), strict=True):
            author = (chain.chain_id, numbers[j], codes[j].strip()) if chain.author_numbering else ("", None, "")
            values = (rank, chain.name, i + 1, query[i], j + 1, chain.sequence[j], *author, reliability)
            yield dict(zip(RESIDUE_COLUMNS, values, strict=True))


def format_residues(hits: Sequence[Hit]) -> str:
    """residues.tsv: every aligned pair of every hit."""

    def cells(row: Row) -> Row:
        texts = {key: as_text(row[key]) for key in ("template", "author_chain", "insertion_code")}
        return row | texts | {"reliability": _decimal(row["reliability"], ".2f")}

    return format_table(RESIDUE_COLUMNS, map(cells, residue_rows(hits)))
