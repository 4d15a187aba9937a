"""One query's way through the stages. The command line, the API and the pipeline all go through here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.features.query import QueryFeatures
from discover_core.library.index import Library
from discover_core.library.starter import starter_folder
from discover_core.modelling import builder, joining, modeller
from discover_core.modelling.restraints import Restraints, from_hits, held_to
from discover_core.networks.predict import QueryPredictor, TemplateEncoder
from discover_core.options import Options
from discover_core.ranking import domains
from discover_core.records import Alignment, Chain, Hit, Model, Outline, Query, Result
from discover_core.records.inputs import Inputs
from discover_core.search import stage1, stage2
from discover_core.search.exclude import Excluder
from discover_core.search.shortlist import BATCH, Shortlist, is_prefiltered, rough_scores, scan, shortlist
from discover_core.supplied.blend import with_inputs
from discover_core.supplied.files import Supplier
from discover_core.supplied.msa import effective_depth

_FURTHER_SHORTLIST = 30
"""How many templates reach stage 2 for each further domain."""
_BATCH_RESIDUES = 2000


class Window(NamedTuple):
    """A stretch of a query that is threaded by itself. Most queries are one window."""

    features: QueryFeatures
    inputs: Inputs


def cut(sequence: str, inputs: Inputs) -> list[tuple[str, Inputs]]:
    """Each window's sequence and inputs."""
    return [(sequence[first:last], inputs.part(first, last)) for first, last in domains.windows(len(sequence))]


class _Begun(NamedTuple):
    """A query that is ready for stage 1."""

    query: Query
    allowed: Array
    windows: list[Window]


class Threader:
    """Holds the networks and the library, each loaded when it is first needed."""

    def __init__(self, options: Options) -> None:
        self.options, self.settings = options, options.resolved_settings()
        self.bundle = options.bundle
        self.predict = QueryPredictor(self.bundle)

    @cached_property
    def library(self) -> Library:
        """The library of the options, or the starter library."""
        bundle, threads = self.bundle, self.options.threads
        return Library(Path(self.options.library or starter_folder(bundle, threads)), bundle, threads)

    def check_builder(self) -> None:
        """Fail before any search if models cannot be built."""
        if self.options.builder == "modeller":
            modeller.check_installed()

    def features(self, sequence: str, inputs: Inputs) -> QueryFeatures:
        """The predictions, with the user's own."""
        return with_inputs(self.predict(sequence, inputs.msa), inputs, self.settings.supplied)

    def shortlist(
        self, features: QueryFeatures, allowed: Array, threads: int = 1, most: int = 0, rough: Array | None = None
    ) -> Shortlist:
        """Stage 1: as many templates as the settings say, or `most`."""
        scanned = scan(features, self.library, allowed, self.settings, threads, rough=rough)
        return shortlist([scanned], most or self.settings.shortlist, len(allowed))

    def rank(self, features: QueryFeatures, sketch: Array, shortlist: Shortlist, threads: int = 1) -> list[Hit]:
        """Stage 2, on the whole shortlist."""
        templates = [(self.library.chain(at), self.library.features_of(at)) for at in shortlist.templates]
        return stage2.rank(
            features, sketch, templates, shortlist.z, shortlist.searched, self.settings, self.bundle, threads
        )

    def search(self, features: QueryFeatures, shortlist: Shortlist, allowed: Array, threads: int = 1) -> list[Hit]:
        """Stage 2, and then both stages again on the stretches that may be further domains."""
        sketch = builder.sketch(features)

        def search_part(first: int, last: int) -> list[Hit]:
            part = features.part(first, last)
            best = self.shortlist(part, allowed, threads, _FURTHER_SHORTLIST)
            return self.rank(part, sketch[first:last], best, threads)

        def locate(hit: Hit, first: int) -> Array:
            scorer = stage1.Scorer.of(features.part(first, first + len(hit.alignment.query)), self.settings)
            return scorer.align(hit.template, self.library.features_of(self.library.places[hit.template.name]))[1][:, 0]

        hits = self.rank(features, sketch, shortlist, threads)
        further = domains.further_hits(hits, search_part, locate) if self.settings.domains and hits else []
        hits += [domains.lifted(hit, features.sequence, at, hits[0].score) for hit, at in further]
        return domains.pooled(hits, self.settings.domains)

    def align(self, features: QueryFeatures, chain: Chain) -> Hit:
        """Stage 2 on one chain from outside the library."""
        template = (chain, TemplateEncoder(self.bundle)(chain))
        return stage2.rank(features, builder.sketch(features), [template], np.zeros(1), 1, self.settings, self.bundle)[
            0
        ]

    def _build(self, restraints: Restraints) -> Model | None:
        if not restraints.sources and (self.options.builder == "modeller" or not restraints.prediction):
            return None
        return (modeller if self.options.builder == "modeller" else builder).build(restraints, self.options.seed)

    def build(self, features: QueryFeatures | None, hits: Sequence[Hit]) -> Model | None:
        """A model from ranked hits, unless there is nothing to build from."""
        prediction, most = features if self.options.protocol == "predicted" else None, self.options.max_templates
        return self._build(from_hits(hits[0].alignment.query, hits, prediction, most)) if hits else None

    def build_held(self, chain: Chain, alignment: Alignment, features: QueryFeatures | None) -> Model | None:
        """A model that keeps one template's conformation."""
        return self._build(held_to(chain, alignment, features if self.options.protocol == "predicted" else None))

    def _conclude(self, query: Query, window: Window, hits: Sequence[Hit]) -> Result:
        features, inputs = window
        depth = None if inputs.msa is None else effective_depth(inputs.msa)
        outline = Outline(features.secondary.argmax(axis=1), features.likely_contacts())
        result = Result(query, domains.reported(hits, self.options.top), depth=depth, outline=outline)
        try:
            return replace(result, model=self.build(features, hits) if self.options.model else None)
        except DiscoverError as error:
            return replace(result, error=str(error))

    def conclude(self, query: Query, windows: Sequence[Window], found: Sequence[Sequence[Hit]]) -> Result:
        """Build the model from each window's hits. If that fails, the hits are kept."""
        parts = [self._conclude(query, *one) for one in zip(windows, found, strict=True)]
        if len(parts) == 1:
            return parts[0]
        offsets = domains.window_starts(len(query.sequence))
        hits = domains.joined([part.hits for part in parts], query.sequence, self.settings.domains)
        models = [part.model for part in parts if part.model]
        return Result(
            query,
            domains.reported(hits, self.options.top),
            joining.join(query.sequence, models, offsets, self.options.seed) if len(models) == len(parts) else None,
            next((part.error for part in parts if part.error), ""),
            parts[0].depth,
            Outline.joined([part.outline for part in parts if part.outline], offsets),
        )

    def _begin(self, query: Query, excluder: Excluder, supplier: Supplier, threads: int) -> _Begun | Result:
        if query.problem:
            return Result(query, error=query.problem)
        try:
            inputs = supplier.inputs(query)
        except DiscoverError as error:
            return Result(replace(query, problem=str(error)), error=str(error))
        allowed = excluder.allowed(query, threads)
        if not len(allowed):
            return Result(query)
        return _Begun(query, allowed, [Window(self.features(*part), part[1]) for part in cut(query.sequence, inputs)])

    def batches(self, queries: Sequence[Query]) -> list[list[Query]]:
        """The queries in order, in groups that share one reading of a large library.

        Towards the end the groups shrink, so that the threads finish together.
        """
        most = BATCH if is_prefiltered(self.settings, len(self.library)) else 1
        groups, room, left = list[list[Query]](), 0, sum(len(query.sequence) for query in queries)
        for query in queries:
            if not groups or len(groups[-1]) == most or len(query.sequence) > room:
                groups.append([])
                room = min(_BATCH_RESIDUES, left // (2 * self.options.threads - 1))
            groups[-1].append(query)
            room, left = room - len(query.sequence), left - len(query.sequence)
        return groups

    def thread(
        self, queries: Sequence[Query], excluder: Excluder, supplier: Supplier, threads: int = 1
    ) -> Iterator[Result]:
        """Every stage, for one of `batches`. A query that cannot be threaded or built gets its error in its result."""
        begun = [self._begin(query, excluder, supplier, threads) for query in queries]
        large = [one for one in begun if isinstance(one, _Begun) and is_prefiltered(self.settings, len(one.allowed))]
        windows = [window.features for one in large for window in one.windows]
        rough = dict(zip(windows, rough_scores(windows, self.library, self.settings, threads), strict=True))
        for one in begun:
            if isinstance(one, Result):
                yield one
                continue
            found = []
            for features, _ in one.windows:
                best = self.shortlist(features, one.allowed, threads, rough=rough.get(features))
                found.append(self.search(features, best, one.allowed, threads))
            yield self.conclude(one.query, one.windows, found)
