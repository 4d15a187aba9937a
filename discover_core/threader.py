"""One query's way through the stages. The command line, the API and the pipeline all go through here."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.features.predict import QueryPredictor, TemplateEncoder
from discover_core.features.query import QueryFeatures
from discover_core.geometry import Array
from discover_core.library.index import Library
from discover_core.library.starter import starter_folder
from discover_core.modelling import builder, modeller
from discover_core.modelling.restraints import Restraints, from_hits, held_to
from discover_core.options import Options
from discover_core.records import Alignment, Chain, Hit, Model, Query, Result
from discover_core.search import stage1, stage2
from discover_core.search.exclude import Excluder
from discover_core.search.judge import Judge


class Threader:
    """Holds the networks and the library, each loaded when it is first needed."""

    def __init__(self, options: Options) -> None:
        self.options, self.settings = options, options.resolved_settings()
        self.predict = QueryPredictor(options.models)

    @cached_property
    def library(self) -> Library:
        """The library of the options, or the starter library."""
        models, threads = self.options.models, self.options.threads
        return Library(Path(self.options.library or starter_folder(models, threads)), models, threads)

    @cached_property
    def judge(self) -> Judge:
        """The confidence model that goes with the language model."""
        return Judge.load(self.options.models.file("judge"))

    def check_builder(self) -> None:
        """Fail before any search if models cannot be built."""
        if self.options.builder == "modeller":
            modeller.check_installed()

    def shortlist(self, features: QueryFeatures, allowed: Array, threads: int = 1) -> stage1.Shortlist:
        """Stage 1."""
        return stage1.shortlist(features, self.library, allowed, self.settings, threads)

    def rank(self, features: QueryFeatures, shortlist: stage1.Shortlist, threads: int = 1) -> list[Hit]:
        """Stage 2, on the whole shortlist."""
        templates = [(self.library.chain(at), self.library.features_of(at)) for at in shortlist.templates]
        return stage2.rank(
            features,
            builder.sketch(features),
            templates,
            shortlist.z,
            shortlist.searched,
            self.settings,
            self.judge,
            threads,
        )

    def align(self, features: QueryFeatures, chain: Chain) -> Hit:
        """Stage 2 on one chain from outside the library."""
        template = (chain, TemplateEncoder(self.options.models)(chain))
        return stage2.rank(features, builder.sketch(features), [template], np.zeros(1), 1, self.settings, self.judge)[0]

    def _build(self, restraints: Restraints) -> Model | None:
        if not restraints.sources and (self.options.builder == "modeller" or not restraints.prediction):
            return None
        return (modeller if self.options.builder == "modeller" else builder).build(restraints, self.options.seed)

    def build(self, features: QueryFeatures, hits: Sequence[Hit]) -> Model | None:
        """A model from ranked hits, unless there is nothing to build from."""
        prediction = features if self.options.protocol == "predicted" else None
        return self._build(from_hits(features.sequence, hits, prediction)) if hits else None

    def build_held(self, chain: Chain, alignment: Alignment, features: QueryFeatures | None) -> Model | None:
        """A model that keeps one template's conformation."""
        return self._build(held_to(chain, alignment, features if self.options.protocol == "predicted" else None))

    def thread(self, query: Query, excluder: Excluder, threads: int = 1) -> Result:
        """Every stage. A query that cannot be threaded or built gets its error in the result."""
        if query.problem:
            return Result(query, error=query.problem)
        allowed = excluder.allowed(query, threads)
        if not len(allowed):
            return Result(query)
        features = self.predict(query.sequence)
        hits = self.rank(features, self.shortlist(features, allowed, threads), threads)
        reported = tuple(hits[: self.options.top])
        try:
            return Result(query, reported, self.build(features, hits) if self.options.model else None)
        except DiscoverError as error:
            return Result(query, reported, error=str(error))
