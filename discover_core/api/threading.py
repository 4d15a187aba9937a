"""The Python interface. It mirrors the command line. Slow imports wait until the input has been checked."""

import itertools
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from discover_core.formats.fasta import make_query, read_queries
from discover_core.formats.results import summary_row
from discover_core.library.index import locked
from discover_core.networks.bundle import code_fingerprint, digest
from discover_core.options import Location, Options
from discover_core.records import Query, Result
from discover_core.report.folder import REPORT, SUMMARY, finished_row, folder_names, write_result, write_run
from discover_core.work import progress, side_by_side

if TYPE_CHECKING:
    from discover_core.search.exclude import Excluder
    from discover_core.supplied.files import Supplier
    from discover_core.threader import Threader

log = logging.getLogger(__name__)

T = TypeVar("T")
_Helpers = tuple["Threader", "Excluder", "Supplier"]
Queries = Location | Mapping[str, str]
"""A FASTA file, or sequences by name."""


def _read(queries: Queries) -> list[Query]:
    if isinstance(queries, Mapping):
        return [make_query(name, text) for name, text in queries.items()]
    return read_queries(Path(queries))


def _supplier(options: Options, names: Sequence[str]) -> "Supplier":
    from discover_core.supplied.files import Supplier

    return Supplier(options.supplied, names, Path(options.sequence_database) if options.sequence_database else None)


def _prepare(queries: Sequence[Query], options: Options) -> _Helpers:
    from discover_core.search.exclude import Excluder
    from discover_core.threader import Threader

    names = [query.name for query in queries if not query.problem]
    threader, supplier = Threader(options), _supplier(options, names)
    if options.model:
        threader.check_builder()
    return threader, Excluder(options, threader.library, names), supplier


def _run(helpers: _Helpers, queries: Sequence[Query], finish: Callable[[Result], T]) -> Iterator[T]:
    """`finish` of each query's result, in order."""
    from discover_core.networks.hardware import serial_libraries

    threader, excluder, supplier = helpers

    def work(batch: list[Query], threads: int) -> list[T]:
        return list(map(finish, threader.thread(batch, excluder, supplier, threads)))

    with serial_libraries():
        done = side_by_side(work, threader.batches(queries), threader.options.threads)
        yield from progress(itertools.chain.from_iterable(done), "Queries", len(queries))


def thread(queries: Queries, options: Options | None = None) -> Iterator[Result]:
    """Each query's hits and model, in the queries' order. A bad query gives a result with an `error`."""
    options, batch = options or Options(), _read(queries)
    return _run(_prepare(batch, options), batch, lambda result: result)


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
        helpers = _prepare(list(usable.values()), options)
    with locked(out):
        for name in (SUMMARY, REPORT):
            (out / name).unlink(missing_ok=True)
        for query in batch:
            if query.name not in usable:
                write_result(out / folders[query.name], Result(query, error=query.problem), "")
        if usable:
            finished = _finish(list(usable.values()), helpers, {name: out / folders[name] for name in usable})
        rows = [summary_row(Result(q, error=q.problem), "") if q.problem else finished[q.name] for q in batch]
        write_run(out, rows, [query.name for query in batch], Path(options.library) if options.library else None)
    return rows


def _finish(queries: list[Query], helpers: _Helpers, folders: Mapping[str, Path]) -> dict[str, dict[str, object]]:
    threader, excluder, supplier = helpers
    options = threader.options
    # Paths count by what they hold, and the thread count changes no result.
    chosen = {k: v for k, v in vars(options).items() if k not in ("library", "exclude", "weights", "threads")}
    weights = options.bundle.fingerprint("template", "residue", "pair", *threader.settings.networks)
    shared = repr((chosen, options.bundle.name, weights, threader.library.fingerprint, code_fingerprint())).encode()
    keys = {
        q.name: digest(shared, repr((q, excluder.listed_for(q), supplier.fingerprint(q))).encode()) for q in queries
    }
    rows = {q.name: row for q in queries if (row := finished_row(folders[q.name], keys[q.name]))}
    if rows:
        log.info("Reusing the finished results of %d queries", len(rows))

    def write(result: Result) -> dict[str, object]:
        if result.error:
            log.error("%s: %s", result.query.name, result.error)
        return write_result(folders[result.query.name], result, keys[result.query.name])

    waiting = [query for query in queries if query.name not in rows]
    return rows | dict(zip((q.name for q in waiting), _run(helpers, waiting, write), strict=True))
