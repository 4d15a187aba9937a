"""The pipeline's target sheet."""

from pathlib import Path
from typing import NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.fasta import make_query
from discover_core.formats.tables import read_table
from discover_core.records import Query

IN_LIBRARY = "library:"
"""A native that starts with this is the library's template of that id."""


class Target(NamedTuple):
    """A query, and where its native structure is."""

    query: Query
    native: str

    @property
    def native_file(self) -> Path | None:
        """The native's file, without its chain."""
        if self.native.startswith(IN_LIBRARY):
            return None
        return Path(self.native if Path(self.native).exists() else self.native.rpartition(":")[0] or self.native)


def read_targets(path: Path) -> list[Target]:
    """A table with the columns `target`, `sequence` and `native`. Files are relative to the sheet."""
    targets: dict[str, Target] = {}
    for row in read_table(path, ["target", "sequence", "native"]):
        name, native = row["target"], row["native"]
        query = make_query(name, row["sequence"])
        if problem := "duplicate name" if name in targets else query.problem if name and native else "an empty cell":
            raise DiscoverError(f"{path}: target {name!r}: {problem}")
        targets[name] = Target(query, native if native.startswith(IN_LIBRARY) else str(path.parent / native))
    if not targets:
        raise DiscoverError(f"{path}: no targets")
    return list(targets.values())
