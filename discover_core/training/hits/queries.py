"""Queries of every kind that users bring, made mostly from validation proteins, and the libraries to search."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.evaluation.decoys import KINDS, make_decoy
from discover_core.formats.tables import read_table
from discover_core.library.index import Library

FOLD, SUPERFAMILY, FAMILY, SELF = range(4)
"""The columns of a `classes` array. A whole chain's fold is its CATH topology, and its family its 30% cluster."""
UNKNOWN, FOLDLESS = -1, -2
"""The class of a residue without a label, and of one that is known to have no fold."""
SEEN = "seen domain"
"""The kind of a query that the other networks were trained on. These bring seven times the folds."""
_LONGEST, _LONGEST_SEEN = 600, 300
_TAGS = ("MGSSHHHHHHSSGLVPRGSHM", "MHHHHHHSSGVDLGTENLYFQSM", "LEHHHHHH", "DYKDDDDK", "WSHPQFEK", "GPLGS")
_HIS_TAG = re.compile(r".{0,8}H{5,}(.{0,10}(PRGSH?|LYFQ[GS]))?")
"""At the start of a chain, with the protease site that may follow."""
_DISORDERED = "PPPEEEESSSSKKKQQGGGAAADDTTRRNLV"
"""Letters in about the shares that disordered regions have."""


@dataclass(frozen=True, eq=False)
class Collection:
    """A library with labels. No query and no template comes from its test split."""

    library: Library
    classes: Ints
    """(all residues, 4): numbers for each residue's fold, superfamily, family and template."""
    domains: Ints
    """(all residues,): the number of its domain within its template, or UNKNOWN."""
    splits: list[str]
    complete: list[bool]
    """Whether all of each template's domains are known."""
    by_scope: bool
    """Whether its folds are SCOPe's, by which the probability of a hit is defined."""

    @property
    def usable(self) -> Ints:
        """The templates that may be searched."""
        return np.flatnonzero([split in ("train", "valid") for split in self.splits])


def _collection(library: Library, rows: Sequence[dict[str, str]], splits: dict[str, str], by_scope: bool) -> Collection:
    """`rows` has, for each domain, its `chain`, `segments` from 1, `complete`, and a label for each class."""
    classes, domains = np.full((len(library.letters), 4), UNKNOWN), np.full(len(library.letters), UNKNOWN)
    classes[:, SELF] = np.repeat(np.arange(len(library)), library.lengths)
    numbers, counts, complete = dict[tuple[str, str], int](), defaultdict[int, int](int), [False] * len(library)
    for row in (row for row in rows if row["chain"] in library.places):
        template = library.places[row["chain"]]
        own = [numbers.setdefault((key, row[key]), len(numbers)) for key in ("fold", "superfamily", "family")]
        for first, last in (map(int, segment.split("-")) for segment in row["segments"].split(",")):
            span = library.span(template)
            classes[span][first - 1 : last, :SELF], domains[span][first - 1 : last] = own, counts[template]
        counts[template], complete[template] = counts[template] + 1, row["complete"] == "1"
    return Collection(library, classes, domains, [splits.get(name, "") for name in library.names], complete, by_scope)


def scope_collection(library: Library, labels: Path) -> Collection:
    """Of cut domains, from a table of `id`, `sccs` and `split`."""
    rows = read_table(labels, ["id", "sccs", "split"])
    domains = [
        {"chain": row["id"], "segments": "1-100000", "complete": "1", "family": row["sccs"]}
        | {"fold": row["sccs"].rsplit(".", 2)[0], "superfamily": row["sccs"].rsplit(".", 1)[0]}
        for row in rows
    ]
    return _collection(library, domains, {row["id"]: row["split"] for row in rows}, by_scope=True)


def chain_collection(library: Library, splits: Path, domains: Path) -> Collection:
    """Of whole chains, by tables of `id`, `split` and `cluster`, and of `chain`, `segments`, `cath` and `complete`."""
    chains = {row["id"]: row for row in read_table(splits, ["id", "split", "cluster"])}
    rows = [
        row
        | {"fold": row["cath"].rsplit(".", 1)[0], "superfamily": row["cath"], "family": chains[row["chain"]]["cluster"]}
        for row in read_table(domains, ["chain", "segments", "cath", "complete"])
    ]
    return _collection(library, rows, {name: row["split"] for name, row in chains.items()}, by_scope=False)


@dataclass(frozen=True, eq=False)
class TrainingQuery:
    """A sequence, and by residue the truth about it."""

    kind: str
    collection: Collection
    sequence: str
    trace: Floats
    """(L, 3): the native's CA atoms. Parts whose packing is unknown lie far apart."""
    classes: Ints
    domains: Ints
    """(L,): the number of each residue's domain, UNKNOWN or FOLDLESS."""

    def part(self, first: int, last: int) -> "TrainingQuery":
        """Its residues from `first` up to `last`."""
        cut = {name: getattr(self, name)[first:last] for name in ("sequence", "trace", "classes", "domains")}
        return replace(self, **cut)


def _whole(collection: Collection, template: int, kind: str) -> TrainingQuery:
    chain, span = collection.library.chain(template), collection.library.span(template)
    return TrainingQuery(
        kind, collection, chain.sequence, chain.trace, collection.classes[span], collection.domains[span]
    )


def _foldless(collection: Collection, sequence: str, kind: str = "") -> TrainingQuery:
    """Its atoms lie on a line, so far apart that no template comes near two of them."""
    trace, length = np.outer(np.arange(len(sequence)), (0.0, 100.0, 0.0)), len(sequence)
    return TrainingQuery(kind, collection, sequence, trace, np.full((length, 4), FOLDLESS), np.full(length, FOLDLESS))


def _joined(parts: Sequence[TrainingQuery], kind: str) -> TrainingQuery:
    return TrainingQuery(
        kind,
        parts[0].collection,
        "".join(part.sequence for part in parts),
        np.concatenate([part.trace + (1000 * at, 0, 0) for at, part in enumerate(parts)]),
        np.concatenate([part.classes for part in parts]),
        np.concatenate([np.where(one.domains < 0, one.domains, one.domains + 10 * at) for at, one in enumerate(parts)]),
    )


def _taking_turns(collection: Collection, level: int, random: np.random.Generator) -> list[int]:
    """The validation templates with known domains. Those of one class of this level are spread over the list."""
    library, seen, turns = collection.library, defaultdict[int, int](int), list[tuple[int, int, int]]()
    for template in random.permutation(len(library)).tolist():
        if (
            collection.splits[template] == "valid"
            and collection.complete[template]
            and library.lengths[template] <= _LONGEST
        ):
            group = int(collection.classes[library.span(template), level].max())
            seen[group] += 1
            turns.append((seen[group], len(turns), template))
    return [template for _, _, template in sorted(turns)]


def _decoy(sequence: str, rich: str, number: int, random: np.random.Generator) -> str:
    """The benchmark's three kinds, DNA with ambiguity codes, and shuffles of a protein that is `rich` in cysteine."""
    kind = number % (len(KINDS) + 3)
    if kind == len(KINDS):
        return "".join(random.choice(list("ACGT" * int(random.integers(2, 12)) + "NNRYKMSW"), len(sequence)))
    return make_decoy(sequence, KINDS[kind], random) if kind < len(KINDS) else make_decoy(rich, "shuffled", random)


def training_queries(domains: Collection, chains: Collection, count: int) -> Iterator[TrainingQuery]:
    """Up to `count` cut domains, and in fixed shares of that: whole chains, and sequences that are made from both."""
    random = np.random.default_rng(0)
    cut = [_whole(domains, at, "domain") for at in _taking_turns(domains, FOLD, random)[:count]]
    whole = [_whole(chains, at, "chain") for at in _taking_turns(chains, FAMILY, random)]
    several, single = ([one for one in whole if (one.domains.max() > 0) == flag] for flag in (True, False))
    small = [one for one in cut if len(one.sequence) <= 150] or cut

    def draw(queries: Sequence[TrainingQuery]) -> TrainingQuery:
        return queries[int(random.integers(len(queries)))]

    def linker(longest: int) -> TrainingQuery:
        letters = list(_DISORDERED if random.random() < 0.7 else "GGGGS")
        return _foldless(domains, "".join(random.choice(letters, random.integers(0, longest))))

    def share(fraction: float) -> range:
        return range(int(np.ceil(fraction * len(cut))))

    yield from cut + several[: len(share(0.2))] + single[: len(share(0.2))]
    for _ in share(0.1):
        parts = [part for _ in range(random.integers(2, 4)) for part in (draw(small), linker(25))]
        yield _joined(parts[:-1], "fusion")
    for _ in share(0.07):
        unit = min(draw(small), draw(small), key=lambda one: len(one.sequence))
        yield _joined([unit, linker(int(random.choice([1, 8])))] * int(random.integers(2, 5)), "repeat")
    for _ in share(0.1):
        ends = [
            linker(90) if random.random() < 0.6 else _foldless(domains, str(random.choice(_TAGS))) for _ in range(2)
        ]
        yield _joined([ends[0], draw(small), ends[1]], "tails")
    for _ in share(0.35):
        source = draw(cut if random.random() < 0.5 else whole or cut)
        first = int(random.integers(max(len(source.sequence) - 40, 1)))
        yield replace(source.part(first, first + int(random.integers(20, 70))), kind="fragment")
    rich = sorted(map(chains.library.sequence, chains.usable.tolist()), key=lambda one: -one.count("C") / len(one))
    for number in share(0.4):
        cysteines = rich[int(random.integers(min(len(rich), 1 + number)))]
        yield _foldless(domains, _decoy(draw(small).sequence, cysteines, number, random), "decoy")
    trained = [
        at
        for at, split in enumerate(domains.splits)
        if split == "train" and domains.library.lengths[at] <= _LONGEST_SEEN
    ]
    for at in random.permutation(trained)[: len(share(0.8))].tolist():
        yield _whole(domains, at, SEEN)
    tags = [*_TAGS, *(found[0] for one in rich if (found := _HIS_TAG.match(one)))]
    for number in share(0.16):  # Templates carry the same tags.
        tag, rest = str(random.choice(tags if number % 2 else _TAGS)), draw(single or cut)
        if number % 3:
            rest = (
                linker(70) if number % 3 == 1 else _foldless(chains, make_decoy(rest.sequence[:90], "shuffled", random))
            )
        yield _joined([_foldless(chains, tag), rest], "tagged")
