"""Labels, names and cross-references from CATH's, SCOPe's and SIFTS' own files."""

import logging
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines
from discover_core.formats.ids import pdb_id
from discover_core.formats.labels import label_names, read_label_rows, read_names
from discover_core.library.download import NotAvailable, fetch, site
from discover_core.records import Chain

log = logging.getLogger(__name__)


class Release(NamedTuple):
    """The files of one release of a classification, as paths on its site."""

    site: str
    archive: str
    """The structures of its domains under 40% identity."""
    labels: str
    names: str

    def url(self, path: str) -> str:
        """The address of one of its files."""
        return f"{site(self.site)}/{path}"

    def fetch(self, path: str, folder: Path) -> Path:
        """One of its files. A user can put it into the folder by hand instead."""
        try:
            return fetch(self.url(path), folder / Path(path).name)
        except NotAvailable:
            raise
        except DiscoverError as error:
            raise DiscoverError(f"{error}\nOr fetch it by hand into {folder}, and run again.") from error

    def tables(self, folder: Path) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
        """Each domain's fields, and each label's name. Where the site lacks a file, the library does without."""
        rows, names = {}, {}
        try:
            rows = read_label_rows(self.fetch(self.labels, folder))
            names = read_names(self.fetch(self.names, folder))
        except NotAvailable as error:
            log.warning("%s. `discover library annotate` can add labels and names later.", error)
        return rows, names


def _cath(version: str) -> Release:
    top = f"cath/releases/all-releases/{version}"
    return Release(
        "https://download.cathdb.info",
        f"{top}/non-redundant-data-sets/cath-dataset-nonredundant-S40-{version}.pdb.tgz",
        f"{top}/cath-classification-data/cath-domain-list-{version}.txt",
        f"{top}/cath-classification-data/cath-names-{version}.txt",
    )


_DESCRIPTIONS = "downloads/parse/dir.des.scope.2.08-stable.txt"
_ASTRAL = "downloads/pdbstyle/pdbstyle-sel-gs-bib-40-2.08.tgz"
RELEASES = {
    "cath40": (_cath("v4_4_0"), _cath("v4_3_0")),
    "scope40": (Release("https://scop.berkeley.edu", _ASTRAL, _DESCRIPTIONS, _DESCRIPTIONS),),
}
"""Newest first. An older one serves on a mirror that lacks the newer."""
_SIFTS = {"cath": "cath_uniprot", "scop": "scop_uniprot", "pfam": "pfam", "ec": "enzyme"}
_SIFTS_COLUMNS = {"cath": "CATH_ID", "scop": "SCOP_ID", "pfam": "PFAM_ID", "ec": "EC_NUMBER"}
_LEVELS = {"cath": 4, "scop": 3}
"""How many levels of a label make its superfamily."""


class CrossReferences:
    """What SIFTS says of the chains of some PDB entries. A file that cannot be had is named, and done without."""

    def __init__(self, entries: Container[str], folder: Path) -> None:
        self._ids: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._names: dict[str, str] = {}
        domains: dict[str, dict[str, str]] = {}
        for releases in RELEASES.values():
            try:
                rows, names = releases[0].tables(folder)
            except DiscoverError as error:  # SCOPe's site is often out of reach, and the PDB is of use without it.
                log.warning("%s\nThe library will lack its labels.", str(error).partition("\n")[0])
                continue
            domains |= rows
            self._names |= names
        for database, table in _SIFTS.items():
            name = f"pdb_chain_{table}.tsv.gz"
            try:
                path = fetch(
                    f"{site('https://ftp.ebi.ac.uk')}/pub/databases/msd/sifts/flatfiles/tsv/{name}", folder / name
                )
            except NotAvailable as error:
                log.warning("%s. The library will lack its cross-references.", error)
                continue
            self._read(path, database, entries, domains)

    def _read(self, path: Path, database: str, entries: Container[str], domains: dict[str, dict[str, str]]) -> None:
        rows = (line.split("\t") for line in read_lines(path) if not line.startswith("#"))
        header = next(rows, [])
        for cells in rows:
            if (found := pdb_id(cells[0])) and found.entry in entries:
                row = dict(zip(header, cells, strict=False))
                ids, own = self._ids[found.entry, row.get("CHAIN", "")], row.get(_SIFTS_COLUMNS[database], "")
                ids[database].append(domains.get(own, {}).get("label", own))
                ids["uniprot"].append(row.get("SP_PRIMARY") or row.get("ACCESSION", ""))

    def __call__(self, chain: Chain) -> Chain:
        """The chain with its cross-references. It gets a label if all its domains are of one superfamily."""
        told = self._ids.get((chain.pdb_entry, chain.chain_id), {})
        references = dict(chain.cross_references)
        references |= {name: kept for name, ids in told.items() if (kept := tuple(dict.fromkeys(filter(_is_id, ids))))}
        superfamilies = [
            {tuple(label.split(".")[:levels]) for label in references.get(name, ())} for name, levels in _LEVELS.items()
        ]
        labels = [references[name][0] for name in _LEVELS if name in references and "." in references[name][0]]
        label = labels[0] if labels and max(map(len, superfamilies)) == 1 else ""
        names: dict[str, Any] = label_names(label, self._names)
        return replace(chain, cross_references=references, label=label, **names)


def _is_id(cell: str) -> bool:
    return cell not in ("", "?")
