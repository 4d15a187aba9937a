"""The pipeline's target sheet, and tables of pairs with reference alignments."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query
from discover_core.formats.files import plain_stem, read_lines
from discover_core.formats.ids import Id, IdIndex, pdb_id
from discover_core.formats.tables import read_table
from discover_core.records import Alignment, Query

IN_LIBRARY = "library:"
"""A native that starts with this is the library's template of that id."""
IN_PDB = "pdb:"
COLUMNS = ("target", "native", "sequence", "subset", "group", "inputs", "template", "query_row", "template_row")
"""Others are refused as misspelt, unless they start with note, comment or #."""
ORIGIN = "# Set: "
"""A sheet's first line may start with this, and say where the targets came from. The tables repeat it."""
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
    template_sequence: str = ""
    reference: tuple[tuple[int, int], ...] = ()
    """The reference's pairs of indices in `sequence` and `template_sequence`. By default they are TM-align's."""
    group: str = ""
    """Its fold or cluster. Targets of one group are not independent, so intervals resample them together."""
    benchmark: str = ""
    """Empty unless the config has `benchmarks`."""
    listed_as: str = ""
    """The name in its sheet, if `name` had to be another to be the only one in the run."""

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
    def id(self) -> str:
        """What the user calls it, in lists and in the names of files."""
        return self.listed_as or self.name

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


def origin_of(sheet: Path) -> str:
    """What a sheet's first line says after ORIGIN, or nothing."""
    first = "".join(read_lines(sheet)[:1])
    return first.removeprefix(ORIGIN).rstrip("\t,;") if first.startswith(ORIGIN) else ""


def subset_names(cell: str) -> tuple[str, ...]:
    """The subsets that a cell lists.

    >>> subset_names("Hard, very hard")
    ('hard', 'very_hard')
    """
    return tuple("_".join(part.lower().split()) for part in re.split("[,;|]", cell) if part.strip())


def _pairs(cell: str) -> tuple[tuple[int, int], ...]:
    return tuple((int(i) - 1, int(j) - 1) for i, j in re.findall(r"(\d+):(\d+)", cell))


def _reference(rows: Sequence[str]) -> dict[str, Any]:
    """The fields of a Target that two gapped rows give."""
    if not rows:
        return {}
    alignment = Alignment.from_rows(*rows)
    return {"template_sequence": alignment.template, "reference": tuple(map(tuple, alignment.pairs.tolist()))}


def read_pairs(path: Path, natives: Sequence[Path]) -> list[Target]:
    """A table of `query` and `template` with their reference alignment. Its other columns are ignored.

    The alignment is `query_row` and `template_row`; or else `query_sequence`, `template_sequence` and `pairs`, such as
    `9:8 10:9`, which count from 1 and need not be in order. `natives` are files that are named after the queries.
    """
    files, targets = list(natives), []
    stems = IdIndex(map(plain_stem, files))
    for at, row in enumerate(read_table(path, ["query", "template"]), 1):
        name, rows = row["query"], [row.get(f"{side}_row", "").upper() for side in ("query", "template")]
        query, template = (make_query(name, row.get(f"{side}_sequence", "")) for side in ("query", "template"))
        if not (name and row["template"]):
            raise DiscoverError(f"{path}: pair {at} lacks its query's or its template's id")
        if rows[0] and len(rows[0]) == len(rows[1]):
            query, reference = make_query(name, rows[0]), _reference(rows)
        else:
            pairs = _pairs(row.get("pairs", ""))
            if not pairs or any(
                not (0 <= i < len(query.sequence) and 0 <= j < len(template.sequence)) for i, j in pairs
            ):
                raise DiscoverError(
                    f"{path}: {name} has neither two rows of one length nor `pairs` within its sequences"
                )
            reference = {"template_sequence": template.sequence, "reference": pairs}
        native = _native("", name, path, files, stems) or IN_LIBRARY + name
        pair = Target(
            f"{at}_{name}", native, query.sequence, problem=query.problem, template=row["template"], **reference
        )
        targets.append(replace(pair, listed_as=name, modelled=False))
    if not targets:
        raise DiscoverError(f"{path}: no pairs")
    return targets


def read_targets(path: Path, natives: Iterable[Path]) -> list[Target]:
    """A table with the column `target`, and any of the other COLUMNS.

    Files are relative to the sheet. `natives` are files that are named after the targets whose rows name none.
    """
    targets: dict[str, Target] = {}
    files = list(natives)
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
            subset_names(row.get("subset", "")),
            (str(path.parent / row["inputs"]),) if row.get("inputs") else (),
            query.problem if text else "",
            row.get("template", ""),
            **_reference(rows),
            group=row.get("group", ""),
            modelled=not row.get("template"),
        )
    if not targets:
        raise DiscoverError(f"{path}: no targets")
    return list(targets.values())
