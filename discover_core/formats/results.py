"""A run's tables. Positions count from 1."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats.model import format_ranges
from discover_core.formats.tables import as_text, format_table, read_table
from discover_core.records import Alignment, Chain, Hit, Result

# fmt: off
SUMMARY_COLUMNS = (
    "query", "status", "template", "probability", "evalue", "expected_tm", "model_confidence", "length",
    "untemplated", "folder", "message", "domains", "label", "description", "nf",
)
HIT_COLUMNS = (
    "rank", "template", "score", "probability", "evalue", "identity", "query_start", "query_end", "template_start",
    "template_end", "query_coverage", "template_coverage", "z_without_geometry", "z_with_geometry", "expected_tm",
    "domain", "label", "released", "predicted", "description", "query_row", "template_row",
)
RESIDUE_COLUMNS = (
    "rank", "template", "query_position", "query_residue", "template_position", "template_residue", "author_chain",
    "author_number", "insertion_code", "reliability",
)
# fmt: on

_MESSAGES = {
    "no confident hit": "nothing in the library is likely to have this fold",
    "not judged": "probabilities are switched off, so the first hit may be of any fold",
    "no template": "every template is excluded",
}


def decimal(value: float, form: str = ".3f") -> str:
    """A number's cell, which is empty for NaN."""
    return "" if np.isnan(value) else format(value + 0.0, form)


def _verdict(hit: Hit) -> dict[str, object]:
    return {
        "template": as_text(hit.template.name),
        "probability": decimal(hit.probability),
        "evalue": decimal(hit.evalue, ".2g"),
        "expected_tm": decimal(hit.expected_tm),
        "label": as_text(hit.template.label),
        "description": as_text(hit.template.description),
    }


def summary_row(result: Result, folder: str) -> dict[str, object]:
    """A query's row of summary.tsv."""
    row: dict[str, object] = {"query": as_text(result.query.name), "status": result.status}
    row["message"] = as_text(" ".join(result.error.split()) or _MESSAGES.get(result.status, ""))
    if not result.query.problem:
        row |= {"length": len(result.query.sequence), "folder": folder}
    if result.hits:
        row |= _verdict(result.hits[0])
        if result.status != "not judged":
            row["domains"] = len({hit.domain for hit in result.hits if hit.confident})
    if result.depth is not None:
        row["nf"] = f"{result.depth:.1f}"
    if result.model:
        row |= {
            "model_confidence": decimal(result.model.confidence.mean(), ".1f"),
            "untemplated": format_ranges(result.model.untemplated),
        }
    return row


def _hit_row(rank: int, hit: Hit) -> dict[str, object]:
    alignment, row = hit.alignment, _verdict(hit)
    row |= {name: decimal(getattr(hit, name)) for name in ("score", "z_without_geometry", "z_with_geometry")}
    for side, indices, gapped in zip(("query", "template"), alignment.pairs.T, alignment.rows(), strict=True):
        row |= {f"{side}_row": gapped, f"{side}_coverage": f"{len(indices) / len(getattr(alignment, side)):.3f}"}
        if len(indices):
            row |= {f"{side}_start": indices[0] + 1, f"{side}_end": indices[-1] + 1}
    row |= {"domain": hit.domain, "released": hit.template.released, "predicted": int(hit.template.predicted)}
    return row | {"rank": rank, "identity": f"{alignment.identity:.3f}"}


def format_hits(hits: Sequence[Hit]) -> str:
    """hits.tsv."""
    return format_table(HIT_COLUMNS, (_hit_row(rank, hit) for rank, hit in enumerate(hits, 1)))


def _residue_rows(hits: Sequence[Hit]) -> Iterator[dict[str, object]]:
    for rank, hit in enumerate(hits, 1):
        chain, query = hit.template, hit.alignment.query
        for (i, j), reliability in zip(hit.alignment.pairs.tolist(), hit.reliability.tolist(), strict=True):
            author = (as_text(chain.chain_id), chain.numbers[j], as_text(chain.insertion_codes[j].strip()))
            values = (
                rank,
                as_text(chain.name),
                i + 1,
                query[i],
                j + 1,
                chain.sequence[j],
                *author,
                decimal(reliability, ".2f"),
            )
            yield dict(zip(RESIDUE_COLUMNS, values, strict=True))


def format_residues(hits: Sequence[Hit]) -> str:
    """residues.tsv: every aligned pair of every hit."""
    return format_table(RESIDUE_COLUMNS, _residue_rows(hits))


def read_hits(folder: Path, chain_of: Callable[[str], Chain | None]) -> list[Hit]:
    """From a query's hits.tsv and residues.tsv. `chain_of` gives a template by its cell in those tables."""
    reliabilities, hits = defaultdict(list), []
    for row in read_table(folder / "residues.tsv", RESIDUE_COLUMNS):
        reliabilities[row["rank"]].append(row["reliability"] or "nan")
    for row in read_table(folder / "hits.tsv", HIT_COLUMNS):
        try:
            alignment, chain = Alignment.from_rows(row["query_row"], row["template_row"]), chain_of(row["template"])
            numbers = {key: float(row[key] or "nan") for key in ("score", "probability", "evalue", "expected_tm")}
            reliability = np.array(reliabilities[row["rank"]], dtype=float).reshape(len(alignment.pairs))
        except ValueError as error:
            raise DiscoverError(f"{folder / 'hits.tsv'}: hit {row['rank']} is damaged: {error}") from error
        if chain is None or chain.sequence != alignment.template:
            raise DiscoverError(
                f"{folder / 'hits.tsv'}: the library lacks {row['template']}. Give the run's --library."
            )
        hits.append(Hit(chain, alignment, reliability=reliability, domain=int(row["domain"] or 1), **numbers))
    return hits
