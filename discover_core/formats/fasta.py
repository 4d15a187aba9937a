"""FASTA files of queries, and of pairwise alignments."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from discover_core.alphabet import RARE_LETTERS
from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem, read_lines
from discover_core.records import Alignment, Query

SHORTEST_QUERY, LONGEST_QUERY = 5, 5000


def parse_records(lines: list[str]) -> list[tuple[str, str]]:
    """Headers and raw sequences. Lines before the first header make a record with an empty one."""
    records: list[tuple[str, list[str]]] = []
    for line in map(str.strip, lines):
        line = line.lstrip("\ufeff")  # Left inside by joining files.
        if line.startswith(">"):
            records.append((" ".join(line[1:].split()), []))
        elif line and not line.startswith((";", "#")):
            if not records:
                records.append(("", []))
            records[-1][1].append(line)
    return [(header, "".join(parts)) for header, parts in records]


def read_records(path: Path) -> list[tuple[str, str]]:
    """Headers and raw sequences. A sequence without a header is named after the file."""
    records = parse_records(read_lines(path))
    if not records:
        raise DiscoverError(f"{path}: the file is empty")
    if len(records) > 1 and not records[0][0] and " " in records[0][1]:
        raise DiscoverError(f"{path}: {records[0][1][:40]!r} stands before the first '>' header. Remove it.")
    return [(header or plain_stem(path), text) for header, text in records]


def make_query(name: str, text: str) -> Query:
    """A query from a sequence as people paste it. What cannot be threaded comes back with its `problem`.

    >>> make_query("a", "1 mkv-lau bg*").sequence
    'MKVLACXG'
    """
    letters = re.sub(r"[\s\d.-]", "", text).removesuffix("//").rstrip("*")
    sequence = letters.upper().translate(RARE_LETTERS)
    return Query(name, sequence, _problem(letters))


def _problem(letters: str) -> str:
    if stray := re.search("[^A-Za-z]", letters):
        return f"{stray[0]!r} at position {stray.start() + 1} is not an amino acid"
    counts = Counter(letters.upper())
    if not letters:
        return "the sequence is empty"
    if sum(counts[base] for base in "ACGTUN") >= 0.95 * len(letters) and sum(base in counts for base in "ACGTU") >= 3:
        return "the sequence looks like DNA or RNA; translate it to protein first"
    if len(letters) < SHORTEST_QUERY:
        return f"{len(letters)} residues is under the minimum of {SHORTEST_QUERY}"
    if len(letters) > LONGEST_QUERY:
        return f"{len(letters):,} residues is past the limit of {LONGEST_QUERY:,}; split the sequence into domains"
    return ""


def read_queries(path: Path) -> list[Query]:
    """Every record, named by its header's first word, or by the whole header where first words repeat."""
    records = read_records(path)
    first_words = Counter(header.split()[0] for header, _ in records)
    names = [header if first_words[header.split()[0]] > 1 else header.split()[0] for header, _ in records]
    seen: set[str] = set()
    queries = []
    for name, (_, text) in zip(names, records, strict=True):
        query = make_query(name, text)
        queries.append(
            replace(query, problem="duplicate name: an earlier sequence has it too") if name in seen else query
        )
        seen.add(name)
    return queries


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
