"""`discover align` and `discover score`."""

import logging
import sys
from argparse import Namespace
from pathlib import Path

import discover_core as api
from discover_core.cli.arguments import Commands, command, method, options_of, resources, supplying
from discover_core.formats.fasta import format_alignment, read_query
from discover_core.formats.tables import format_table

log = logging.getLogger(__name__)


def align(arguments: Namespace) -> None:
    """Align a sequence to one structure, as two-row aligned FASTA."""
    query = read_query(arguments.query)
    hit = api.align(query, arguments.structure, options_of(arguments))
    log.info("%s: probability %.3f, expected TM-score %.2f", hit.template.name, hit.probability, hit.expected_tm)
    sys.stdout.write(format_alignment(query.name, hit.template.name, hit.alignment))


def score(arguments: Namespace) -> None:
    """Compare a model with its native structure or a homologue's: TM-score, GDT-TS, lDDT and RMSD."""
    scores = api.score(arguments.built, arguments.native, homologue=arguments.homologue)._asdict()
    cells = {key: f"{value:.4f}" if isinstance(value, float) else value for key, value in scores.items()}
    sys.stdout.write(format_table(list(cells), [cells]))


def register(group: Commands) -> None:
    """Add these commands."""
    parser = command(group, "align", align, supplying, method, resources)
    parser.add_argument("query", type=Path, metavar="QUERY.fasta")
    parser.add_argument("structure", metavar="STRUCTURE[:CHAIN]")

    parser = command(group, "score", score)
    parser.add_argument("built", metavar="MODEL[:CHAIN]")
    parser.add_argument("native", metavar="NATIVE[:CHAIN]")
    parser.add_argument("--homologue", action="store_true", help="they are different proteins: pair them by structure")
