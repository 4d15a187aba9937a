"""Sequences and structures in the forms that people have in hand."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query, parse_records, queries_of, read_queries, without_duplicates
from discover_core.formats.model import format_pdb
from discover_core.formats.structure import parse_file, read_chain
from discover_core.options import Location
from discover_core.records import Chain, Model, Query

if TYPE_CHECKING:
    from Bio.PDB.Entity import Entity
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

OneSequence: TypeAlias = "str | Seq | SeqRecord | Query"
Queries: TypeAlias = "Location | OneSequence | Mapping[str, OneSequence] | Iterable[OneSequence | tuple[str, str]]"
Structure: TypeAlias = "Location | Chain | Model | Entity[Any, Any]"

_SHORTEST_BARE = 15
"""A word of fewer letters that names no file is taken for a mistyped file name, and not for a sequence."""


def is_one_sequence(given: object) -> bool:
    """Whether this is a sequence or a record, and no collection of them."""
    from Bio.Seq import MutableSeq, Seq

    return isinstance(given, str | Query | Seq | MutableSeq) or isinstance(
        getattr(given, "seq", None), Seq | MutableSeq
    )


def _query(given: Any, name: str | None, fallback: str = "query") -> Query:
    if not is_one_sequence(given):
        return Query(name or fallback, "", f"a sequence is a str, a Seq or a SeqRecord, not {type(given).__name__}")
    if isinstance(given, Query):
        checked = given if given.problem else make_query(given.name, given.sequence)
        return replace(given, name=name or given.name, sequence=checked.sequence, problem=checked.problem)
    if not hasattr(given, "seq"):
        return make_query(name or fallback, str(given))
    own, description = ("" if text.startswith("<unknown") else text for text in (given.id, given.description))
    query = make_query(name or own or fallback, str(given.seq))
    return replace(query, description=description.removeprefix(own).strip())


def as_queries(given: Queries) -> list[Query]:
    """From a file's path, FASTA text, one sequence, sequences by name, or any number of sequences or (name, sequence).

    Those without a name are called `query`, or `query1`, `query2` and so on.
    """
    if isinstance(given, str):
        letters = "".join(given.split()).rstrip("*")
        if given.lstrip().startswith(">"):
            return queries_of([(header or "query", text) for header, text in parse_records(given.splitlines())])
        if len(letters) >= _SHORTEST_BARE and letters.isalpha() and not os.path.exists(given):
            return [make_query("query", given)]
    if isinstance(given, str | PathLike):
        return read_queries(Path(given))
    if is_one_sequence(given):
        return [_query(given, None)]
    if hasattr(given, "columns") or not isinstance(given, Iterable):
        raise DiscoverError(
            f"the queries cannot be a {type(given).__name__}. Give a file, sequences, or sequences by name, "
            "such as dict(zip(names, sequences))."
        )
    items = given.items() if hasattr(given, "items") else given  # A pandas Series is no Mapping, but has items.
    return without_duplicates(
        _query(item[1], str(item[0])) if isinstance(item, tuple) and len(item) == 2 else _query(item, None, f"query{n}")
        for n, item in enumerate(items, 1)
    )


def one_query(given: OneSequence) -> Query:
    """A usable query. Raises DiscoverError for any other."""
    is_text = isinstance(given, str) and given.lstrip().startswith(">")
    query, *others = as_queries(given) if is_text or isinstance(given, PathLike) else [_query(given, None)]
    if others or query.problem:
        raise DiscoverError(f"the query: {query.problem or f'expected one sequence, found {len(others) + 1}'}")
    return query


def one_chain(given: Structure) -> Chain:
    """From FILE or FILE:CHAIN, a hit's template, a `Model`, or the first protein chain of a Bio.PDB object."""
    if isinstance(given, Chain):
        return given
    if isinstance(given, str | PathLike):
        return read_chain(given)
    if isinstance(given, Model):
        return parse_file(format_pdb(given).encode(), Path("model.pdb")).chains[0]
    if not hasattr(given, "get_atoms"):
        raise DiscoverError(f"a structure is a path, a Chain, a Model or a Bio.PDB object, not {type(given).__name__}")
    from Bio.PDB.mmcifio import MMCIFIO

    writer, text = MMCIFIO(), io.StringIO()
    writer.set_structure(given)
    writer.save(text)
    return parse_file(text.getvalue().encode(), Path("structure.cif")).chains[0]
