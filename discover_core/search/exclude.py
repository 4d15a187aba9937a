"""Which templates a query may use. This is settled before any template is scored."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from discover_core.alphabet import LETTERS, UNKNOWN, blosum62, encode
from discover_core.arrays import Array
from discover_core.formats.exclusions import read_exclusions
from discover_core.formats.files import plain_stem, plain_suffix
from discover_core.formats.structure import STRUCTURE_SUFFIXES
from discover_core.library.store import Structures
from discover_core.options import Options
from discover_core.records import Query
from discover_core.search.blocks import Chunks, Recurrence, best_scores, column_ranges

log = logging.getLogger(__name__)

_POINT = 4096
"""One BLOSUM62 point. The bits below it count identical pairs."""


def identities(sequence: str, letters: Array, starts: Array, lengths: Array, threads: int = 1) -> Array:
    """Identical pairs over the query's length, in each template's best global alignment.

    BLOSUM62, gaps of 11 and 1, free end gaps. Of equally good alignments, the most identical counts.
    """
    table = np.zeros((len(LETTERS), len(LETTERS) + 1), np.int32)
    table[:, :-1] = blosum62() * _POINT + np.diag(np.arange(len(LETTERS)) != UNKNOWN)
    rows = table[encode(sequence)]

    def chunks(starts: Array, lengths: Array) -> Chunks:
        column = np.arange(lengths.max())[:, None]
        block = np.where(column < lengths, letters.take(starts + column, mode="clip"), len(LETTERS))
        for first, last in column_ranges(len(rows), *block.shape):
            yield rows.take(block[first:last], axis=1), block[first:last]

    gaps = Recurrence(np.full((len(rows), 3), 11 * _POINT, np.int32), _POINT, local=False)
    return best_scores(starts, lengths, lambda *block: [chunks(*block)], [gaps], threads)[0] % _POINT / len(sequence)


class Excluder:
    """The options' exclusions, resolved against a library and a batch of queries."""

    def __init__(self, options: Options, library: Structures, query_names: Sequence[str]) -> None:
        self.options, self.library = options, library
        self.listed: dict[str, list[int]] = defaultdict(list)
        if options.exclude:
            self._resolve(Path(options.exclude), query_names)

    def _loosely(self, names: set[str]) -> dict[str, list[int]]:
        """The templates that each name means in any case, as a file name, or as all of an entry's chains."""
        stems = {
            name: (plain_stem(Path(name)) if plain_suffix(Path(name)) in STRUCTURE_SUFFIXES else name).casefold()
            for name in names
        }
        found: dict[str, list[int]] = {stem: [] for stem in stems.values()}
        for template, name in enumerate(map(str.casefold, self.library.names if names else [])):
            for key in (name, name.rpartition("_")[0]):
                if key in found:
                    found[key].append(template)
        return {name: found[stem] for name, stem in stems.items()}

    def _resolve(self, path: Path, query_names: Sequence[str]) -> None:
        exact, queries = self.library.places, {name.casefold() for name in query_names}
        entries, unknown, strangers = read_exclusions(path, exact, set(query_names)), [], []
        loose = self._loosely({name for _, name in entries if name not in exact})
        for query, name in entries:
            found = [exact[name]] if name in exact else loose[name]
            self.listed[query.casefold()] += found
            unknown += [] if found else [name]
            strangers += [query] if query and query.casefold() not in queries else []
        for names, problem in (
            (unknown, "a template that the library lacks"),
            (strangers, "a query that is not in this run"),
        ):
            if names:
                log.warning("%s: %d entries name %s, such as %r", path, len(names), problem, names[0])

    def listed_for(self, query: Query) -> list[int]:
        """The templates that the list takes from this query."""
        return sorted({*self.listed.get("", []), *self.listed.get(query.name.casefold(), [])})

    def allowed(self, query: Query, threads: int = 1) -> Array:
        """The indices of the templates that remain. The counts go to the log."""
        library, options = self.library, self.options
        keep, counts = np.ones(len(library), dtype=bool), []

        def drop(reason: str, templates: Array | list[int]) -> None:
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
        return np.flatnonzero(keep)
