"""Tab-separated tables. Every cell is read as text, so that ids like 1e10 and NA survive."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines


def read_table(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """The rows under the first line that names the required columns, split at tabs, commas or semicolons."""
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for separator in "\t,;":
            header = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=separator), [])]
            if set(required) <= set(header):
                rows = ([cell.strip() for cell in row] for row in csv.reader(lines[start + 1 :], delimiter=separator))
                padding = [""] * len(header)
                return [
                    dict(zip(header, row + padding, strict=False)) for row in rows if any(row) and row[0][:1] != "#"
                ]
    raise DiscoverError(f"{path}: no header line with the columns {', '.join(required)}")


def as_text(cell: str) -> str:
    """Users' text, marked so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def format_table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A header and rows. Missing cells and None are left empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
