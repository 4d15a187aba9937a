"""The commands that the Snakemake rules call. Each imports only what it needs, since every job pays for it."""

import json
import shutil
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.cli.arguments import Commands, Parser, building, command, method, options_of, resources, searching
from discover_core.formats.labels import read_labels
from discover_core.library.build import write_library
from discover_core.library.index import Library
from discover_core.library.starter import read_archive
from discover_core.library.store import Structures

if TYPE_CHECKING:
    from discover_core.benchmark.shard import Shard
    from discover_core.benchmark.stages import Stages


def _sharded(parser: Parser) -> None:
    parser.add_argument("--targets", type=Path, required=True, help="what `discover stage targets` wrote")
    parser.add_argument("--subset", action="append", default=[], help="take only the targets of these")


def _compared(parser: Parser) -> None:
    parser.add_argument("parts", type=Path, nargs="+", help="what `discover stage evaluate` wrote")
    parser.add_argument("--variants", type=json.loads, required=True, help="JSON: what each is an ablation of")
    parser.add_argument("--reference", required=True)


def _shard(arguments: Namespace) -> "Shard":
    from discover_core.benchmark.shard import Shard
    from discover_core.benchmark.targets import load_targets

    return Shard(load_targets(arguments.targets, arguments.subset), options_of(arguments).threads)


def _stages(arguments: Namespace) -> "Stages":
    from discover_core.benchmark.stages import Features, Stages
    from discover_core.threader import Threader

    return Stages(_shard(arguments), Threader(options_of(arguments)), Features(arguments.features))


def fetch(arguments: Namespace) -> None:
    """Download the language model, unless it is here."""
    options_of(arguments).bundle.fetch()


def starter(arguments: Namespace) -> None:
    """Unpack and index the starter library."""
    options = options_of(arguments)
    write_library(read_archive(), arguments.out, options.bundle, options.threads)


def targets(arguments: Namespace) -> None:
    """Download a shard's natives, and settle its sequences."""
    from discover_core.benchmark.targets import list_targets, prepare, split_into_shards

    shard = split_into_shards(list_targets(arguments.sources), arguments.shards)[arguments.shard]
    prepare(shard, arguments.library, arguments.downloads, arguments.out)


def exclude(arguments: Namespace) -> None:
    """Settle which templates each target may use."""
    from discover_core.benchmark import exclusion

    exclusion.exclude(_shard(arguments), options_of(arguments), arguments.labels, arguments.blast_evalue, arguments.out)


def features(arguments: Namespace) -> None:
    """Predict the targets' features."""
    _stages(arguments).predict()


def scan(arguments: Namespace) -> None:
    """Run stage 1."""
    _stages(arguments).scan(arguments.excluded, (arguments.part, arguments.parts), arguments.out)


def rank(arguments: Namespace) -> None:
    """Run stage 2."""
    _stages(arguments).rank(arguments.excluded, arguments.scans, arguments.out)


def build(arguments: Namespace) -> None:
    """Build the models."""
    _stages(arguments).build(arguments.hits, arguments.out)


def database(arguments: Namespace) -> None:
    """Write the library in another program's form."""
    from discover_core.benchmark.baselines import make_database

    make_database(arguments.program, arguments.library, options_of(arguments).bundle, arguments.profiles, arguments.out)


def baseline(arguments: Namespace) -> None:
    """Run another method, or read its alignments."""
    from discover_core.benchmark.baselines import Baselines
    from discover_core.benchmark.stages import Features

    library = Library(arguments.library, options_of(arguments).bundle)
    predicted, shortlist = Features(arguments.features), options_of(arguments).resolved_settings().shortlist
    methods = Baselines(_shard(arguments), library, predicted, arguments.source, shortlist, arguments.profiles)
    methods.run(arguments.program, arguments.excluded, arguments.out)


def evaluate(arguments: Namespace) -> None:
    """Score the results against the natives."""
    from discover_core.benchmark.evaluate import Evaluation

    labels = read_labels(arguments.labels) if arguments.labels else {}
    evaluation = Evaluation(Structures(arguments.library), labels, arguments.hits, arguments.models)
    evaluation.run(_shard(arguments), arguments.variant, arguments.out)


def tables(arguments: Namespace) -> None:
    """Write the tables."""
    from discover_core.benchmark.tables import write_tables

    write_tables(arguments.parts, arguments.variants, arguments.reference, arguments.published, arguments.out)


def figures(arguments: Namespace) -> None:
    """Draw the figures."""
    from discover_core.benchmark.figures import write_figures

    write_figures(arguments.parts, arguments.variants, arguments.reference, arguments.out)


def train(arguments: Namespace) -> None:
    """Run one step of training the weights."""
    from discover_core.training.recipe import Recipe

    if arguments.start_from:
        shutil.copytree(arguments.start_from, arguments.weights, copy_function=shutil.copyfile, dirs_exist_ok=True)
    recipe = Recipe(arguments.data, arguments.labels, arguments.work, options_of(arguments))
    recipe.run(arguments.step, arguments.steps)


def register(group: Commands) -> None:
    """Add these commands."""
    stages = group.add_parser("stage", help="Run one stage of the Snakemake pipeline.").add_subparsers(
        required=True, metavar="STAGE"
    )
    shared = (_sharded, searching, method, building, resources)
    for run, groups, paths, optional_paths in (
        (fetch, (resources,), "", ""),
        (starter, (resources,), "out", ""),
        (targets, (), "downloads out", "library"),
        (exclude, shared, "out", "labels"),
        (features, shared, "features", ""),
        (scan, shared, "features excluded out", ""),
        (rank, shared, "features excluded out", ""),
        (build, shared, "features hits out", ""),
        (database, (resources,), "library out", "profiles"),
        (baseline, shared, "features excluded out", "profiles"),
        (evaluate, shared, "models out", "hits labels"),
        (tables, (_compared,), "published out", ""),
        (figures, (_compared,), "out", ""),
        (train, (resources,), "data labels work", "start-from"),
    ):
        parser = command(stages, run.__name__, run, *groups)
        for name in f"{paths} {optional_paths}".split():
            parser.add_argument(f"--{name}", type=Path, required=name in paths.split())
    parsers = stages.choices
    parsers["targets"].add_argument("--sources", type=json.loads, required=True, help="JSON: that part of the config")
    for name in ("--shard", "--shards"):
        parsers["targets"].add_argument(name, type=int, required=True)
    parsers["scan"].add_argument("--part", type=int, default=0, help="of the library, counting from 0")
    parsers["scan"].add_argument("--parts", type=int, default=1)
    parsers["rank"].add_argument("--scans", type=Path, nargs="+", required=True)
    parsers["baseline"].add_argument("--source", type=Path, action="append", required=True)
    parsers["exclude"].add_argument("--blast-evalue", type=float)
    parsers["database"].add_argument("--program", choices=("hhsearch", "mmseqs"), required=True)
    parsers["baseline"].add_argument("--program", choices=("hhsearch", "mmseqs", "oracle", "folder"), required=True)
    parsers["evaluate"].add_argument("--variant", required=True)
    parsers["train"].add_argument(
        "step", choices=("relatives", "embed", "vectors", "pairs", "judge", "treecrf", "ramachandran")
    )
    parsers["train"].add_argument(
        "--steps", type=int, default=0, help="optimiser steps; queries for judge; pairs for treecrf"
    )
