"""The commands that the Snakemake rules call."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from discover_core.cli.arguments import Commands, Parser, building, command, method, options_of, resources, searching
from discover_core.formats.targets import read_targets
from discover_core.library.build import write_library
from discover_core.library.starter import read_archive

if TYPE_CHECKING:
    from discover_core.pipeline.stages import Shard


def _sharding(parser: Parser) -> None:
    parser.add_argument("--targets", type=Path, required=True, metavar="SHEET")
    parser.add_argument("--shard", type=int, default=0, help="take every Nth target from this one, counting from 0")
    parser.add_argument("--shards", type=int, default=1, metavar="N")


def _shard(arguments: Namespace) -> "Shard":
    targets = read_targets(arguments.targets)[arguments.shard :: arguments.shards]
    from discover_core.pipeline.stages import Shard
    from discover_core.threader import Threader

    return Shard(targets, Threader(options_of(arguments)))


def starter(arguments: Namespace) -> None:
    """Unpack and index the starter library."""
    options = options_of(arguments)
    write_library(read_archive(), arguments.out, options.models, options.threads)


def features(arguments: Namespace) -> None:
    """Predict the targets' features."""
    _shard(arguments).features(arguments.out)


def shortlist(arguments: Namespace) -> None:
    """Run exclusion and stage 1."""
    _shard(arguments).shortlist(arguments.features, arguments.out)


def rank(arguments: Namespace) -> None:
    """Run stage 2."""
    _shard(arguments).rank(arguments.features, arguments.shortlists, arguments.out)


def build(arguments: Namespace) -> None:
    """Build the models."""
    _shard(arguments).build(arguments.features, arguments.hits, arguments.out)


def evaluate(arguments: Namespace) -> None:
    """Score the results against the natives."""
    from discover_core.pipeline import tables

    tables.evaluate(_shard(arguments), arguments.variant, arguments.hits, arguments.models, arguments.out)


def summarise(arguments: Namespace) -> None:
    """Join the scores, and give each variant's means."""
    from discover_core.pipeline import tables

    tables.summarise(arguments.parts, arguments.scores, arguments.out)


def train(arguments: Namespace) -> None:
    """Run one step of training the weights."""
    from discover_core.training.recipe import Recipe

    recipe = Recipe(arguments.data, arguments.labels, arguments.work, options_of(arguments))
    recipe.run(arguments.step, arguments.steps)


def register(group: Commands) -> None:
    """Add these commands."""
    stages = group.add_parser("stage", help="Run one stage of the Snakemake pipeline.").add_subparsers(
        required=True, metavar="STAGE"
    )
    shared = (_sharding, searching, method, building, resources)
    for run, groups, paths in (
        (starter, (resources,), ()),
        (features, shared, ()),
        (shortlist, shared, ("features",)),
        (rank, shared, ("features", "shortlists")),
        (build, shared, ("features", "hits")),
        (evaluate, shared, ("hits", "models")),
        (summarise, (), ("scores",)),
    ):
        parser = command(stages, run.__name__, run, *groups)
        for name in (*paths, "out"):
            parser.add_argument(f"--{name}", type=Path, required=True)
    stages.choices["evaluate"].add_argument("--variant", required=True)
    stages.choices["summarise"].add_argument("parts", type=Path, nargs="+")

    parser = command(stages, "train", train, resources)
    parser.add_argument("step", choices=("relatives", "embed", "vectors", "pairs", "judge", "ramachandran"))
    parser.add_argument(
        "--steps", type=int, default=0, help="optimiser steps; for the judge, at most this many queries"
    )
    for name in ("data", "labels", "work"):
        parser.add_argument(f"--{name}", type=Path, required=True)
