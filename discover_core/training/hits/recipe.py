"""From two labelled libraries to the bundle's `judge`. Predictions and lists are kept, so a second run resumes."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from discover_core import stages
from discover_core.arrays import Floats
from discover_core.features.query import QueryFeatures
from discover_core.networks.bundle import Bundle, digest
from discover_core.networks.weights import save_arrays
from discover_core.provenance import code_fingerprint
from discover_core.ranking.classifier import Classifier
from discover_core.ranking.parser import parse_domains, predicted_contacts
from discover_core.records import Query
from discover_core.records.inputs import Inputs
from discover_core.records.stages import Window
from discover_core.training.hits.domains import fit_parser
from discover_core.training.hits.fit import PARTS, WITHOUT_RELATIVE, Origins, fit_classifier
from discover_core.training.hits.lists import HitLists, hit_lists
from discover_core.training.hits.queries import FOLD, SEEN, Collection, TrainingQuery, training_queries
from discover_core.training.hits.validation import validation_table
from discover_core.work import each

log = logging.getLogger(__name__)

_IMPORTANCE = {"decoy": 1 / WITHOUT_RELATIVE, "fragment": 3, "repeat": 3}
"""By kind. A fragment's exact match is in few of its lists, and would be outweighed by a tag's, which is in all."""
_BALANCE = 0.2
"""A query counts less by this power of the number of its kind that share its fold."""


@dataclass
class Searcher:
    """Runs the bundle's networks and the search on training queries, and keeps the results under `work`."""

    bundle: Bundle
    work: Path

    def __post_init__(self) -> None:
        predicting = code_fingerprint("stages:predict")
        self._predictions = self.work / f"predictions-{self.bundle.fingerprint('residue', 'pair')}-{predicting}"
        code = code_fingerprint("training.hits.lists", "ranking.features", "methods.discover.log_odds", imports=False)
        self._lists = self._predictions / f"lists-{self.bundle.fingerprint('template')}-{code}"

    def window(self, query: TrainingQuery) -> Window:
        """The prediction, from the sequence alone."""
        path = self._predictions / digest(query.sequence.encode())
        if not path.exists():
            (window,) = stages.predict(Query("", query.sequence), Inputs(), self.bundle, 0, whole=True).windows
            window.features.save(path.with_suffix(".npz"))
            save_arrays({"sketch": window.sketch}, path)
        return Window(0, QueryFeatures.load(path.with_suffix(".npz")), load_file(path)["sketch"])

    def lists(self, query: TrainingQuery, parser: dict[str, Floats]) -> list[HitLists]:
        """Of each of the query's searches."""
        path = self._lists / (key := digest(query.kind.encode(), query.sequence.encode()))
        if not path.exists():
            window = self.window(query)
            found = hit_lists(query, window, parse_domains(predicted_contacts(window.features), parser), int(key, 16))
            arrays = {f"{at}.{name}": value for at, one in enumerate(found) for name, value in vars(one).items()}
            save_arrays(arrays, path)
        searches: dict[str, dict[str, Any]] = {}
        for name, values in sorted(load_file(path).items()):
            searches.setdefault(name.partition(".")[0], {})[name.partition(".")[2]] = values
        return [
            HitLists(**own | {name: own[name].item() for name in ("strangers", "finalists")})
            for own in searches.values()
        ]


def balance(queries: list[TrainingQuery]) -> Origins:
    """Each query's weight and part. The folds are dealt out to the parts by size, so that those are even."""
    folds = [
        (one.collection.by_scope, fold) if (fold := int(one.classes[:, FOLD].max())) >= 0 else at
        for at, one in enumerate(queries)
    ]
    sizes, numbers = Counter(zip(folds, (one.kind for one in queries), strict=True)), Counter(folds).most_common()
    order = {fold: at for at, (fold, _) in enumerate(numbers)}
    counts = np.array([sizes[fold, one.kind] for fold, one in zip(folds, queries, strict=True)])
    importance = counts**-_BALANCE * [_IMPORTANCE.get(one.kind, 1) for one in queries]
    parts, seen = [order[fold] % PARTS for fold in folds], [one.kind == SEEN for one in queries]
    return Origins(importance, np.array(parts), np.array(seen))


def fit_judge(domains: Collection, chains: Collection, count: int, bundle: Bundle, work: Path, threads: int) -> None:
    """Write the bundle's `judge`, from queries that are made of `count` cut domains."""
    queries, searcher = list(training_queries(domains, chains, count)), Searcher(bundle, work)
    contacts = list(each(lambda one: predicted_contacts(searcher.window(one).features), queries, threads, "Predicting"))
    parser = fit_parser(queries, contacts)
    searches = list(each(lambda one: searcher.lists(one, parser), queries, threads, "Searching"))
    sizes = list(map(len, searches))
    log.info("Fitting on %d searches of %d queries", sum(sizes), len(queries))
    every = [one for own in searches for one in own]
    weights, odds = fit_classifier(every, balance(queries).of_rows(list(map(np.ones, sizes))))
    whole = np.cumsum(sizes) - sizes
    kinds, classifier = [one.kind for one in queries], Classifier(weights)
    table = validation_table(kinds, [every[at] for at in whole], [odds[at] for at in whole], classifier)
    log.info("Cross-fitted, for the searches of whole queries:\n%s", table)
    save_arrays(weights | parser, bundle.file("judge"))
