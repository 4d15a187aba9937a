"""Tab-separated tables. Every cell is read as text, so that ids like 1e10 and NA survive."""

import csv
import io
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines

log = logging.getLogger(__name__)

_FORMULA_STARTS = ("=", "+", "-", "@")


def _rows(path: Path, lines: list[str], start: int, separator: str, comments: bool) -> Iterator[list[str]]:
    """The cells of the lines from `start` on. A quoted cell may span lines, but never swallows another row."""
    body = lines[start:]
    if comments:
        if rows := [
            line for line in body if line.lstrip().startswith("#") and separator in line.strip(f" {separator}")
        ]:
            log.warning("%s: %d rows start with # and count as comments, such as %r", path, len(rows), rows[0][:40])
        body = ["" if line.lstrip().startswith("#") else line for line in body]
    reader, number = csv.reader((line + "\n" for line in body), delimiter=separator), start + 1
    try:
        for row in reader:
            if any(cell.endswith("\n") or separator in cell.partition("\n")[2] for cell in row):
                raise csv.Error
            yield [" ".join(cell.splitlines()).strip() for cell in row]
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise DiscoverError(f'{path}: line {number} opens a quote (") that it does not close') from error


def read_table(path: Path, required: Sequence[str], comments: bool = True) -> list[dict[str, str]]:
    """The rows under the first line that names the required columns, split at tabs, commas or semicolons.

    Each row has its cells by their lower-case heading. With `comments`, lines that start with # are left out, and
    counted in a warning if they look like rows; `"#1"` in quotes is a cell. Our own tables are read without.
    """
    lines = read_lines(path)
    for start, line in enumerate(lines):
        for separator in "\t,;":
            cells = next(csv.reader([line[:100_000].lstrip("#")], delimiter=separator), [])
            header = [cell.strip().lower() for cell in cells]
            if set(required) <= set(header):
                rows, padding = _rows(path, lines, start + 1, separator, comments), [""] * len(header)
                return [dict(zip(header, row + padding, strict=False)) for row in rows if any(row)]
    raise DiscoverError(f"{path}: no header line with the columns {', '.join(required)}")


def as_text(cell: str) -> str:
    """Users' text, marked so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """A cell without the mark of `as_text`, which a spreadsheet may have kept or dropped.

    >>> from_text(as_text("=1+1")), from_text("'tis")
    ('=1+1', "'tis")
    """
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def format_table(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A header and rows. Missing cells and None are left empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
