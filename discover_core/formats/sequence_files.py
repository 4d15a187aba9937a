"""What people give in place of FASTA: database records and tables, which are read, and files that are no queries."""

import io
import re
import warnings
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.tables import read_table

_DATABASES = {
    r"^LOCUS {2,}\S": ("genbank", "GenBank or GenPept"),
    r"^ID {3}.* AA\.": ("swiss", "UniProt's text format"),
    r"^ID {3}.* BP\.": ("embl", "EMBL"),
    r"^>(P1|F1|D[LC]|R[LC]|N[13]|XX);": ("pir", "PIR"),
}
"""How a format starts, and its names in Biopython and in a message."""
_REFUSED = {
    r"^==== Secondary Structure": "DSSP's output",
    r"^(ATOM  |HETATM|HEADER {4}|CRYST1 |REMARK +\d|_atom_site\.|_entry\.id)": (
        "a structure (`discover inspect` prints its chains' sequences)"
    ),
    r"^(HHsearch \d|HMMER\d|Last position-specific)": "a profile",
    r"^(PFRMAT |# PSIPRED)": "a prediction for a query",
    r"^(Match_columns |T?BLAST[NPX] \d)": "a search's report",
    r"^[^#;\n]*\d\.\d+[ \t]+-?\d+\.\d+[ \t]+-?\d+\.\d": "a table of numbers",
    r"\A@.*\n.*\n\+": "FASTQ",
    r"\A\{\\rtf": "rich text (RTF)",
    r"\A\s*<[?!a-zA-Z]": "XML or HTML",
    r"\A\s*[{\[]": "JSON",
    r"\A##gff": "GFF",
    r"\A#NEXUS": "a NEXUS alignment",
    r" MSF: +\d": "an MSF alignment",
    r"\A *[1-9]\d* +\d+ *\n": "a PHYLIP alignment or a table of numbers",
}
_NAMES = ("id", "name", "entry", "accession", "query", "target")
_DESCRIPTIONS = ("description", "protein names")


def _from_database(path: Path, lines: list[str], kind: str, title: str) -> list[tuple[str, str]]:
    from Bio import BiopythonWarning, SeqIO

    text = "".join(f"{line.rstrip()}\n" for line in lines if line.strip())
    try:
        with warnings.catch_warnings(action="ignore", category=BiopythonWarning):
            records = list(SeqIO.parse(io.StringIO(text), kind))
        if not records or (kind != "pir" and not text.endswith("//\n")):
            raise ValueError("it is cut short")
        return [(f"{one.id} {one.description}", str(one.seq)) for one in records]
    except (ValueError, AssertionError, IndexError, KeyError) as error:
        cause = " ".join(str(error).split())[:120]
        raise DiscoverError(f"{path}: looks like {title}, but cannot be read ({cause}). Save it as FASTA.") from error


def _from_table(path: Path) -> list[tuple[str, str]]:
    rows = read_table(path, ["sequence"], comments=False)
    if not rows or not (name := next((key for key in _NAMES if key in rows[0]), None)):
        raise DiscoverError(f"{path}: a table of queries needs rows, and a column named one of {', '.join(_NAMES)}")
    if not all(row[name] for row in rows):
        raise DiscoverError(f"{path}: a row has nothing in the column {name}")
    return [
        (" ".join(["_".join(row[name].split()), *(row.get(key, "") for key in _DESCRIPTIONS)]), row["sequence"])
        for row in rows
    ]


def records_unless_fasta(path: Path, lines: list[str]) -> list[tuple[str, str]] | None:
    """The headers and raw sequences of a database's records or of a table. None for FASTA and for a bare sequence.

    Any other file that we can tell by its content is refused by name.
    """
    head = "\n".join(lines[:200]).lstrip()
    before_fasta = re.split("^ *>", head, maxsplit=1, flags=re.MULTILINE)[0]
    for start, (kind, title) in _DATABASES.items():
        if re.search(start, before_fasta or head.partition("\n")[0], re.MULTILINE):
            return _from_database(path, lines, kind, title)
    if before_fasta == head and re.search(
        r'(^|[\t,;])[ "]*sequence[ "]*([\t,;]|$)', head, re.IGNORECASE | re.MULTILINE
    ):
        return _from_table(path)
    for mark, title in _REFUSED.items():
        if re.search(mark, before_fasta, re.MULTILINE):
            raise DiscoverError(f"{path}: this is {title}, not a file of sequences. Give the queries as FASTA.")
    if re.match(r">ss_(pred|dssp)", head):
        raise DiscoverError(f"{path}: this starts with secondary structure. If it is an alignment, name it .a3m.")
    if before_fasta != head:
        return None
    if re.search(r"^[^#;\n]*[A-Za-z].*\S *[\t,;] *\"?[A-Za-z]{20}", head, re.MULTILINE):
        raise DiscoverError(f"{path}: this is a table without headings. Name its columns `name` and `sequence`.")
    return None
