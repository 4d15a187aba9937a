"""The hits that a query's hits.tsv still lists, after a user or a spreadsheet has been at it.

The table says which hits count, and in what order. What they are comes from the run's own record, because spreadsheets
round numbers, read ids as dates and run gapped rows as formulas. Only an alignment that was edited is taken over.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats.tables import from_text, read_table
from discover_core.records import Alignment, Chain, Hit

Recorded = Mapping[str, Any]
"""One hit, as the run stored it (see `details`)."""


def _number(cell: object) -> float:
    try:
        return float(str(cell).replace(",", "."))
    except ValueError:
        return np.nan


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        return read_table(path, ["template"])
    except DiscoverError as error:
        try:
            return read_table(path, ["rank"])
        except DiscoverError:
            raise error from None


def _meant(row: Mapping[str, str], recorded: Sequence[Recorded]) -> Recorded:
    """By its template, which may have several hits. By its rank if the id is gone or has become a number or a date."""
    name, rank = from_text(row.get("template", "")), _number(row.get("rank"))
    fitting = [hit for hit in recorded if hit["template"] == name]
    if not fitting and re.fullmatch(r"[\d.,Ee+/-]*|\d+[- ][A-Za-z]{3}([- ]\d+)?|[A-Za-z]{3}-\d+|#\S+|Err:\d+", name):
        fitting = [hit for hit in recorded if hit["rank"] == rank]
    if len(fitting) > 1:
        fitting = [hit for hit in fitting if hit["rank"] == rank]
        if not fitting:
            raise ValueError(f"{name} has several hits, so its rows must keep their rank")
    if not fitting:
        raise ValueError(f"{name or 'one row'} is none of this query's hits")
    return fitting[0]


def _alignment(row: Mapping[str, str], own: Alignment) -> Alignment:
    """The table's, unless its rows are gone or show a spreadsheet's error."""
    rows = [row.get(key, "").lstrip("'=").upper() for key in ("query_row", "template_row")]
    if not all(re.fullmatch("[A-Z-]+", one) for one in rows):
        return own
    if len(rows[0]) != len(rows[1]) or [one.replace("-", "") for one in rows] != [own.query, own.template]:
        raise ValueError("query_row and template_row must be equally long, and keep every letter")
    return Alignment.from_rows(*rows)


def _hit(row: Mapping[str, str], recorded: Recorded, chain: Chain) -> Hit:
    own = Alignment.from_rows(recorded["query_row"], recorded["template_row"])
    alignment = _alignment(row, own)
    known = dict(zip(map(tuple, own.pairs.tolist()), recorded["reliability"], strict=True))
    percents = np.array([known.get((i, j)) for i, j in alignment.pairs.tolist()], dtype=float)
    keys = ("score", "probability", "evalue", "expected_tm")
    numbers = {key: _number(recorded.get(key, row.get(key))) for key in keys}
    return Hit(chain, alignment, reliability=percents / 100, domain=recorded["domain"], **numbers)


def chosen_hits(folder: Path, recorded: Sequence[Recorded], chain_of: Callable[[str], Chain | None]) -> list[Hit]:
    """The hits of a query's folder, in the order of its hits.tsv.

    Args:
        folder: The query's folder.
        recorded: The hits that the run found.
        chain_of: Gives a template by its id, or None if the library has no such template.
    """
    path, hits = folder / "hits.tsv", []
    for number, row in enumerate(_rows(path), 1):
        try:
            meant = _meant(row, recorded)
            chain = chain_of(meant["template"])
            if chain is None or chain.sequence != meant["template_row"].replace("-", ""):
                raise DiscoverError(f"{path}: the library lacks {meant['template']}. Give the run's --library.")
            hits.append(_hit(row, meant, chain))
        except ValueError as error:
            raise DiscoverError(f"{path}: row {number}: {error}") from error
    return hits
