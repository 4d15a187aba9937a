"""`discover align`, `model` and `score`."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import discover_core as api
from discover_core.cli.arguments import (
    Commands,
    building,
    command,
    method,
    options_of,
    resources,
    supplying,
)
from discover_core.errors import DiscoverError
from discover_core.formats.fasta import format_alignment, read_query
from discover_core.formats.files import plain_suffix, write_text
from discover_core.formats.model import format_mmcif, format_pdb
from discover_core.formats.structure import MMCIF_SUFFIXES
from discover_core.formats.tables import format_table

log = logging.getLogger(__name__)


def align(arguments: Namespace) -> None:
    """Align a sequence to one structure, as two-row aligned FASTA."""
    query = read_query(arguments.query)
    hit = api.align(query.sequence, arguments.structure, options_of(arguments))
    log.info("%s: probability %.3f, expected TM-score %.2f", hit.template.name, hit.probability, hit.expected_tm)
    sys.stdout.write(format_alignment(query.name, hit.template.name, hit.alignment))


def _check_output(arguments: Namespace) -> None:
    """Refuse to write over a file, unless asked to, and over an input even then."""
    out, structure = arguments.out, arguments.structure
    inputs = [arguments.query, structure, structure.rpartition(":")[0], arguments.alignment]
    for path in (*inputs, *options_of(arguments).supplied.values()):
        if path and out.exists() and Path(path).exists() and out.samefile(path):
            raise DiscoverError(f"{out} is an input of this command. Give -o another name.")
    if out.is_dir() or (out.exists() and not arguments.overwrite):
        raise DiscoverError(
            f"{out} exists already. Give -o another name{'' if out.is_dir() else ', or add --overwrite'}."
        )


def model(arguments: Namespace) -> None:
    """Build a model that is held to one structure's conformation."""
    if arguments.out:
        _check_output(arguments)
    built = api.model(
        read_query(arguments.query).sequence, arguments.structure, arguments.alignment, options_of(arguments)
    )
    if arguments.out:
        write_text(
            arguments.out, (format_mmcif if plain_suffix(arguments.out) in MMCIF_SUFFIXES else format_pdb)(built)
        )
    else:
        sys.stdout.write(format_pdb(built))


def score(arguments: Namespace) -> None:
    """Compare a model with the native structure: TM-score, GDT-TS, lDDT and RMSD."""
    scores = api.score(arguments.built, arguments.native)._asdict()
    sys.stdout.write(
        format_table(list(scores), [{k: f"{v:.4f}" if isinstance(v, float) else v for k, v in scores.items()}])
    )


def register(group: Commands) -> None:
    """Add these commands."""
    pairwise = (
        command(group, "align", align, supplying, method, resources),
        command(group, "model", model, supplying, method, building, resources),
    )
    for parser in pairwise:
        parser.add_argument("query", type=Path, metavar="QUERY.fasta")
        parser.add_argument("structure", metavar="STRUCTURE[:CHAIN]")
    pairwise[1].add_argument("--alignment", type=Path, metavar="FILE", help="two-row aligned FASTA, query first")
    pairwise[1].add_argument(
        "-o", "--out", type=Path, help="a .pdb or .cif file, perhaps with .gz (default: PDB on standard output)"
    )
    pairwise[1].add_argument("--overwrite", action="store_true", help="replace that file if it exists")

    parser = command(group, "score", score)
    parser.add_argument("built", metavar="MODEL[:CHAIN]")
    parser.add_argument("native", metavar="NATIVE[:CHAIN]")
