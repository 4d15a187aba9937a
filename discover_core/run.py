"""The stages in memory, for the command and the API: batches, workers, and a query's failures."""

import multiprocessing
import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from discover_core import stages
from discover_core.arrays import Ints
from discover_core.errors import DiscoverError
from discover_core.features.template import TemplateFeatures
from discover_core.library.index import Library
from discover_core.library.named import library_folder
from discover_core.methods.protocol import Aligner
from discover_core.options import Options
from discover_core.records import Alignment, Chain, Domain, Hit, Model, Outline, Query, Result
from discover_core.records.stages import BuildTemplate, Candidates, Prediction, Selection, Shortlist
from discover_core.search.exclude import Excluder
from discover_core.search.settings import Scan
from discover_core.supplied.files import Supplier
from discover_core.windows import windows
from discover_core.work import available_memory, progress
from discover_core.workers import Threads, in_order, in_worker_processes, in_worker_threads

if TYPE_CHECKING:
    from discover_core.networks.language_model import Embedding

T = TypeVar("T")
_BATCH_QUERIES, _BATCH_RESIDUES = 8, 2000
"""The most that share one reading of a large library. All their predictions are in memory at once."""
_WORTH_PROCESSES, _EACH_QUERY = 4000, 50
"""The residues, with so many added for each query, from which processes win back the seconds of their start."""
_PROCESS_MEMORY = 1.5e9
"""Bytes that are set aside for each worker process, and once more for what they share."""
_AHEAD = 8
"""So many batches for each worker may be finished before a caller who wants them in order has taken the first."""
_GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
"""Linux has one of these if it has a GPU: NVIDIA's, AMD's, or Windows' under WSL."""


def batches(lengths: Sequence[int], settings: Scan, templates: int, threads: int, on_gpu: bool = False) -> list[slice]:
    """Queries of these lengths in order, in the groups that stage 1 takes for a library of so many templates.

    Towards the end the groups shrink, so that the threads finish together. On a GPU the language model takes
    a group at once, which changes its rounding, so there the groups do not depend on the threads.
    """
    most, threads = _BATCH_QUERIES if on_gpu or settings.is_prefiltered(templates) else 1, 1 if on_gpu else threads
    starts, room, left = list[int](), 0, sum(lengths)
    for at, length in enumerate(lengths):
        if not starts or at - starts[-1] == most or length > room:
            starts.append(at)
            room = min(_BATCH_RESIDUES, left // (2 * threads - 1))
        room, left = room - length, left - length
    return list(map(slice, starts, [*starts[1:], len(lengths)]))


def _with_packing(domains: tuple[Domain, ...], model: Model | None) -> tuple[Domain, ...]:
    """With each domain's least mean error of the distances to another, if the model has those."""
    if model is None or (errors := model.distance_error) is None or len(domains) < 2:
        return domains

    def between(one: Domain, other: Domain) -> float:
        return float(errors[np.ix_(one.residues, other.residues)].mean(dtype=float))

    return tuple(
        replace(one, packing_error=min(between(one, other) for other in domains if other is not one)) for one in domains
    )


def result_of(prediction: Prediction, selection: Selection, options: Options, threads: int = 1) -> Result:
    """A query's hits, and its model if the options want one. If building fails, the hits are kept."""
    outlines = [Outline(w.features.secondary.argmax(axis=1), w.features.likely_contacts()) for w in prediction.windows]
    outline = Outline.joined(outlines, [window.first for window in prediction.windows])
    result = Result(
        prediction.query, selection.hits, depth=prediction.depth, outline=outline, domains=selection.domains
    )
    if not options.model:
        return result
    try:
        model = stages.build(
            prediction, selection, options.builder, options.protocol, options.seed, options.bundle, threads
        )
    except DiscoverError as error:
        return replace(result, error=str(error))
    return replace(result, model=model, domains=_with_packing(result.domains, model))


class _OneTemplate:
    """As much of a library as stage 2 and the judging stage use, for a structure that is in none."""

    def __init__(self, chain: Chain, features: TemplateFeatures) -> None:
        self.lengths, self.chain, self.features_of = np.array([len(chain)]), lambda _: chain, lambda _: features
        self.standing_for = lambda *_: chain


class Run:
    """Some queries under one set of options. The library and the networks are loaded when they are first needed."""

    def __init__(self, queries: Sequence[Query], options: Options) -> None:
        self.options, self.method, self.bundle = options, options.resolved_method(), options.bundle
        self._names = [query.name for query in queries if not query.problem]
        database = Path(options.sequence_database) if options.sequence_database else None
        self.supplier = Supplier(options.supplied, self._names, database)
        if options.model and options.builder == "modeller":
            from discover_core.modelling.modeller import check_installed

            check_installed()

    @cached_property
    def library(self) -> Library:
        """The library of the options, or the starter library."""
        return Library(library_folder(self.options), self.bundle, self.options.threads)

    @cached_property
    def excluder(self) -> Excluder:
        """The options' exclusions."""
        return Excluder(self.options, self.library, self._names)

    @cached_property
    def on_gpu(self) -> bool:
        """Whether the networks run on a GPU. A parent of worker processes should not import torch only to hear no."""
        device, has_none = (
            self.bundle.device,
            sys.platform == "linux" and not any(Path(one).exists() for one in _GPU_FILES),
        )
        if device == "cpu" or (device == "auto" and has_none):
            return False
        from discover_core.networks.hardware import best_device

        return best_device(device).type != "cpu"

    def _begin(
        self, query: Query, threads: int, embedded: "Mapping[str, Embedding]"
    ) -> tuple[Prediction, Ints] | Result:
        """A query's prediction and the templates that it may use; or its result, if it cannot be threaded."""
        if query.problem:
            return Result(query, error=query.problem)
        try:
            inputs = self.supplier.inputs(query)
        except DiscoverError as error:
            return Result(replace(query, problem=str(error)), error=str(error))
        if not len(allowed := self.excluder.allowed(query, threads)):
            return Result(query)
        return stages.predict(query, inputs, self.bundle, self.method.supplied, threads, embedded=embedded), allowed

    def search(self, prediction: Prediction, candidates: Candidates, allowed: Ints, threads: int = 1) -> Selection:
        """The stages from the shortlist to the selection."""
        return self._search(prediction, candidates, allowed, lambda: threads)

    def _search(self, prediction: Prediction, candidates: Candidates, allowed: Ints, threads: Threads) -> Selection:
        context = (self.library, self.method, self.bundle)
        aligned = stages.align(prediction, [candidates], *context, threads())
        judged = stages.judge(prediction, aligned, allowed, *context, threads())
        if self.method.domains:
            judged = stages.find_domains(prediction, judged, allowed, *context, threads())
        return stages.select(prediction.query, judged, self.method, self.options.top, self.options.max_templates)

    def _embedded(self, queries: Sequence[Query]) -> "dict[str, Embedding]":
        """On a GPU, the language model's view of all these queries' windows, by sequence."""
        from discover_core.networks.predict import predictor_for

        usable = [query.sequence for query in queries if self.on_gpu and not query.problem]
        pieces = [sequence[first:last] for sequence in usable for first, last in windows(len(sequence))]
        return predictor_for(self.bundle).embed(pieces) if pieces else {}

    def _batch(self, finish: Callable[[Result], T], queries: Sequence[Query], threads: Threads) -> list[T]:
        embedded = self._embedded(queries)
        begun = [self._begin(query, threads(), embedded) for query in queries]
        embedded.clear()
        ready = [one for one in begun if not isinstance(one, Result)]
        predictions, allowed = [one[0] for one in ready], [one[1] for one in ready]
        scanned = iter(stages.scan(predictions, allowed, self.library, self.method.scan, threads()))

        def result(prediction: Prediction, allowed: Ints) -> Result:
            selection = self._search(prediction, next(scanned), allowed, threads)
            return result_of(prediction, selection, self.options, threads())

        return [finish(one if isinstance(one, Result) else result(*one)) for one in begun]

    def _batch_in_process(self, finish: Callable[[Result], T], queries: Sequence[Query], threads: Threads) -> list[T]:
        from discover_core.networks.hardware import serial_libraries

        with serial_libraries():
            return self._batch(finish, queries, threads)

    def _processes(self, lengths: Sequence[int]) -> int:
        """How many worker processes are worth starting and fit the memory. If that is one, threads do the work."""
        is_small = sum(lengths) + _EACH_QUERY * len(lengths) < _WORTH_PROCESSES
        if is_small or self.on_gpu or multiprocessing.current_process().daemon:  # A daemon may have no children.
            return 1
        return int(max(min(self.options.threads, len(lengths), available_memory() / _PROCESS_MEMORY - 1), 1))

    def _finished(
        self, queries: Sequence[Query], finish: Callable[[Result], T], ordered: bool
    ) -> Generator[list[T], None, None]:
        lengths, cores = [len(query.sequence) for query in queries], self.options.threads
        spans = batches(lengths, self.method.scan, len(self.excluder.library), cores, self.on_gpu)
        groups, ahead = [queries[span] for span in spans], _AHEAD * cores
        if (processes := min(self._processes(lengths), len(groups))) > 1:
            self.bundle.fetch()
            task = partial(self._batch_in_process, finish)
            with closing(in_worker_processes(task, groups, processes, cores, ahead if ordered else None)) as done:
                yield from in_order(done) if ordered else (results for _, results in done)
            return
        from discover_core.networks.hardware import serial_libraries

        size = ahead if ordered else max(len(groups), 1)
        for some in (groups[at : at + size] for at in range(0, len(groups), size)):
            with (
                serial_libraries(),
                closing(in_worker_threads(partial(self._batch, finish), some, cores, cores)) as done,
            ):
                held = list(in_order(done)) if ordered else []
                yield from (results for _, results in done)
            yield from held

    def thread(
        self, queries: Sequence[Query], finish: Callable[[Result], T], *, ordered: bool = True
    ) -> Generator[T, None, None]:
        """Thread the queries, and give `finish(result)` for each. `finish` runs in a worker, so it must be picklable.

        If the results need not be `ordered`, each comes as soon as it is ready, and torch and BLAS may still be held to
        one thread while the caller has it. Closing the generator stops the workers.
        """
        with closing(self._finished(queries, finish, ordered)) as groups:
            yield from progress((one for group in groups for one in group), "Queries", len(queries))

    def predict_whole(self, query: Query) -> Prediction:
        """The prediction for `align` and `model`, which is not cut into windows."""
        inputs = self.supplier.inputs(query)
        return stages.predict(query, inputs, self.bundle, self.method.supplied, self.options.threads, whole=True)

    def align(self, prediction: Prediction, template: Chain, features: TemplateFeatures, aligner: Aligner) -> Hit:
        """Align to one structure and judge the alignment, as if it were a library's only template."""
        library, only = cast(Library, _OneTemplate(template, features)), np.zeros(1, int)
        candidates = Candidates((Shortlist(only, np.zeros(1), np.zeros(3)),))
        aligned = stages.align(prediction, [candidates], library, self.method, self.bundle, aligners=[aligner])
        return stages.judge(prediction, aligned, only, library, self.method, self.bundle).windows[0][0].hits[0]

    def model(self, prediction: Prediction, template: Chain, alignment: Alignment) -> Model:
        """Build a model that is held to one structure's conformation."""
        chosen, options = Selection((), ((BuildTemplate.holding(template, alignment),),)), self.options
        return cast(
            Model, stages.build(prediction, chosen, options.builder, options.protocol, options.seed, options.bundle)
        )
