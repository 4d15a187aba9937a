"""The pipeline's target sheet."""

import re
from dataclasses import dataclass
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query
from discover_core.formats.files import plain_stem
from discover_core.formats.ids import Id, IdIndex, pdb_id
from discover_core.formats.tables import read_table
from discover_core.records import Query

IN_LIBRARY = "library:"
"""A native that starts with this is the library's template of that id."""
IN_PDB = "pdb:"
COLUMNS = ("target", "native", "sequence", "subset", "inputs", "template", "query_row", "template_row")
"""Others are refused as misspelt, unless they start with note, comment or #."""
_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+")


@dataclass(frozen=True)
class Target:
    """A query of a benchmark."""

    name: str
    native: str
    """FILE, FILE:CHAIN, or an id after IN_LIBRARY or IN_PDB."""
    sequence: str = ""
    """Empty until it is taken from the native's file."""
    subsets: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The user's own files for it, and query folders of the authors' program."""
    problem: str = ""
    template: str = ""
    """If one is named, it alone is searched, and the alignment is compared with a reference."""
    rows: tuple[str, ...] = ()
    """The reference's two gapped rows. By default it is TM-align's."""

    candidates: tuple[tuple[str, str], ...] = ()
    """Natives and templates in the library, of which the first fit pair is to be taken."""
    excluded_from: int = 0
    """In a labelled library: templates that share this level with the native, or a deeper one, are left out."""
    decoy: str = ""
    """The kind of decoy that takes the sequence's place."""
    library_size: int = 0
    """If not 0, only so many templates are searched, drawn at random."""
    modelled: bool = True
    """Otherwise only its ranking and confidence count."""

    @property
    def query(self) -> Query:
        """All that the search may know."""
        return Query(self.name, self.sequence, self.problem)

    @property
    def native_file(self) -> Path | None:
        """The native's file, without its chain."""
        if self.native.startswith((IN_LIBRARY, IN_PDB)):
            return None
        return Path(self.native if Path(self.native).exists() else self.native.rpartition(":")[0] or self.native)


def _native(cell: str, name: str, sheet: Path, files: list[Path], stems: IdIndex) -> str:
    if cell.startswith((IN_LIBRARY, IN_PDB)):
        return cell
    if not cell and (places := stems.closest(name)):
        file, named = files[places[0]], pdb_id(name)
        is_whole_entry = named and named.chain and pdb_id(plain_stem(file)) == Id(named.entry)
        return f"{file}:{named.chain}" if named and is_whole_entry else str(file)
    if pdb_id(cell or name) and not re.search(r"\.(pdb1?|cif|ent)(\.gz)?(:\w+)?$", cell.lower()):
        return IN_PDB + (cell or name)
    return str(sheet.parent / cell) if cell else ""


def read_targets(path: Path, natives: dict[str, list[Path]]) -> list[Target]:
    """A table with the column `target`, and any of the other COLUMNS.

    Files are relative to the sheet. `natives` holds files for the targets that name none, by lower-case name.
    """
    targets: dict[str, Target] = {}
    files = [path for paths in natives.values() for path in paths]
    stems = IdIndex(map(plain_stem, files))
    for row in read_table(path, ["target"]):
        for column in row:
            if column and column not in COLUMNS and not column.startswith(("note", "comment", "#")):
                raise DiscoverError(f"{path}: {column!r} is none of the columns {', '.join(COLUMNS)}")
        name, text, cell = row["target"], row.get("sequence", ""), row.get("native", "")
        rows = tuple(row[key].upper() for key in ("query_row", "template_row") if row.get(key))
        text = text or "".join(rows[:1])
        query, native = make_query(name, text), _native(cell, name, path, files, stems)
        for fault, problem in (
            (not name, "a row has no name"),
            (rows and (len(rows) < 2 or len(rows[0]) != len(rows[1])), "its two rows differ in length"),
            (name in targets, "duplicate name"),
            (
                _NUMBER.fullmatch(name) or _NUMBER.fullmatch(cell),
                "a spreadsheet took an id for a number. Format it as text",
            ),
            (not native, "it has no native, and its name is no PDB id"),
        ):
            if fault:
                raise DiscoverError(f"{path}: target {name!r}: {problem}")
        targets[name] = Target(
            name,
            native,
            query.sequence,
            tuple("_".join(part.lower().split()) for part in re.split("[,;|]", row.get("subset", "")) if part.strip()),
            (str(path.parent / row["inputs"]),) if row.get("inputs") else (),
            query.problem if text else "",
            row.get("template", ""),
            rows,
            modelled=not row.get("template"),
        )
    if not targets:
        raise DiscoverError(f"{path}: no targets")
    return list(targets.values())
