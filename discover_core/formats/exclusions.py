"""Lists of templates to exclude."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines
from discover_core.formats.ids import IdIndex, pdb_id


class Exclusion(NamedTuple):
    """One id of a list, as it is written and as it is understood."""

    query: str
    """Empty if it holds for every query."""
    queries: list[str]
    template: str
    templates: list[int]


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t,; " if mark in line), "\t")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), []) if cell.strip()]


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\s,;]+", cell)


def read_exclusions(
    path: Path, find_templates: Callable[[Iterable[str]], Mapping[str, list[int]]], queries: Sequence[str]
) -> list[Exclusion]:
    """The ids of a list whose lines hold templates, or a query and then its templates.

    Cells are split at tabs, or else at commas, semicolons or spaces, unless the whole line is a template's id.

    Args:
        path: The list.
        find_templates: Gives the templates that each of some ids means. It is called once.
        queries: The names of the run's queries.
    """
    lines = {line: _cells(line) for line in map(str.strip, read_lines(path)) if not line.startswith("#")}
    cells = {cell for row in lines.values() for cell in row}
    templates = find_templates({*lines, *cells, *(word for cell in cells for word in _words(cell))} - {""})
    index, entries = IdIndex(queries), []
    for line, row in lines.items():
        row = [line] if row and templates[line] else row
        query, meant = "", [queries[place] for place in index.closest(row[0])] if len(row) > 1 else []
        if meant and "\t" not in line and templates[row[0]]:
            raise DiscoverError(
                f"{path}: in {line[:60]!r}, is {row[0]} a query or a template? Give one template a line, "
                "or query<TAB>template."
            )
        if len(row) > 1 and (meant or "\t" in line or not (templates[row[0]] or pdb_id(row[0]))):
            query, *row = row
        for cell in row:
            is_list = not templates[cell] and any(templates[word] for word in _words(cell))
            entries += [Exclusion(query, meant, one, templates[one]) for one in (_words(cell) if is_list else [cell])]
    return entries
