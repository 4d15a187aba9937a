"""Threading many sequences against a library."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.formats.fasta import make_query, read_queries
from discover_core.formats.results import summary_row
from discover_core.library.index import locked
from discover_core.networks.bundle import digest
from discover_core.options import Location, Options
from discover_core.provenance import code_fingerprint
from discover_core.records import Query, Result
from discover_core.report.folder import Request, Row, RunFolder

if TYPE_CHECKING:
    from discover_core.run import Run

log = logging.getLogger(__name__)

Queries = Location | Mapping[str, str]
"""A FASTA file, or sequences by name."""


def _read(queries: Queries) -> list[Query]:
    if isinstance(queries, Mapping):
        return [make_query(name, text) for name, text in queries.items()]
    return read_queries(Path(queries))


def _start(queries: list[Query], options: Options) -> "Run":
    """A run whose library, exclusions and supplied files are known to be sound."""
    from discover_core.run import Run

    run = Run(queries, options)
    run.excluder  # noqa: B018
    return run


def thread(queries: Queries, options: Options | None = None) -> Iterator[Result]:
    """Find each sequence's templates, align it to them and build a model.

    `queries` is a FASTA file, or sequences by name. Yields a `Result` for each, in their order, with its `status`, its
    `hits`, best first, and its `model`. A query that cannot be threaded gets an `error`, and the others go on.
    """
    batch = _read(queries)
    return _start(batch, options or Options()).thread(batch, lambda result: result)


def _requests(run: "Run", queries: list[Query]) -> dict[str, Request]:
    """What each query's result would be made from. Files count by what they hold, and no result depends on threads."""
    options, bundle = run.options, run.bundle
    weights = bundle.fingerprint("template", "residue", "pair", "judge", *run.method.align.networks)
    exclusions = (options.max_identity, options.before, options.keep_undated)
    own_weights = weights if bundle.weights != Options.weights else ""
    search = repr((run.method.settings(), options.top, exclusions, bundle.size, own_weights, run.library.fingerprint))
    model = repr((options.builder, options.protocol, options.max_templates, options.seed)) if options.model else ""
    version = digest(weights.encode(), code_fingerprint("api.threading", "methods.*").encode())

    def request(query: Query) -> Request:
        own = repr((query.sequence, run.excluder.listed_for(query), run.supplier.fingerprint(query)))
        return Request(
            digest(search.encode(), own.encode()), model, digest(version.encode(), query.description.encode())
        )

    return {query.name: request(query) for query in queries}


def thread_to_folder(
    queries: Queries, out: Location, options: Options | None = None, *, overwrite: bool = False
) -> list[Row]:
    """Write what `discover thread` writes into the folder `out`, beside the queries that it holds already.

    Finished results are reused. A run that would replace another result, a changed file or a file that is not ours is
    refused before any work, unless `overwrite` is set. Returns these queries' rows of summary.tsv, as dictionaries.
    """
    options, batch, out = options or Options(), _read(queries), Path(out)
    usable = [query for query in batch if not query.problem]
    for query in batch:
        if query.problem:
            log.error("%s%s: %s", "" if isinstance(queries, Mapping) else f"{queries}: ", query.name, query.problem)
    names, rows = [query.name for query in usable], dict[str, Row]()
    run = _start(usable, options) if usable else None
    with locked(out):
        folder = RunFolder(out, names, overwrite)
        if run:
            folder.check_library(names, Path(options.library) if options.library else None, run.library.fingerprint)
            requests = _requests(run, usable)
            rows = {name: folder.row(name) for name in names if folder.is_finished(name, requests[name])}
            if rows:
                log.info("Reusing the finished results of %d queries", len(rows))

            def write(result: Result) -> tuple[str, Row]:
                if result.error:
                    log.error("%s: %s", result.query.name, result.error)
                return result.query.name, folder.write(result, requests[result.query.name])

            if waiting := [query for query in usable if query.name not in rows]:
                rows |= dict(run.thread(waiting, write))
        ordered = [summary_row(Result(q, error=q.problem), "") if q.problem else rows[q.name] for q in batch]
        folder.finish(ordered)
    return ordered
