"""Tables of SCOPe and CATH labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.tables import read_table

CLASS, FOLD, SUPERFAMILY, FAMILY, SELF = 1, 2, 3, 4, 5


@dataclass(frozen=True)
class Label:
    """A domain's place in the hierarchy, and its split."""

    sccs: tuple[str, ...]
    split: str

    def shared(self, other: "Label") -> int:
        """The deepest level in common: 0, CLASS, FOLD, SUPERFAMILY or FAMILY."""
        return next((level for level in range(FAMILY) if self.sccs[level] != other.sccs[level]), FAMILY)


def shared_levels(labels: Mapping[str, Label], name: str, others: Iterable[str]) -> Array:
    """The level that each of the others shares with this domain: SELF for itself, and -1 for one without a label."""
    own = labels[name]
    return np.array([SELF if one == name else own.shared(labels[one]) if one in labels else -1 for one in others], int)


def read_label_texts(path: Path) -> dict[str, str]:
    """A table with the columns `id`, and `label` or `sccs`."""
    rows = read_table(path, ["id"])
    if rows and not {"label", "sccs"} & rows[0].keys():
        raise DiscoverError(f"{path}: no column `label` or `sccs`")
    return {row["id"]: row.get("label") or row.get("sccs", "") for row in rows}


def read_labels(path: Path) -> dict[str, Label]:
    """A table with the columns `id`, `sccs` (class.fold.superfamily.family) and optionally `split`."""
    labels = {r["id"]: Label(tuple(r["sccs"].split(".")), r.get("split", "")) for r in read_table(path, ["id", "sccs"])}
    for name, label in labels.items():
        if len(label.sccs) != FAMILY:
            raise DiscoverError(f"{path}: the sccs of {name} is not of the form class.fold.superfamily.family")
    return labels
