"""What the benchmark scripts have in common. docs/figures.md describes the data folder and each script."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from discover_core import Chain, Options, build_library
from discover_core.features.catalogue import digest
from discover_core.features.query import QueryFeatures
from discover_core.formats.labels import read_labels
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.geometry import Array
from discover_core.threader import Threader

T = TypeVar("T")

SELF = 5
EXCLUDED_FROM = {"hard": 4, "very_hard": 3}
"""Relatives from this level up are excluded: family is 4, superfamily 3, fold 2."""


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options of every script."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("data", type=Path, help="the folder with scope40/, chains/, targets/ and homstrad/")
    result.add_argument("--labels", type=Path, required=True, help="scope40.tsv, with scope40_queries.tsv beside it")
    result.add_argument(
        "--work", type=Path, default=Path("results/benchmarks"), help="libraries and features are kept here"
    )
    result.add_argument("--language-model", default="650M")
    result.add_argument("--threads", type=int, default=Options().threads)
    return result


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def show(name: str, **figures: Any) -> None:
    """Print one line of figures as JSON."""
    print(
        name,
        json.dumps(json.loads(json.dumps(figures, default=float), parse_float=lambda x: round(float(x), 4))),
        flush=True,
    )


class Bench:
    """A library of the data folder, the test queries, and cached features."""

    def __init__(self, arguments: argparse.Namespace, templates: str = "scope40", **options: Any) -> None:
        self.data, self.work, folder = arguments.data, arguments.work, arguments.work / templates
        self.options = Options(
            library=folder, language_model=arguments.language_model, threads=arguments.threads, **options
        )
        if not folder.exists():
            build_library([self.data / templates / "pdb"], folder, self.options)
        self.threader = Threader(self.options)
        self.library, self.labels = self.threader.library, read_labels(arguments.labels)
        rows = read_table(arguments.labels.with_name("scope40_queries.tsv"), ["id", "split", "set"])
        self.queries = [(row["id"], row["set"]) for row in rows if row["split"] == "test"]
        self._weights = self.options.models.fingerprint("residue", "pair").encode()

    def variant(self, **options: Any) -> Threader:
        """A threader with other options."""
        return Threader(replace(self.options, **options))

    def native(self, name: str) -> Chain:
        """A SCOPe domain."""
        return read_chain(self.data / "scope40" / "pdb" / f"{name}.pdb")

    def features(self, sequence: str) -> QueryFeatures:
        """Predicted from the sequence alone, once."""
        path = self.work / "features" / f"{digest(self._weights, sequence.encode())}.npz"
        if not path.exists():
            self.threader.predict(sequence).save(path)
        return QueryFeatures.load(path)

    def kinship(self, query: str, templates: Iterable[str]) -> Array:
        """The level that each template shares with the query, or SELF."""
        return np.array([SELF if name == query else self.labels[query].shared(self.labels[name]) for name in templates])

    def allowed(self, query: str, excluded_from: int) -> Array:
        """The templates that are further from the query than this level."""
        return np.flatnonzero(self.kinship(query, self.library.names) < excluded_from)
