"""Tables of SCOPe and CATH labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from discover_core.arrays import Ints
from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines
from discover_core.formats.ids import IdIndex
from discover_core.formats.tables import read_table

CLASS, FOLD, SUPERFAMILY, FAMILY, SELF = 1, 2, 3, 4, 5

_COLUMNS = {
    "sccs": "label",
    "label": "label",
    "name": "superfamily_name",
    "fold_name": "fold_name",
    "protein names": "molecule",
    "molecule": "molecule",
}
_SCOPE_DESCRIPTION = re.compile(r"\d+\tpx\t(?P<label>\S+)\t(?P<id>\S+)\t")
_SCOPE_CLASS = re.compile(r"(?P<id>\S{7})\t\w{4}\t\S+\t(?P<label>\S+)\t\d+\tcl=")
_CATH_DOMAIN = re.compile(r"(?P<id>\d\w{4}\d\d) +(?P<label>\d+ +\d+ +\d+ +\d+) +\d")
_SCOPE_PROTEIN = re.compile(r"\d+\tdm\t\S+\t-\t(.*)")
_SCOPE_NAME = re.compile(r"\d+\t(cf|sf)\t(?P<label>\S+)\t-\t(?P<name>.*)")
_CATH_NAME = re.compile(r"(?P<label>\d[.\d]*) +\w+ +:(?P<name>.*)")


@dataclass(frozen=True)
class Label:
    """A domain's place in the hierarchy, and its split."""

    sccs: tuple[str, ...]
    split: str

    def shared(self, other: "Label") -> int:
        """The deepest level in common: 0, CLASS, FOLD, SUPERFAMILY or FAMILY."""
        return next((level for level in range(FAMILY) if self.sccs[level] != other.sccs[level]), FAMILY)


class LabelTable(dict[str, Label]):
    """Labels under the table's own ids. `table[name]` also finds an id in any other usual spelling."""

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self)

    def __missing__(self, name: str) -> Label:
        if len(found := {self[self._index.texts[place]] for place in self._index.closest(name)}) != 1:
            raise KeyError(name)
        return found.pop()


def shared_levels(labels: Mapping[str, Label], name: str, others: Iterable[str]) -> Ints:
    """The level that each of the others shares with this domain: SELF for itself, and -1 for one without a label."""

    def level(other: str) -> int:
        try:
            return SELF if other == name else own.shared(labels[other])
        except KeyError:
            return -1

    try:
        own = labels[name]
    except KeyError:
        raise DiscoverError(f"the table of labels has no id that matches {name}") from None
    return np.array(list(map(level, others)), int)


def _classified(lines: list[str]) -> dict[str, dict[str, str]]:
    """The domains of SCOPe's dir.des or dir.cla, or of CATH's domain list. Nothing for other files."""
    domains, protein = {}, dict[str, str]()
    for line in lines:
        if found := _SCOPE_DESCRIPTION.match(line) or _SCOPE_CLASS.match(line) or _CATH_DOMAIN.match(line):
            domains[found["id"]] = {"label": ".".join(found["label"].split()), **protein}
        elif found := _SCOPE_PROTEIN.match(line):  # Its domains follow it.
            protein = {} if found[1].startswith("automated matches") else {"molecule": found[1].strip()}
    return domains


def read_label_rows(path: Path) -> dict[str, dict[str, str]]:
    """By id, the fields of a Chain that a table gives.

    It has the columns `id` and any of `label` (or `sccs`), `name` (the label's), `fold_name` and `molecule`, or it is
    one of SCOPe's or CATH's own lists of domains, or a table from UniProt with its `Entry` and `Protein names`.
    """
    if domains := _classified(lines := read_lines(path)):
        return domains
    key = "entry" if lines and lines[0].startswith("Entry\t") else "id"
    rows = read_table(path, [key])
    if rows and not _COLUMNS.keys() & rows[0].keys():
        raise DiscoverError(f"{path}: no column `label`, `sccs`, `name`, `fold_name` or `molecule`")
    for row in rows:
        fields = {field: row[column] for column, field in _COLUMNS.items() if row.get(column)}
        if domains.setdefault(row[key], fields) != fields:
            raise DiscoverError(f"{path}: {row[key]} has several rows that disagree. Keep one.")
    return domains


def read_names(path: Path) -> dict[str, str]:
    """By label, the names in SCOPe's dir.des, in CATH's cath-names, or in a table of the columns `label` and `name`."""
    found = (_SCOPE_NAME.match(line) or _CATH_NAME.match(line) for line in read_lines(path))
    names = {one["label"]: one["name"].strip() for one in found if one}
    return names or {row["label"]: row["name"] for row in read_table(path, ["label", "name"])}


def label_names(label: str, names: Mapping[str, str]) -> dict[str, str]:
    """Those of a label's `fold_name` and `superfamily_name` that are known.

    A fold is the second level of SCOPe, whose labels start with a letter, and the third of CATH.

    >>> label_names("3.40.50.300", {"3.40": "3-Layer(aba) Sandwich", "3.40.50": "Rossmann fold"})
    {'fold_name': 'Rossmann fold'}
    """
    levels, fold = label.split("."), 3 if label[:1].isdigit() else 2
    depths = {"fold_name": fold, "superfamily_name": fold + 1}
    found = {key: names.get(".".join(levels[:depth])) for key, depth in depths.items() if len(levels) >= depth}
    return {key: name for key, name in found.items() if name}


def read_labels(path: Path) -> dict[str, Label]:
    """A table with the columns `id`, `sccs` (class.fold.superfamily.family) and optionally `split`."""
    labels = {r["id"]: Label(tuple(r["sccs"].split(".")), r.get("split", "")) for r in read_table(path, ["id", "sccs"])}
    for name, label in labels.items():
        if len(label.sccs) != FAMILY:
            raise DiscoverError(f"{path}: the sccs of {name} is not of the form class.fold.superfamily.family")
    return LabelTable(labels)
