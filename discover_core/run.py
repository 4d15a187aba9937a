"""The stages in memory, for the command and the API: batches, threads, and a query's failures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeVar, cast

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
from discover_core.work import progress, side_by_side

T = TypeVar("T")
_BATCH_QUERIES, _BATCH_RESIDUES = 8, 2000
"""The most that share one reading of a large library. All their predictions are in memory at once."""


def batches(lengths: Sequence[int], settings: Scan, templates: int, threads: int) -> list[slice]:
    """Queries of these lengths in order, in the groups that stage 1 takes for a library of so many templates.

    Towards the end the groups shrink, so that the threads finish together.
    """
    most = _BATCH_QUERIES if settings.is_prefiltered(templates) else 1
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


def result_of(prediction: Prediction, selection: Selection, options: Options) -> Result:
    """A query's hits, and its model if the options want one. If building fails, the hits are kept."""
    outlines = [Outline(w.features.secondary.argmax(axis=1), w.features.likely_contacts()) for w in prediction.windows]
    outline = Outline.joined(outlines, [window.first for window in prediction.windows])
    result = Result(
        prediction.query, selection.hits, depth=prediction.depth, outline=outline, domains=selection.domains
    )
    if not options.model:
        return result
    try:
        model = stages.build(prediction, selection, options.builder, options.protocol, options.seed, options.bundle)
    except DiscoverError as error:
        return replace(result, error=str(error))
    return replace(result, model=model, domains=_with_packing(result.domains, model))


class _OneTemplate:
    """As much of a library as stage 2 and the judging stage use, for a structure that is in none."""

    def __init__(self, chain: Chain, features: TemplateFeatures) -> None:
        self.lengths, self.chain, self.features_of = np.array([len(chain)]), lambda _: chain, lambda _: features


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

    def _begin(self, query: Query, threads: int) -> tuple[Prediction, Ints] | Result:
        """A query's prediction and the templates that it may use; or its result, if it cannot be threaded."""
        if query.problem:
            return Result(query, error=query.problem)
        try:
            inputs = self.supplier.inputs(query)
        except DiscoverError as error:
            return Result(replace(query, problem=str(error)), error=str(error))
        if not len(allowed := self.excluder.allowed(query, threads)):
            return Result(query)
        return stages.predict(query, inputs, self.bundle, self.method.supplied), allowed

    def search(self, prediction: Prediction, candidates: Candidates, allowed: Ints, threads: int = 1) -> Selection:
        """The stages from the shortlist to the selection."""
        context = (self.library, self.method, self.bundle, threads)
        aligned = stages.align(prediction, [candidates], *context)
        judged = stages.judge(prediction, aligned, allowed, *context)
        if self.method.domains:
            judged = stages.find_domains(prediction, judged, allowed, *context)
        return stages.select(prediction.query, judged, self.method, self.options.top, self.options.max_templates)

    def _batch(self, queries: Sequence[Query], threads: int) -> Iterator[Result]:
        begun = [self._begin(query, threads) for query in queries]
        ready = [one for one in begun if not isinstance(one, Result)]
        predictions, allowed = [one[0] for one in ready], [one[1] for one in ready]
        scanned = iter(stages.scan(predictions, allowed, self.library, self.method.scan, threads))
        for one in begun:
            if isinstance(one, Result):
                yield one
            else:
                yield result_of(one[0], self.search(one[0], next(scanned), one[1], threads), self.options)

    def thread(self, queries: Sequence[Query], finish: Callable[[Result], T]) -> Iterator[T]:
        """Thread the queries, and give `finish(result)` for each in order. `finish` runs in the worker's thread."""
        from discover_core.networks.hardware import serial_libraries

        lengths, threads = [len(query.sequence) for query in queries], self.options.threads
        groups = [queries[span] for span in batches(lengths, self.method.scan, len(self.excluder.library), threads)]
        with serial_libraries():
            done = side_by_side(lambda group, own: list(map(finish, self._batch(group, own))), groups, threads)
            yield from progress(chain.from_iterable(done), "Queries", len(queries))

    def predict_whole(self, query: Query) -> Prediction:
        """The prediction for `align` and `model`, which is not cut into windows."""
        return stages.predict(query, self.supplier.inputs(query), self.bundle, self.method.supplied, whole=True)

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
