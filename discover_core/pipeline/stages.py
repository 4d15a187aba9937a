"""Each stage reads a shard of the target sheet and the earlier stages' files, and writes its own."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from discover_core.api import for_queries
from discover_core.features.query import QueryFeatures
from discover_core.formats.files import read_bytes, staged, write_text
from discover_core.formats.results import SUMMARY_COLUMNS
from discover_core.formats.tables import format_table
from discover_core.formats.targets import Target
from discover_core.records import Alignment, Hit, Query, Result
from discover_core.report.folder import SUMMARY, folder_names, write_result
from discover_core.search.exclude import Excluder
from discover_core.search.stage1 import Shortlist
from discover_core.threader import Threader

T = TypeVar("T")
_NUMBERS = [field.name for field in fields(Hit) if field.type is float]


@dataclass
class Shard:
    """Some targets, and the threader that works on them. No stage here looks at a native structure."""

    targets: list[Target]
    threader: Threader

    def __post_init__(self) -> None:
        self.folders = folder_names([target.query.name for target in self.targets])
        self.queries = [target.query for target in self.targets]

    def _each(self, work: Callable[[Query, int], T]) -> dict[str, T]:
        results = for_queries(work, self.queries, self.threader.options.threads)
        return dict(zip((query.name for query in self.queries), results, strict=True))

    def _features_file(self, folder: Path, query: Query) -> Path:
        return folder / f"{self.folders[query.name]}.npz"

    def features(self, out: Path) -> None:
        """Predict each target's features."""
        with staged(out) as draft:
            draft.mkdir()
            self._each(lambda query, _: self.threader.predict(query.sequence).save(self._features_file(draft, query)))

    def shortlist(self, features: Path, out: Path) -> None:
        """Exclusion and stage 1."""
        excluder = Excluder(self.threader.options, self.threader.library, [query.name for query in self.queries])

        def work(query: Query, threads: int) -> dict[str, Any]:
            predicted = QueryFeatures.load(self._features_file(features, query))
            best = self.threader.shortlist(predicted, excluder.allowed(query, threads), threads)
            return {"templates": best.templates.tolist(), "z": best.z.tolist(), "searched": best.searched}

        write_text(out, json.dumps(self._each(work)))

    def rank(self, features: Path, shortlists: Path, out: Path) -> None:
        """Stage 2."""
        stored = json.loads(read_bytes(shortlists))
        places = {name: at for at, name in enumerate(self.threader.library.names)}

        def work(query: Query, threads: int) -> list[dict[str, Any]]:
            one = stored[query.name]
            shortlist = Shortlist(np.array(one["templates"], dtype=int), np.array(one["z"]), one["searched"])
            return [
                {
                    "template": places[hit.template.name],
                    "pairs": hit.alignment.pairs.tolist(),
                    "reliability": hit.reliability.tolist(),
                }
                | {name: getattr(hit, name) for name in _NUMBERS}
                for hit in self.threader.rank(
                    QueryFeatures.load(self._features_file(features, query)), shortlist, threads
                )
            ]

        write_text(out, json.dumps(self._each(work)))

    def load_hits(self, query: Query, stored: list[dict[str, Any]]) -> list[Hit]:
        """Hits from one query's part of what `rank` wrote."""
        hits = []
        for one in stored:
            chain = self.threader.library.chain(one["template"])
            alignment = Alignment(query.sequence, chain.sequence, np.array(one["pairs"], dtype=int).reshape(-1, 2))
            hits.append(
                Hit(
                    chain, alignment, reliability=np.array(one["reliability"]), **{name: one[name] for name in _NUMBERS}
                )
            )
        return hits

    def build(self, features: Path, ranked: Path, out: Path) -> None:
        """Build the models, and write what `discover thread` would."""
        stored = json.loads(read_bytes(ranked))
        self.threader.check_builder()
        with staged(out) as draft:

            def work(query: Query, _: int) -> dict[str, object]:
                hits = self.load_hits(query, stored[query.name])
                model = self.threader.build(QueryFeatures.load(self._features_file(features, query)), hits)
                return write_result(
                    draft / self.folders[query.name], Result(query, tuple(hits[: self.threader.options.top]), model), ""
                )

            write_text(draft / SUMMARY, format_table(SUMMARY_COLUMNS, self._each(work).values()))
