"""Multiple alignments: A3M, aligned FASTA, Stockholm, Clustal, and PSICOV's bare rows."""

import re
from collections import defaultdict

from discover_core.alphabet import RARE_LETTERS
from discover_core.formats.fasta import parse_records
from discover_core.records.inputs import Msa

_ANNOTATIONS = ("ss_", "sa_")
"""HH-suite's rows of secondary structure and accessibility."""


def _checked(rows: list[str], insertions: bool) -> Msa:
    rows = [re.sub(r"[\s\d*]", "", row) for row in rows]
    if not any(rows):
        raise ValueError("there are no sequences")
    if stray := re.search("[^A-Za-z.~-]", "".join(rows)):
        raise ValueError(f"{stray[0]!r} is neither an amino acid nor a gap")
    if (insertions or len(set(map(len, rows))) > 1) and not "".join(rows).islower():
        rows = [row.replace(".", "") for row in rows]
    else:
        rows = [row.upper().replace(".", "-") for row in rows]
    widths = [len(re.sub("[a-z]+", "", row)) for row in rows]
    for number, width in enumerate(widths, 1):
        if width != widths[0]:
            raise ValueError(f"row {number} has {width} aligned columns, and the first has {widths[0]}")
    return Msa([row.replace("~", "-").translate(RARE_LETTERS) for row in rows])


def _rows(lines: list[str]) -> list[str]:
    return [text for header, text in parse_records(lines) if not header.lower().startswith(_ANNOTATIONS)]


def parse_a3m(lines: list[str]) -> Msa:
    """Lower-case letters are insertions. ColabFold's first line tells a complex, whose rows join several chains."""
    if lines and (lengths := re.match(r"#(\d+(,\d+)+)\s", lines[0])):
        raise ValueError(f"it is of a complex, with chains of {lengths[1]} residues. Give each chain's own alignment")
    return _checked(_rows(lines), insertions=True)


def parse_aligned_fasta(lines: list[str]) -> Msa:
    """Case does not matter, unless the rows differ in length as A3M's do."""
    return _checked(_rows(lines), insertions=False)


def parse_blocks(lines: list[str]) -> Msa:
    """Stockholm and Clustal: blocks of named rows. Only a file's first alignment is read."""
    rows: dict[str, list[str]] = defaultdict(list)
    for cells in map(str.split, lines):
        if cells == ["//"]:
            break
        if len(cells) > 1 and not re.match(r"#|CLUSTAL|MUSCLE|[*:.]+$", cells[0], re.IGNORECASE):
            rows[cells[0]].append(cells[1])
    return _checked(["".join(parts).upper().replace(".", "-") for parts in rows.values()], insertions=False)


def parse_aln(lines: list[str]) -> Msa:
    """Three formats share the ending .aln: bare rows, Clustal and aligned FASTA."""
    rows = [line.strip() for line in lines if line.strip()[:1] not in ("", "#")]
    if rows and rows[0].startswith(">"):
        return parse_aligned_fasta(rows)
    return parse_blocks(rows) if any(len(row.split()) > 1 for row in rows[:2]) else _checked(rows, insertions=False)
