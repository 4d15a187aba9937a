"""Files of queries, which are mostly FASTA, and of pairwise alignments."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from discover_core.alphabet import RARE_LETTERS
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, plain_suffix, read_lines
from discover_core.formats.residues import residues_of
from discover_core.formats.sequence_files import records_unless_fasta
from discover_core.records import Alignment, Query

log = logging.getLogger(__name__)

_ALIGNMENT_SUFFIXES = (".a3m", ".a2m", ".afa", ".aln", ".clustal", ".sto", ".stk", ".sth", ".stockholm")
_ALIGNMENT_STARTS = ("# STOCKHOLM", "CLUSTAL", "MUSCLE (")


def parse_records(lines: list[str]) -> list[tuple[str, str]]:
    """Headers and raw sequences, with their line breaks. Lines before the first header get an empty one."""
    records: list[tuple[str, list[str]]] = []
    for line in map(str.strip, lines):
        line = line.lstrip("\ufeff")  # Left inside by joining files.
        if line.startswith(">"):
            records.append((" ".join(line[1:].split()), []))
        elif line and not line.startswith((";", "#")):
            if not records:
                records.append(("", []))
            records[-1][1].append(line)
    return [(header, "\n".join(parts)) for header, parts in records]


def _is_wrapped(text: str, lines: list[str]) -> bool:
    """Whether lines are one sequence's: numbered, or in one block with all but the last as wide as programs wrap."""
    *full, last = (len("".join(line.split())) for line in text.splitlines())
    if not full or all(re.search(r"^\d+\s|\s\d+$|^//", line) for line in text.splitlines()[:-1]):
        return True
    if "\n\n" in "\n".join(map(str.strip, lines)).strip():
        return False
    return len(set(full)) == 1 and last <= full[0] <= 120 and (full[0] % 10 == 0 or full[0] < 10)


def _named_records(path: Path, lines: list[str]) -> list[tuple[str, str]]:
    records = records_unless_fasta(path, lines) or parse_records(lines)
    if not records:
        raise DiscoverError(f"{path}: the file is empty")
    header, text = records[0]
    if not header and len(records) > 1 and " " in text:
        raise DiscoverError(f"{path}: {text[:40]!r} stands before the first '>' header. Remove it.")
    if not header and not any(line.lstrip().startswith(">") for line in lines) and not _is_wrapped(text, lines):
        raise DiscoverError(
            f"{path}: its lines have no header, and could be one protein or several. Put a line '>name' above each."
        )
    return [(header.strip() or plain_stem(path), text) for header, text in records]


def read_records(path: Path) -> list[tuple[str, str]]:
    """Headers and raw sequences. A sequence without a header is named after the file."""
    return _named_records(path, read_lines(path))


def make_query(name: str, text: str, aligned: bool = False) -> Query:
    """A query from a sequence as people paste it. What cannot be threaded comes back with its `problem`.

    >>> make_query("a", "1 MKV-LAU BG*").sequence
    'MKVLACXG'
    """
    try:
        return Query(name, residues_of(text, aligned))
    except ValueError as error:
        return Query(name, re.sub("[^A-Z]", "", text.upper()), str(error))


def are_aligned(rows: list[str]) -> bool:
    """Whether raw sequences are the rows of an alignment: equally long, with dashes. A dot alone may be a stop."""
    rows = ["".join(row.split()).rstrip("*") for row in rows]
    return len(rows) > 1 and len(set(map(len, rows))) == 1 and any("-" in row for row in rows)


def _query_of_alignment(path: Path) -> Query:
    from discover_core.formats.inputs import read_input  # Its parsers need this module.

    query = make_query(plain_stem(path), read_input(path).sequence)
    log.info("%s is an alignment: its first row is the query, and the others are that query's family", path)
    return replace(query, msa=str(path.absolute()))


def without_duplicates(queries: Iterable[Query]) -> list[Query]:
    """The same queries, where each that repeats an earlier name has that as its problem."""
    first: dict[str, Query] = {}
    problem = "duplicate name: an earlier sequence has it too"
    return [one if first.setdefault(one.name, one) is one else replace(one, problem=problem) for one in queries]


def queries_of(records: list[tuple[str, str]]) -> list[Query]:
    """From headers and raw sequences. A name is its header's first word, or the whole header where those repeat."""
    first_words = Counter(header.split()[0] for header, _ in records)
    aligned, queries = are_aligned([text for _, text in records]), []
    for header, text in records:
        name = header if first_words[header.split()[0]] > 1 else header.split()[0]
        queries.append(replace(make_query(name, text, aligned), description=header.removeprefix(name).strip()))
    return without_duplicates(queries)


def read_queries(path: Path) -> list[Query]:
    """A query for each record. A3M, Stockholm and Clustal hold one, their first row, which is named after the file."""
    lines = read_lines(path)
    first = next(filter(None, map(str.strip, lines)), "")
    if plain_suffix(path) in _ALIGNMENT_SUFFIXES or first.upper().startswith(_ALIGNMENT_STARTS):
        return [_query_of_alignment(path)]
    records = _named_records(path, lines)
    if len(records) > 2 and are_aligned([text for _, text in records]):
        log.info(
            "%s is an alignment, and each row is a query. Name it .afa to thread only the first, with its family", path
        )
    return queries_of(records)


def read_query(path: Path) -> Query:
    """The one usable query that a file must hold."""
    query, *others = read_queries(path)
    if others:
        raise DiscoverError(f"{path}: expected one sequence, found {len(others) + 1}")
    if query.problem:
        raise DiscoverError(f"{path}: {query.problem}")
    return query


def format_alignment(query_name: str, template_name: str, alignment: Alignment) -> str:
    """Two-row aligned FASTA, query first."""
    query_row, template_row = alignment.rows()
    return f">{query_name}\n{query_row}\n>{template_name}\n{template_row}\n"


def read_alignment(path: Path) -> Alignment:
    """Two-row aligned FASTA, query first. Dots and dashes are gaps."""
    rows = [
        re.sub(r"[\s\d*]", "", text).replace(".", "-").upper().translate(RARE_LETTERS) for _, text in read_records(path)
    ]
    if len(rows) != 2:
        raise DiscoverError(f"{path}: expected two rows, the query's and the template's, found {len(rows)}")
    if len(rows[0]) != len(rows[1]):
        raise DiscoverError(f"{path}: the rows differ in length: {len(rows[0])} and {len(rows[1])} columns")
    if stray := re.search("[^A-Z-]", "".join(rows)):
        raise DiscoverError(f"{path}: {stray[0]!r} is neither an amino acid nor a gap")
    return Alignment.from_rows(*rows)
