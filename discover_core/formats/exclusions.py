"""Lists of templates to exclude."""

import csv
from collections.abc import Container
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines


def read_exclusions(path: Path, templates: Container[str], queries: Container[str]) -> list[tuple[str, str]]:
    """(query, template) for each line. The query is empty where a line names only a template.

    The two are split at a tab, or else at a comma, semicolon or space unless the whole line is a template's id.
    """
    entries = []
    for line in map(str.strip, read_lines(path)):
        separator = next((mark for mark in "\t,; " if mark in line and line not in templates), "\t")
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), []) if cell.strip()]
        if cells and not line.startswith("#"):
            if separator != "\t" and len(cells) > 1 and cells[0] in templates and cells[0] not in queries:
                raise DiscoverError(
                    f"{path}: in {line[:60]!r}, is {cells[0]} a query or a template? Give one template a line, "
                    "or query<TAB>template."
                )
            entries += [(cells[0], template) for template in cells[1:]] or [("", cells[0])]
    return entries
