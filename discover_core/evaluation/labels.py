"""SCOPe-style label tables."""

from dataclasses import dataclass
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.tables import read_table

CLASS, FOLD, SUPERFAMILY, FAMILY = 1, 2, 3, 4


@dataclass(frozen=True)
class Label:
    """A domain's place in the hierarchy, and its split."""

    sccs: tuple[str, ...]
    split: str

    def shared(self, other: "Label") -> int:
        """The deepest level in common: 0, CLASS, FOLD, SUPERFAMILY or FAMILY."""
        return next((level for level in range(FAMILY) if self.sccs[level] != other.sccs[level]), FAMILY)


def read_labels(path: Path) -> dict[str, Label]:
    """A table with the columns `id`, `sccs` (class.fold.superfamily.family) and optionally `split`."""
    labels = {r["id"]: Label(tuple(r["sccs"].split(".")), r.get("split", "")) for r in read_table(path, ["id", "sccs"])}
    for name, label in labels.items():
        if len(label.sccs) != FAMILY:
            raise DiscoverError(f"{path}: the sccs of {name} is not of the form class.fold.superfamily.family")
    return labels
