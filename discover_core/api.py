"""The Python interface. It mirrors the command line. Slow imports wait until the input has been checked."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar, Unpack

from discover_core.errors import DiscoverError
from discover_core.features.catalogue import code_fingerprint, digest
from discover_core.formats.fasta import make_query, read_queries
from discover_core.formats.labels import read_label_texts
from discover_core.formats.results import summary_row
from discover_core.formats.structure import read_chain
from discover_core.library import build
from discover_core.library.annotations import Annotations
from discover_core.library.build import BuildReport
from discover_core.library.index import locked
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures, refusal
from discover_core.options import Location, Options
from discover_core.records import Chain, Hit, Model, Query, Result
from discover_core.report import export as exporting
from discover_core.report.folder import REPORT, SUMMARY, finished_row, folder_names, library_of, write_result, write_run
from discover_core.work import progress, side_by_side

if TYPE_CHECKING:
    from discover_core.evaluation.score import Scores
    from discover_core.features.query import QueryFeatures
    from discover_core.features.supplied import Supplier
    from discover_core.search.exclude import Excluder
    from discover_core.threader import Threader

log = logging.getLogger(__name__)

_LONGEST_PAIRED = 2000
T = TypeVar("T")
_Helpers = tuple["Threader", "Excluder", "Supplier"]
Queries = Location | Mapping[str, str]
"""A FASTA file, or sequences by name."""


def _read(queries: Queries) -> list[Query]:
    if isinstance(queries, Mapping):
        return [make_query(name, text) for name, text in queries.items()]
    return read_queries(Path(queries))


def _supplier(options: Options, names: Sequence[str]) -> "Supplier":
    from discover_core.features.supplied import Supplier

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
    from discover_core.features.hardware import serial_libraries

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
    weights = options.models.fingerprint("template", "residue", "pair", *threader.settings.networks)
    shared = repr((chosen, options.models.name, weights, threader.library.fingerprint, code_fingerprint())).encode()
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


def export(
    run: Location,
    format: str,
    out: Location,
    *,
    top: int | None = None,
    min_probability: float | None = None,
    library: Location | None = None,
) -> int:
    """Write a finished run's hits for another program. Returns the number of queries."""
    options, recorded = Options(), library_of(Path(run))
    structures = Structures(Path(library or recorded or starter_folder(options.models, options.threads)))
    return exporting.export(Path(run), format, Path(out), structures, top, min_probability)


def _one_pair(sequence: str, structure: Location, options: Options | None) -> tuple["Threader", Query, Chain]:
    query, chain = make_query("query", sequence), read_chain(structure)
    if query.problem:
        raise DiscoverError(f"the query: {query.problem}")
    if len(query.sequence) > _LONGEST_PAIRED:
        raise DiscoverError(f"the query: for one structure the limit is {_LONGEST_PAIRED:,} residues; cut out a part")
    if reason := refusal(chain):
        raise DiscoverError(f"{structure}: {reason}")
    from discover_core.threader import Threader

    return Threader(options or Options()), query, chain


def _features(threader: "Threader", query: Query) -> "QueryFeatures":
    return threader.features(query.sequence, _supplier(threader.options, [query.name]).inputs(query))


def align(sequence: str, structure: Location, options: Options | None = None) -> Hit:
    """Align a sequence to FILE or FILE:CHAIN. The E-value is that of a library of one."""
    threader, query, chain = _one_pair(sequence, structure, options)
    from discover_core.features.hardware import serial_libraries

    with serial_libraries():
        return threader.align(_features(threader, query), chain)


def model(
    sequence: str, structure: Location, alignment: Location | None = None, options: Options | None = None
) -> Model:
    """A model held to one structure's conformation, through our alignment or a two-row aligned FASTA file."""
    threader, query, chain = _one_pair(sequence, structure, options)
    threader.check_builder()
    from discover_core.features.hardware import serial_libraries
    from discover_core.features.pairing import fit_alignment

    with serial_libraries():
        given = fit_alignment(Path(alignment), query.sequence, chain) if alignment else None
        features = None if given and threader.options.protocol == "template" else _features(threader, query)
        chosen = given or (features and threader.align(features, chain).alignment)
        built = threader.build_held(chain, chosen, features) if chosen and len(chosen.pairs) >= 3 else None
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


class Known(TypedDict, total=False):
    """What a library can be told of its templates, as by the command's options of these names."""

    labels: Location | None
    profiles: Location | None
    predicted: bool


def _annotations(
    labels: Location | None = None, profiles: Location | None = None, predicted: bool = False
) -> Annotations:
    return Annotations(
        read_label_texts(Path(labels)) if labels else {}, Path(profiles) if profiles else None, predicted
    )


def build_library(
    sources: Iterable[Location],
    library: Location,
    options: Options | None = None,
    **known: Unpack[Known],
) -> BuildReport:
    """Make a library from structure files, and from folders and tar archives of them."""
    options, annotations = options or Options(), _annotations(**known)
    return build.build(list(map(Path, sources)), Path(library), annotations, options.models, options.threads)


def add_to_library(
    library: Location,
    sources: Iterable[Location],
    options: Options | None = None,
    **known: Unpack[Known],
) -> BuildReport:
    """Extend a library."""
    options, annotations = options or Options(), _annotations(**known)
    return build.add(Path(library), list(map(Path, sources)), annotations, options.models, options.threads)


def download_library(name: Location, library: Location, options: Options | None = None) -> BuildReport:
    """Make a library from `scope40`, `cath40`, or a file of PDB ids."""
    options = options or Options()
    return build.from_download(str(name), Path(library), options.models, options.threads)
