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


def model(arguments: Namespace) -> None:
    """Build a model that is held to one structure's conformation."""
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
    pairwise[1].add_argument("-o", "--out", type=Path, help="a .pdb or .cif file (default: PDB on standard output)")

    parser = command(group, "score", score)
    parser.add_argument("built", metavar="MODEL[:CHAIN]")
    parser.add_argument("native", metavar="NATIVE[:CHAIN]")
