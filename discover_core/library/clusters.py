"""Which chains stand for the PDB: RCSB's sequence clusters, and the order in which a cluster's members are tried."""

import logging
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from discover_core.errors import DiscoverError
from discover_core.formats.files import read_lines
from discover_core.formats.ids import pdb_id
from discover_core.library.columns import Columns
from discover_core.library.download import ask_graphql, fetch, site
from discover_core.library.lines import Lines
from discover_core.work import each

log = logging.getLogger(__name__)

IDENTITIES = (30, 40, 50, 70, 90, 95, 100)
"""The levels, in percent, at which RCSB clusters."""
CATALOGUE = "catalogue.tsv"
"""A line for each entity that has been asked about: the fields of Member."""
PAGE = 300
"""Entries in one request."""
_QUERY = """query ($ids: [String!]!) { entries(entry_ids: $ids) {
  rcsb_id
  rcsb_accession_info { initial_release_date }
  rcsb_entry_info { resolution_combined deposited_polymer_monomer_count deposited_modeled_polymer_monomer_count }
  polymer_entities { rcsb_id entity_poly { rcsb_entity_polymer_type rcsb_sample_sequence_length } }
} }"""
_NEARLY_WHOLE, _NMR_RESOLUTION, _TRIES = 0.8, 3.0, 3


class Member(NamedTuple):
    """One entity of a cluster: a protein in a PDB entry."""

    entry: str
    entity: str
    released: str
    """As 2018-12-08."""
    resolution: float
    """In Å, or 0 if it has none."""
    residues: int
    """Its length times the share of the entry's residues that have coordinates. 0 for DNA and RNA."""


def fetch_clusters(identity: int, folder: Path) -> list[list[tuple[str, str]]]:
    """The entry and entity of each cluster's members. RCSB lists predicted models too, which are left out."""
    name = f"clusters-by-entity-{identity}.txt"
    path = fetch(f"{site('https://cdn.rcsb.org')}/resources/sequence/clusters/{name}", folder / name)
    clusters = [[one[:2] for one in map(pdb_id, line.split()) if one and one.chain] for line in read_lines(path)]
    if not any(clusters):
        path.unlink()
        raise DiscoverError(f"{name} came without any PDB entity in it. Run again to fetch it again.")
    return list(filter(None, clusters))


def _members(entry: dict[str, Any]) -> Iterator[Member]:
    """From the service's record of an entry, in which any field may be null."""
    info, released = entry.get("rcsb_entry_info") or {}, entry.get("rcsb_accession_info") or {}
    whole, modelled = (info.get(f"deposited_{kind}polymer_monomer_count") for kind in ("", "modeled_"))
    day, resolution = (released.get("initial_release_date") or "")[:10], min(info.get("resolution_combined") or [0])
    for entity in entry.get("polymer_entities") or ():
        polymer, found = entity.get("entity_poly") or {}, pdb_id(entity["rcsb_id"])
        is_protein = polymer.get("rcsb_entity_polymer_type") == "Protein"
        length = (polymer.get("rcsb_sample_sequence_length") or 0) * is_protein
        if found:
            yield Member(*found[:2], day, resolution, round(length * (modelled / whole if whole and modelled else 1)))


def read_catalogue(columns: Columns) -> dict[tuple[str, str], Member]:
    """By entry and entity."""
    rows = (line.split("\t") for line in Lines(columns.map(CATALOGUE, "u1")))
    return {(row[0], row[1]): Member(row[0], row[1], row[2], float(row[3]), int(row[4])) for row in rows}


def complete_catalogue(columns: Columns, clusters: list[list[tuple[str, str]]]) -> dict[tuple[str, str], Member]:
    """Ask RCSB about the entries that the catalogue lacks. Each answer is stored as it comes."""
    known = read_catalogue(columns)
    lacking = sorted({member[0] for cluster in clusters for member in cluster if member not in known})
    url = f"{site('https://data.rcsb.org')}/graphql"

    def page(first: int) -> str:
        ids = [entry.upper() if len(entry) == 4 else entry for entry in lacking[first : first + PAGE]]
        entries = filter(None, ask_graphql(url, _QUERY, ids=ids)["entries"] or ())
        return "".join("\t".join(map(str, member)) + "\n" for entry in entries for member in _members(entry))

    if lacking:
        log.info("Asking RCSB about %s entries", f"{len(lacking):,}")
    for text in each(page, range(0, len(lacking), PAGE), 2, "Catalogue"):
        columns.append([(0, {CATALOGUE: text.encode()})])
    return read_catalogue(columns)


def best_members(members: Iterable[Member], before: date | None) -> list[Member]:
    """The few to try for a cluster, best first, among those released before a day.

    Nearly whole ones come first, and among those the best resolved. An NMR structure counts as 3 Å.
    """
    able = [one for one in members if one.residues and (not before or "" < one.released < before.isoformat())]
    enough = _NEARLY_WHOLE * max((one.residues for one in able), default=0)
    able.sort(key=lambda one: (one.residues < enough, one.resolution or _NMR_RESOLUTION, one.released, one.entry))
    return able[:_TRIES]
