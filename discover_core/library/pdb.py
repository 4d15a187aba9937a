"""The `pdb` library: the best chain of each sequence cluster."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from discover_core.library import clusters
from discover_core.library.build import BuildReport, Found
from discover_core.library.classifications import CrossReferences
from discover_core.library.clusters import Member
from discover_core.library.columns import Columns
from discover_core.library.download import fetch_entries
from discover_core.library.sources import read_structures
from discover_core.library.store import Structures, refusal
from discover_core.records import Chain

Entity = tuple[str, str]
"""An entry, and an entity's number in it."""


class Choice:
    """The members to try for each of today's clusters.

    Attributes:
        clusters: The members of each, best first. Clusters that have the same best entry are next to each other.
        catalogue: What RCSB has said of every entity, which a library keeps for its updates.
        unknown: The entries of which RCSB said nothing.
    """

    def __init__(self, identity: int, before: date | None, folder: Path, earlier: Columns | None = None) -> None:
        """Files wait in `folder`. The catalogue of an `earlier` library spares the questions that it answers."""
        self._folder, self.catalogue = folder, Columns(folder / "catalogue")
        if earlier is not None and not self.catalogue.manifest["bytes"]:
            self.catalogue.append([(0, {clusters.CATALOGUE: earlier.map(clusters.CATALOGUE, "u1").data})])
        listed = clusters.fetch_clusters(identity, folder)
        known = clusters.complete_catalogue(self.catalogue, listed)
        ranked = (clusters.best_members((known[one] for one in cluster if one in known), before) for cluster in listed)
        self.clusters = sorted(filter(None, ranked))
        self.unknown = sorted({one[0] for cluster in listed for one in cluster if one not in known})

    @cached_property
    def _references(self) -> CrossReferences:
        return CrossReferences({member.entry for members in self.clusters for member in members}, self._folder)

    def _fetch(self, members: Sequence[Member], threads: int, report: BuildReport) -> dict[Entity, Found]:
        """Of each member that can be had, the chain with the most residues. The entries' files are then deleted."""
        found: dict[Entity, Found] = {}
        files = fetch_entries(sorted({member.entry for member in members}), self._folder, report.skip)
        for file, chains in read_structures(files, threads):
            entry = file.name.partition(".")[0]
            if isinstance(chains, str):
                report.skip(chains.replace(str(file), entry))
                continue
            for member in (member for member in members if member.entry == entry):
                own = [chain for chain in chains if chain.entity == member.entity]
                if reason := refusal(max(own, key=len)) if own else "no protein chain":
                    report.skip(f"{entry}_{member.entity}: {reason}")
                else:
                    found[member[:2]] = file, self._named(max(own, key=len), member)
        for file in files:
            file.unlink()
        return found

    def _named(self, chain: Chain, member: Member) -> Chain:
        released = date.fromisoformat(member.released) if member.released else chain.released
        name, resolution = f"{member.entry}_{chain.chain_id}", member.resolution or chain.resolution
        return self._references(
            replace(chain, name=name, pdb_entry=member.entry, released=released, resolution=resolution)
        )

    def chains(
        self, some: Sequence[list[Member]], held: Container[Entity], threads: int, report: BuildReport
    ) -> Iterator[Found]:
        """A chain for each of some clusters. Where the best fails the next is tried, unless that is `held` already."""
        while waiting := [members for members in some if members and members[0][:2] not in held]:
            found = self._fetch([members[0] for members in waiting], threads, report)
            yield from found.values()
            some = [members[1:] for members in waiting if members[0][:2] not in found]


def entities(library: Structures, count: int) -> list[Entity]:
    """Those of a library's first templates."""
    return [(fields["pdb_entry"], fields["entity"]) for fields in map(library.details, range(count))]
