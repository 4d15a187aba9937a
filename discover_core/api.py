"""The Python interface. It mirrors the command line. Slow imports wait until the input has been checked."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.features.catalogue import code_fingerprint, digest
from discover_core.formats.fasta import make_query, read_alignment, read_queries
from discover_core.formats.files import write_text
from discover_core.formats.results import SUMMARY_COLUMNS, summary_row
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import format_table
from discover_core.library import build
from discover_core.library.build import BuildReport
from discover_core.library.index import locked
from discover_core.library.store import refusal
from discover_core.options import Location, Options
from discover_core.records import Alignment, Chain, Hit, Model, Query, Result
from discover_core.report.folder import SUMMARY, finished_row, folder_names, write_result
from discover_core.work import each

if TYPE_CHECKING:
    from discover_core.evaluation.score import Scores
    from discover_core.search.exclude import Excluder
    from discover_core.threader import Threader

log = logging.getLogger(__name__)

T = TypeVar("T")
Queries = Location | Mapping[str, str]
"""A FASTA file, or sequences by name."""


def _read(queries: Queries) -> list[Query]:
    if isinstance(queries, Mapping):
        return [make_query(name, text) for name, text in queries.items()]
    return read_queries(Path(queries))


def _prepare(queries: Sequence[Query], options: Options) -> tuple["Threader", "Excluder"]:
    from discover_core.search.exclude import Excluder
    from discover_core.threader import Threader

    threader = Threader(options)
    if options.model:
        threader.check_builder()
    return threader, Excluder(options, threader.library, [query.name for query in queries])


def for_queries(work: Callable[[Query, int], T], queries: Sequence[Query], threads: int) -> Iterator[T]:
    """`work(query, its threads)` for each. Queries run side by side, and spare threads go to each query's templates."""
    from discover_core.features.hardware import serial_libraries

    outer = max(min(threads, len(queries)), 1)
    with serial_libraries():
        yield from each(lambda query: work(query, threads // outer), queries, outer, "Queries")


def thread(queries: Queries, options: Options | None = None) -> Iterator[Result]:
    """Each query's hits and model, in the queries' order. A bad query gives a result with an `error`."""
    options, batch = options or Options(), _read(queries)
    threader, excluder = _prepare(batch, options)
    return for_queries(lambda query, threads: threader.thread(query, excluder, threads), batch, options.threads)


def thread_to_folder(queries: Queries, out: Location, options: Options | None = None) -> list[dict[str, object]]:
    """Write what `discover thread` writes, reusing what an earlier run finished. Returns the summary's rows."""
    options, batch, out = options or Options(), _read(queries), Path(out)
    folders = folder_names([query.name for query in batch])
    usable = {query.name: query for query in batch if not query.problem}
    for query in batch:
        if query.problem:
            log.error("%s%s: %s", "" if isinstance(queries, Mapping) else f"{queries}: ", query.name, query.problem)
    finished = {}
    if usable:
        threader, excluder = _prepare(list(usable.values()), options)
    with locked(out):
        (out / SUMMARY).unlink(missing_ok=True)
        for query in batch:
            if query.name not in usable:
                write_result(out / folders[query.name], Result(query, error=query.problem), "")
        if usable:
            finished = _finish(
                list(usable.values()), threader, excluder, {name: out / folders[name] for name in usable}
            )
        rows = [summary_row(Result(q, error=q.problem), "") if q.problem else finished[q.name] for q in batch]
        write_text(out / SUMMARY, format_table(SUMMARY_COLUMNS, rows))
    return rows


def _finish(
    queries: list[Query], threader: "Threader", excluder: "Excluder", folders: Mapping[str, Path]
) -> dict[str, dict[str, object]]:
    options = threader.options
    # Paths count by what they hold, and the thread count changes no result.
    chosen = {k: v for k, v in vars(options).items() if k not in ("library", "exclude", "weights", "threads")}
    weights = options.models.fingerprint("template", "residue", "pair", "judge")
    shared = repr((chosen, options.models.name, weights, threader.library.fingerprint, code_fingerprint())).encode()
    keys = {q.name: digest(shared, repr((q, excluder.listed_for(q))).encode()) for q in queries}
    rows = {q.name: row for q in queries if (row := finished_row(folders[q.name], keys[q.name]))}
    if rows:
        log.info("Reusing the finished results of %d queries", len(rows))

    def work(query: Query, threads: int) -> dict[str, object]:
        result = threader.thread(query, excluder, threads)
        if result.error:
            log.error("%s: %s", query.name, result.error)
        return write_result(folders[query.name], result, keys[query.name])

    waiting = [query for query in queries if query.name not in rows]
    return rows | dict(zip((q.name for q in waiting), for_queries(work, waiting, options.threads), strict=True))


def _one_pair(sequence: str, structure: Location, options: Options | None) -> tuple["Threader", Query, Chain]:
    query, chain = make_query("query", sequence), read_chain(structure)
    if query.problem:
        raise DiscoverError(f"the query: {query.problem}")
    if reason := refusal(chain):
        raise DiscoverError(f"{structure}: {reason}")
    from discover_core.threader import Threader

    return Threader(options or Options()), query, chain


def align(sequence: str, structure: Location, options: Options | None = None) -> Hit:
    """Align a sequence to FILE or FILE:CHAIN. The E-value is that of a library of one."""
    threader, query, chain = _one_pair(sequence, structure, options)
    (hit,) = for_queries(lambda query, _: threader.align(threader.predict(query.sequence), chain), [query], 1)
    return hit


def _fit(path: Path, query: Query, chain: Chain) -> Alignment:
    """A user's alignment, whose rows may be parts of the sequences, or hold residues that the structure lacks."""
    from discover_core.evaluation.score import pair_residues

    given = read_alignment(path)
    if (offset := query.sequence.find(given.query)) < 0:
        raise DiscoverError(f"{path}: the first row is neither the query nor a part of it")
    observed = pair_residues(given.template, chain)
    if observed.identical.sum() < 0.9 * min(len(given.template), len(chain)):
        raise DiscoverError(f"{path}: the second row is not the sequence of {chain.name}")
    _, a, b = np.intersect1d(given.pairs[:, 1], observed.pairs[:, 0], return_indices=True)
    return Alignment(
        query.sequence, chain.sequence, np.column_stack([given.pairs[a, 0] + offset, observed.pairs[b, 1]])
    )


def model(
    sequence: str, structure: Location, alignment: Location | None = None, options: Options | None = None
) -> Model:
    """A model held to one structure's conformation, through our alignment or a two-row aligned FASTA file."""
    threader, query, chain = _one_pair(sequence, structure, options)
    threader.check_builder()

    def work(query: Query, _: int) -> Model | None:
        given = _fit(Path(alignment), query, chain) if alignment else None
        features = None if given and threader.options.protocol == "template" else threader.predict(query.sequence)
        chosen = given or (features and threader.align(features, chain).alignment)
        return threader.build_held(chain, chosen, features) if chosen and len(chosen.pairs) >= 3 else None

    (built,) = for_queries(work, [query], 1)
    if built is None:
        raise DiscoverError(f"{alignment or structure}: fewer than three residues are aligned")
    return built


def score(model: Location, native: Location) -> "Scores":
    """Compare two structures of one sequence, each given as FILE or FILE:CHAIN."""
    chains = read_chain(model), read_chain(native)
    from discover_core.evaluation.score import compare

    scores = compare(*chains)
    if scores.identical < max(0.8 * scores.paired, 0.2 * min(map(len, chains))):
        raise DiscoverError(
            f"{model} and {native} are not the same protein: only {scores.identical} residues match. "
            "Name a chain as FILE:CHAIN."
        )
    return scores


def build_library(sources: Iterable[Location], library: Location, options: Options | None = None) -> BuildReport:
    """Make a library from structure files and folders of them."""
    options = options or Options()
    return build.build([Path(source) for source in sources], Path(library), options.models, options.threads)


def add_to_library(library: Location, sources: Iterable[Location], options: Options | None = None) -> BuildReport:
    """Extend a library."""
    options = options or Options()
    return build.add(Path(library), [Path(source) for source in sources], options.models, options.threads)
