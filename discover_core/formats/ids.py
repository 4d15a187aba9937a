"""Ids as people and services spell them, and the one rule by which they are matched with names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

_ENDING = re.compile(r"\.(pdb\d?|ent|cif|mmcif|fcz)(\.gz)?$", re.IGNORECASE)
_ENTRY = r"(?:pdb_0000|pdb[|:]?)?(?P<entry>\d[a-z0-9]{3}|pdb_[a-z0-9]{8})"
_PDB_ID = re.compile(rf"{_ENTRY}(?:(?:[_:.|-]| (?=\w\w?$))?(?P<chain>[a-z0-9]{{1,4}}))?_?(?:\|.*)?", re.IGNORECASE)
_CATH_DOMAIN = re.compile(r"(\d[a-z0-9]{3})([a-z0-9])(\d\d)", re.IGNORECASE)
_SCOP_DOMAIN = re.compile(r"d(\d[a-z0-9]{3})([a-z0-9_.])([a-z0-9_])", re.IGNORECASE)
_UNIPROT = re.compile(r"(?:sp|tr)[|_]([a-z]\d[a-z0-9]{3}\d(?:[a-z0-9]{4})?(?:-\d+)?)(?:[|_](\S+))?", re.IGNORECASE)
_ALPHAFOLD = re.compile(r"AF-([a-z0-9]+)-(F\d+)(?:-model_v\d+)?", re.IGNORECASE)
_WITH_CHAIN = re.compile(r"(.+)[_:]([\w-]{1,6})")


class Id(NamedTuple):
    """What an id names: an entry, a protein or a file, and perhaps a part of it."""

    entry: str
    """In lower case. A PDB entry has four characters if it can, and otherwise twelve."""
    chain: str = ""
    """A chain's id, or an entity's number."""
    domain: str = ""


class Closeness(IntEnum):
    """How well an id fits a name, best first."""

    EXACT = 0
    RESPELLED = 1
    CHAIN_IN_OTHER_CASE = 2
    PART = 3
    """One is an entry or a chain that holds the other."""
    ENTITY = 4
    """One is an entity, and the other a chain of the same entry."""


def without_ending(text: str) -> str:
    """An id that may have been written as a structure file's name."""
    return _ENDING.sub("", text.strip())


def pdb_id(text: str) -> Id | None:
    """The entry and the chain or entity of a PDB id in any usual spelling, or None for anything else.

    >>> {pdb_id(text)[:2] for text in ("1a8o_A", "1A8O:A", "1a8oA", "pdb_00001a8o_A", "pdb|1A8O|A")}
    {('1a8o', 'A')}
    >>> pdb_id("PDB_00011ABC").entry, pdb_id("pdb1a8o.ent.gz").entry, pdb_id("ubiquitin")
    ('pdb_00011abc', '1a8o', None)
    """
    found = _PDB_ID.fullmatch(without_ending(text))
    return Id(found["entry"].lower(), found["chain"] or "") if found else None


def long_id(entry: str) -> str:
    """An entry's id in twelve characters.

    >>> long_id("1ubq")
    'pdb_00001ubq'
    """
    return entry if len(entry) > 4 else f"pdb_0000{entry}"


def place_in_pdb(name: str) -> Id | None:
    """As `pdb_id`, and for the ids of CATH's and SCOPe's domains too.

    >>> place_in_pdb("1oaiA00"), place_in_pdb("d1dlwa_").chain
    (Id(entry='1oai', chain='A', domain='00'), 'A')
    """
    stem = without_ending(name)
    if found := _CATH_DOMAIN.fullmatch(stem):
        return Id(found[1].lower(), found[2], found[3])
    if found := _SCOP_DOMAIN.fullmatch(stem):
        return Id(found[1].lower(), found[2].upper().strip("_."), f"d{found[3].lower()}")
    return pdb_id(stem)


def _readings(text: str, parts: bool) -> list[Id]:
    """Everything that the text may name."""
    if in_pdb := place_in_pdb(text):
        return [in_pdb]
    stem = without_ending(text)
    readings = [Id(stem.casefold())]
    if found := _ALPHAFOLD.fullmatch(stem):
        return [Id(found[1].casefold(), domain=found[2].upper())]
    if found := _UNIPROT.fullmatch(stem):
        return readings + [Id(word.casefold()) for word in found.groups() if word]
    if parts and (found := _WITH_CHAIN.fullmatch(stem)):
        entry = place_in_pdb(found[1])
        readings.append(Id(entry.entry, found[2]) if entry else Id(found[1].casefold(), domain=found[2].casefold()))
    return readings


def _closeness(one: Id, other: Id) -> Closeness | None:
    """Of two ids of one entry. None if they name different parts of it."""
    if one.domain and other.domain and one.domain != other.domain:
        return None
    if one.chain.lower() != other.chain.lower():
        if not (one.chain and other.chain):
            return Closeness.PART
        return Closeness.ENTITY if one.chain.isdigit() != other.chain.isdigit() else None
    if one.chain != other.chain:
        return Closeness.CHAIN_IN_OTHER_CASE
    return Closeness.RESPELLED if one.domain == other.domain else Closeness.PART


class IdIndex:
    """Texts that are looked up by any usual spelling: for many look-ups, where `match_ids` is for one pass.

    >>> IdIndex(["1a8o_A", "sp|P06654|SPG1_STRSG"]).closest("p06654")
    [1]
    """

    def __init__(self, texts: Iterable[str], parts: bool = False) -> None:
        self.texts, self._parts = list(texts), parts
        self._by_entry: dict[str, list[tuple[int, Id]]] = defaultdict(list)
        for place, text in enumerate(self.texts):
            for reading in _readings(text, parts):
                self._by_entry[reading.entry].append((place, reading))

    def related(self, text: str) -> Iterator[tuple[int, Closeness]]:
        """The place of each text that fits this one, and how well. A place may come twice."""
        for reading in _readings(text, self._parts):
            for place, other in self._by_entry.get(reading.entry, ()):
                if (closeness := _closeness(reading, other)) is not None:
                    yield place, Closeness.EXACT if self.texts[place] == text else closeness

    def closest(self, text: str) -> list[int]:
        """The places of the texts that fit this one best."""
        return _chosen(list(self.related(text)), parts=False)


def _chosen(found: list[tuple[int, Closeness]], parts: bool) -> list[int]:
    best = min((closeness for _, closeness in found), default=Closeness.EXACT)
    kept = {best, Closeness.RESPELLED, Closeness.PART} if parts else {best}
    if parts and best > Closeness.RESPELLED:  # A number is an entity's only if no chain has the very id.
        kept.add(Closeness.ENTITY)
    return sorted({place for place, closeness in found if closeness in kept})


def match_ids(ids: Iterable[str], names: Iterable[str], parts: bool = False) -> dict[str, list[int]]:
    """For each id, the places of the names that it means.

    Case, a structure file's ending and the spelling of a PDB id do not count, but a chain `A` is not `a` where both
    are there. A UniProt accession means `sp|P06654|SPG1_STRSG` and `AF-P06654-F1-model_v4`. Where nothing fits
    better, a PDB entry, entity or chain means what it holds or is held by.

    Args:
        ids: What the user wrote.
        names: What there is: templates, queries or the stems of files. They are read once and not kept.
        parts: Take everything that an id holds or is held by, though something fits better, as exclusions must.
            Then the chains of any file count too: `mine` means `mine_A`.

    Returns:
        A sorted list for each id, which is empty if it means nothing.

    >>> match_ids(["3O5R:A", "pdb_00001hvr", "9zzz"], ["1hvr_A", "1hvr_B", "3o5r"])
    {'3O5R:A': [2], 'pdb_00001hvr': [0, 1], '9zzz': []}
    """
    index = IdIndex(dict.fromkeys(ids), parts)
    found: list[list[tuple[int, Closeness]]] = [[] for _ in index.texts]
    for place, name in enumerate(names if found else ()):
        for wanted, closeness in index.related(name):
            found[wanted].append((place, closeness))
    return {text: _chosen(fits, parts) for text, fits in zip(index.texts, found, strict=True)}
