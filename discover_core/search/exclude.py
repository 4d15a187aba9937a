"""Which templates a query may use. This is settled before any template is scored."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from discover_core.alphabet import LETTERS, UNKNOWN, blosum62, encode
from discover_core.arrays import Bools, Bytes, Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.formats.exclusions import read_exclusions
from discover_core.formats.ids import match_ids, pdb_id, place_in_pdb
from discover_core.library.store import Structures
from discover_core.options import Options
from discover_core.records import Query
from discover_core.search.blocks import Chunks, Recurrence, best_scores

log = logging.getLogger(__name__)

_POINT = 4096
"""One BLOSUM62 point. The bits below it count identical pairs."""
_SHORTEST = 100
"""A shorter sequence counts as this long, since a quarter of its residues may match any other by chance."""


def identities(sequence: str, letters: Bytes, starts: Ints, lengths: Ints, threads: int = 1) -> Floats:
    """Identical pairs over the query's length, in each template's best global alignment.

    BLOSUM62, gaps of 11 and 1, free end gaps. Of equally good alignments, the most identical counts.
    """
    table = np.zeros((len(LETTERS), len(LETTERS) + 1), np.int32)
    table[:, :-1] = blosum62() * _POINT + np.diag(np.arange(len(LETTERS)) != UNKNOWN)
    codes = encode(sequence)

    def chunks(starts: Ints, lengths: Ints, step: int) -> Chunks:
        column = np.arange(lengths.max())[:, None]
        block = np.where(column < lengths, letters.take(starts + column, mode="clip"), len(LETTERS))
        for first in range(0, len(block), step):
            yield table.take(block[first : first + step], axis=1)[codes], block[first : first + step]

    gaps = Recurrence(np.full((len(codes), 3), 11 * _POINT, np.int32), _POINT, local=False)
    return best_scores(starts, lengths, chunks, gaps, threads) % _POINT / len(sequence)


def likeness(sequence: str, letters: Bytes, lengths: Ints) -> Floats:
    """`identities` over the shorter sequence's length, with sequences that lie end to end in `letters`."""
    identical = len(sequence) * identities(sequence, letters, np.cumsum(lengths) - lengths, lengths)
    return identical / np.maximum(np.minimum(lengths, len(sequence)), _SHORTEST)


class Excluder:
    """The options' exclusions, resolved against a library and a batch of queries."""

    def __init__(self, options: Options, library: Structures, query_names: Sequence[str]) -> None:
        self.options, self.library = options, library
        self.listed: dict[str, list[int]] = defaultdict(list)
        self._all = np.arange(len(library))
        """One array serves every query that may use all."""
        if options.exclude:
            self._resolve(Path(options.exclude), query_names)

    def _templates(self, ids: Iterable[str]) -> dict[str, list[int]]:
        """The templates that each id takes out. Where it may mean a template, it does."""
        in_pdb = {text: pdb_id(text) for text in ids}
        entries = {found.entry for found in in_pdb.values() if found and found.chain}
        matches = match_ids([*in_pdb, *entries], self.library.names, parts=True)
        templates = {text: matches[text] for text in in_pdb}
        for text, found in in_pdb.items():
            if not found or not found.chain or place_in_pdb(text) != found:
                continue
            entry = {place: self.library.details(place) for place in matches[found.entry]}
            if found.chain.isdigit() and any(one["entity"] == found.chain for one in entry.values()):
                templates[text] = [
                    at
                    for at, one in entry.items()
                    if one["entity"] in ("", found.chain) or one["chain_id"] == found.chain
                ]
            # Where a template's chain id is not the author's, only its entry is certain.
            templates[text] = templates[text] + [at for at, one in entry.items() if not one["author_numbering"]]
        return templates

    def _resolve(self, path: Path, query_names: Sequence[str]) -> None:
        entries = read_exclusions(path, self._templates, query_names)
        if not entries:
            log.warning("%s holds no ids, so it excludes nothing", path)
        elif not any(entry.templates for entry in entries):
            raise DiscoverError(
                f"{path}: none of its {len(entries):,} ids, such as {entries[0].template!r}, matches a template, so "
                f"nothing would be excluded. The library's ids look like {self.library.names[0]!r}."
            )
        for entry in entries:
            for query in entry.queries if entry.query else [""]:
                self.listed[query] += entry.templates
        for names, problem in (
            ([entry.template for entry in entries if not entry.templates], "a template that the library lacks"),
            (
                [entry.query for entry in entries if entry.query and not entry.queries],
                "a query that is not in this run",
            ),
        ):
            if names:
                log.warning("%s: %d entries name %s, such as %r", path, len(names), problem, names[0])

    def listed_for(self, query: Query) -> list[int]:
        """The templates that the list takes from this query."""
        return sorted({*self.listed.get("", []), *self.listed.get(query.name, [])})

    def allowed(self, query: Query, threads: int = 1, among: Ints | None = None) -> Ints:
        """The indices of the templates that remain, of all or `among` these. The counts go to the log."""
        library, options = self.library, self.options
        keep, counts = np.ones(len(library), dtype=bool) if among is None else np.isin(self._all, among), []

        def drop(reason: str, templates: Bools | Ints | list[int]) -> None:
            counts.append(f"{np.count_nonzero(keep[templates]):,} {reason}")
            keep[templates] = False

        if options.exclude:
            drop("by list", self.listed_for(query))
        if options.before:
            drop("by date", library.released >= options.before.toordinal())
            if not options.keep_undated:
                drop("without a date", library.released == 0)
        if options.max_identity is not None:
            able = np.flatnonzero(keep & (library.lengths > options.max_identity * len(query.sequence)))
            identity = identities(query.sequence, library.letters, library.starts[able], library.lengths[able], threads)
            drop("by identity", able[identity > options.max_identity])
        if counts:
            log.info("%s: excluded %s; %s templates remain", query.name, ", ".join(counts), f"{keep.sum():,}")
        return self._all if keep.all() else np.flatnonzero(keep)
