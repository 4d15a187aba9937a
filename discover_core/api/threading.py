"""Threading many sequences against a library."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.api import results
from discover_core.api.arguments import Queries, as_queries
from discover_core.formats.results import Row, summary_row
from discover_core.library.index import locked
from discover_core.networks.bundle import digest
from discover_core.options import Location, Options
from discover_core.provenance import code_fingerprint
from discover_core.records import Query, Result
from discover_core.report.folder import Formatted, Request, RunFolder, formatted

if TYPE_CHECKING:
    from discover_core.run import Run

log = logging.getLogger(__name__)


def _start(queries: list[Query], options: Options) -> "Run":
    """A run whose library, exclusions and supplied files are known to be sound."""
    from discover_core.run import Run

    run = Run(queries, options)
    run.excluder  # noqa: B018
    return run


def _within_limits(result: Result, options: Options) -> Result:
    hits = tuple(hit for hit in result.hits if hit.passes(options.min_probability, options.max_evalue))
    domains = tuple(
        one
        if not one.hit or one.hit.passes(options.min_probability, options.max_evalue)
        else replace(one, hit=next((hit for hit in hits if hit.domain == one.number), None))
        for one in result.domains
    )
    return replace(result, hits=hits, domains=domains, filtered=len(result.hits) - len(hits))


def _public(options: Options, result: Result) -> results.Result:
    result = _within_limits(result, options)
    return results.Result(**{field.name: getattr(result, field.name) for field in fields(result)})


def _formatted(options: Options, result: Result) -> Formatted:
    return formatted(_within_limits(result, options))


def thread(queries: Queries, options: Options | None = None) -> Iterator[results.Result]:
    """Find each sequence's templates, align it to them and build a model.

    Args:
        queries: A file's path, FASTA text, one sequence, sequences by name, or any number of sequences. Each sequence
            is a str or Biopython's Seq or SeqRecord.
        options: The library, the method and the rest.

    Yields:
        A `Result` for each query, in their order. One that cannot be threaded has an `error`, and the others go on.
    """
    options, batch = options or Options(), as_queries(queries)
    return _start(batch, options).thread(batch, partial(_public, options))


def _requests(run: "Run", queries: list[Query]) -> dict[str, Request]:
    """What each query's result would be made from. Files count by what they hold, and no result depends on threads."""
    options, bundle = run.options, run.bundle
    weights = bundle.fingerprint("template", "residue", "pair", "judge", "disorder", *run.method.align.networks)
    exclusions = (options.max_identity, options.before, options.keep_undated)
    reported = (options.top, options.min_probability, options.max_evalue)
    own_weights = weights if bundle.weights != Options.weights else ""
    search = repr((run.method.settings(), reported, exclusions, bundle.size, own_weights, run.library.fingerprint))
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
    options, batch, out = options or Options(), as_queries(queries), Path(out)
    source = f"{queries}: " if isinstance(queries, str | PathLike) and os.path.exists(queries) else ""
    usable = [query for query in batch if not query.problem]
    for query in batch:
        if query.problem:
            log.error("%s%s: %s", source, query.name, query.problem)
    names, rows = [query.name for query in usable], dict[str, Row]()
    run = _start(usable, options) if usable else None
    with locked(out):
        folder = RunFolder(out, names, overwrite)
        if run:
            folder.check_library(names, run.library.folder if options.library else None, run.library.fingerprint)
            requests = _requests(run, usable)
            rows = {name: folder.row(name) for name in names if folder.is_finished(name, requests[name])}
            if rows:
                log.info("Reusing the finished results of %d queries", len(rows))
            if waiting := [query for query in usable if query.name not in rows]:
                with closing(run.thread(waiting, partial(_formatted, options), ordered=False)) as finished:
                    for result in finished:
                        if result.error:
                            log.error("%s: %s", result.query.name, result.error)
                        rows[result.query.name] = folder.write(result, requests[result.query.name])
        ordered = [summary_row(Result(q, error=q.problem), "") if q.problem else rows[q.name] for q in batch]
        folder.finish(ordered)
    return ordered
