"""What a library can be told of its templates beyond their files: labels, profiles, and that they are predicted."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats.files import plain_stem
from discover_core.formats.ids import Closeness, IdIndex, place_in_pdb
from discover_core.formats.inputs import files_by_stem, read_family
from discover_core.formats.labels import label_names, read_label_rows, read_names
from discover_core.records import Chain
from discover_core.records.chain import Couplings
from discover_core.records.inputs import Msa

log = logging.getLogger(__name__)


def _fitting(index: IdIndex, template: Mapping[str, Any]) -> list[int]:
    """The ids that fit a template best. One that is named after its file alone goes by its chain id too."""
    name, chain_id, entity = template["name"], template["chain_id"], template["entity"]
    found, in_pdb = list(index.related(name)), place_in_pdb(name)
    says_chain = in_pdb.chain or in_pdb.domain if in_pdb else name.endswith(f"_{chain_id}") or name.startswith("AF-")
    if chain_id and not says_chain and all(closeness > Closeness.RESPELLED for _, closeness in found):
        found = list(index.related(f"{name}_{chain_id}"))
    found = [
        (place, closeness)
        for place, closeness in found
        if closeness != Closeness.ENTITY or of_entity(index.texts[place], entity)
    ]
    best = min((closeness for _, closeness in found), default=None)
    return sorted({place for place, closeness in found if closeness == best})


def of_entity(text: str, entity: str) -> bool:
    """Whether a chain of this entity can be what an id such as `1A8O_1` means. Where that is not known, it can."""
    found = place_in_pdb(text)
    return not entity or not found or found.chain == entity


class Labels:
    """SCOPe or CATH labels by id, and their names. It notes which of the ids were used."""

    def __init__(
        self, rows: Mapping[str, Mapping[str, str]], names: Mapping[str, str], table: Path | None = None
    ) -> None:
        """`rows` has fields of a Chain by id, `names` has a name by label, and `table` is the user's file of rows."""
        self._index, self._rows = IdIndex(rows, parts=True), list(rows.values())
        self._names, self._table, self._used = names, table, set[int]()
        self._disputed: list[str] = []

    @classmethod
    def read(cls, labels: Path | None, names: Path | None) -> "Labels":
        """From the user's tables."""
        rows = read_label_rows(labels) if labels else {}
        return cls(rows, read_names(names) if names else {}, labels)

    def changes(self, template: Mapping[str, Any]) -> dict[str, str]:
        """The fields to set in a template's details. Ids that disagree, as those of a chain's domains may, set none."""
        places = _fitting(self._index, template) if self._rows else []
        self._used.update(places)
        row = self._rows[places[0]] if places and all(self._rows[at] == self._rows[places[0]] for at in places) else {}
        if not row and any(self._rows[at] for at in places):
            self._disputed.append(template["name"])
        label = row.get("label", template["label"])
        outdated = {"fold_name": "", "superfamily_name": ""} if label != template["label"] else {}
        return {**outdated, **label_names(label, self._names), **row}

    def check(self) -> None:
        """After the last template: count the user's ids that fitted none, and refuse a table of which none did."""
        unused = [text for place, text in enumerate(self._index.texts) if place not in self._used]
        if self._table and not self._used:
            such = f", such as {unused[0]!r}," if unused else ""
            raise DiscoverError(f"{self._table}: none of its {len(unused):,} ids{such} matches a template")
        if self._table and self._disputed:
            message = "%s: %s templates get nothing from it, as their ids disagree (those of a chain's domains may): %r"
            log.warning(message, self._table, f"{len(self._disputed):,}", self._disputed[:3])
        if self._table and unused:
            log.warning("%s: %s ids match no template, such as %r", self._table, f"{len(unused):,}", unused[0])


class Annotations:
    """Turns a chain as it was read into the template that a library keeps."""

    def __init__(self, labels: Labels | None = None, profiles: Path | None = None, predicted: bool = False) -> None:
        """`profiles` is a folder of profiles or alignments that are named after the templates. `predicted` says that
        every structure is a prediction with pLDDT for B-factors, though its file does not.
        """
        if profiles and not profiles.is_dir():
            raise DiscoverError(f"{profiles}: no such folder")
        self.labels, self.predicted = labels or Labels({}, {}), predicted
        self._files = [path for paths in files_by_stem(profiles).values() for path in paths] if profiles else []
        self._stems = IdIndex(map(plain_stem, self._files))

    def _with_family(self, chain: Chain, kept: Chain) -> Chain:
        """The file may hold residues that the structure lacks. `kept` is the part of the chain that is stored."""
        paths = [self._files[place] for place in _fitting(self._stems, vars(chain))] if self._files else []
        path, family = read_family(paths, plain_stem(paths[0])) if paths else (Path(), None)
        if not family:
            return kept
        from discover_core.contacts import contacts_of
        from discover_core.pairing import check_match, pair_residues
        from discover_core.supplied import msa

        whole = family.sequence and pair_residues(family.sequence, chain).identical.sum() > 0.95 * len(chain)
        if not whole:
            try:
                check_match(path, family, chain.sequence, "the template")
            except DiscoverError:
                if all(fit >= Closeness.PART for _, fit in IdIndex([plain_stem(path)]).related(chain.name)):
                    return kept  # The file is named after the entry, and is for another of its chains.
                raise
        placed = pair_residues(family.sequence or chain.sequence, kept).pairs
        rows = np.rint(np.interp(np.arange(len(kept)), placed[:, 1], placed[:, 0])).astype(int)
        if not isinstance(family, Msa):
            return replace(kept, profile=family.frequencies[rows])
        columns, pairs = msa.on_query(family, 0)[:, rows], contacts_of(kept)
        couplings = Couplings(pairs, msa.mutual_information(columns, pairs))
        return replace(kept, profile=msa.henikoff_profile(columns), couplings=couplings)

    def __call__(self, chain: Chain) -> Chain:
        """The chain with its label and profile. A prediction loses its unsure parts."""
        changes: dict[str, Any] = self.labels.changes(vars(chain))
        kept = replace(chain, **changes, predicted=chain.predicted or self.predicted).confident_part()
        return self._with_family(chain, kept) if len(kept) else kept
