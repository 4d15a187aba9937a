"""What the benchmark scripts have in common. docs/figures.md describes the data folder and each script."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from discover_core import Chain, Hit, Options, Query, align, build_library, stages
from discover_core.arrays import Ints
from discover_core.features.query import QueryFeatures
from discover_core.formats.labels import read_labels, shared_levels
from discover_core.formats.structure import read_chain
from discover_core.formats.tables import read_table
from discover_core.records.inputs import Inputs
from discover_core.records.stages import Candidates, Prediction, Selection
from discover_core.run import Run

T = TypeVar("T")

EXCLUDED_FROM = {"hard": 4, "very_hard": 3}
"""Relatives from this level up are excluded: family is 4, superfamily 3, fold 2."""


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options of every script."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("data", type=Path, help="the folder with scope40/, chains/, targets/ and homstrad/")
    result.add_argument("--labels", type=Path, required=True, help="scope40.tsv, with scope40_queries.tsv beside it")
    result.add_argument("--work", type=Path, default=Path("results/benchmarks"), help="libraries are kept here")
    result.add_argument("--language-model", default="650M")
    result.add_argument("--threads", type=int, default=Options().threads)
    return result


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_python(
    *words: object, cwd: Path | None = None, **environment: str
) -> tuple[subprocess.CompletedProcess[str], float]:
    """A program that must succeed, and its seconds from start to exit."""
    command, env = [sys.executable, *map(str, words)], os.environ | environment
    done, seconds = timed(
        lambda: subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    )
    assert not done.returncode, done.stderr
    return done, seconds


def status_megabytes(field: str) -> float:
    """One of the sizes that Linux gives for this process."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def _measured(work: Callable[..., object], *arguments: Any) -> dict[str, float]:
    return {"seconds": timed(lambda: work(*arguments))[1], "process_mb": status_megabytes("VmHWM")}


def in_new_process(work: Callable[..., object], *arguments: Any) -> dict[str, float]:
    """The seconds and the peak memory of a call in a process of its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def show(name: str, **figures: Any) -> None:
    """Print one line of figures as JSON."""
    print(
        name,
        json.dumps(json.loads(json.dumps(figures, default=float), parse_float=lambda x: round(float(x), 4))),
        flush=True,
    )


def scan(run: Run, prediction: Prediction, allowed: Ints, threads: int = 1) -> Candidates:
    """Stage 1 for one query."""
    return stages.scan([prediction], [allowed], run.library, run.method.scan, threads)[0]


class Bench:
    """A library of the data folder, the test queries."""

    def __init__(self, arguments: argparse.Namespace, templates: str = "scope40", **options: Any) -> None:
        self.data, self.work, folder = arguments.data, arguments.work, arguments.work / templates
        self.options = Options(
            library=folder, language_model=arguments.language_model, threads=arguments.threads, **options
        )
        self.profiles = self.data / templates / "features"
        if not folder.exists():
            build_library([self.data / templates / "pdb"], folder, self.options)
        self.run = self.variant()
        self.library, self.labels = self.run.library, read_labels(arguments.labels)
        rows = read_table(arguments.labels.with_name("scope40_queries.tsv"), ["id", "split", "set"])
        self.queries = [(row["id"], row["set"]) for row in rows if row["split"] == "test"]
        self.predict = lru_cache(8)(self._predict)

    def variant(self, **options: Any) -> Run:
        """The stages under other options."""
        return Run([], replace(self.options, **options))

    def native(self, name: str) -> Chain:
        """A SCOPe domain."""
        return read_chain(self.data / "scope40" / "pdb" / f"{name}.pdb")

    def _predict(self, sequence: str) -> Prediction:
        return stages.predict(Query("query", sequence), Inputs(), self.options.bundle, 0)

    def features(self, sequence: str) -> QueryFeatures:
        """Of a sequence that is one window."""
        (window,) = self.predict(sequence).windows
        return window.features

    def shared_levels(self, query: str, templates: Iterable[str]) -> Ints:
        """The level that each template shares with the query, or SELF."""
        return shared_levels(self.labels, query, templates)

    def select(self, sequence: str, allowed: Ints) -> Selection:
        """The outcome of a search among these templates."""
        prediction = self.predict(sequence)
        return self.run.search(prediction, scan(self.run, prediction, allowed), allowed)

    def search(self, sequence: str, allowed: Ints) -> tuple[Hit, ...]:
        """Its reported hits."""
        return self.select(sequence, allowed).hits

    def align(self, sequence: str, template: Chain) -> Hit:
        """As `discover align`."""
        return align(sequence, template, self.options)

    def nearest(self, length: int, count: int) -> list[int]:
        """The templates closest to this length."""
        return np.argsort(np.abs(self.library.lengths - length), kind="stable")[:count].tolist()

    def allowed(self, query: str, excluded_from: int) -> Ints:
        """The templates that are further from the query than this level."""
        return np.flatnonzero(self.shared_levels(query, self.library.names) < excluded_from)
