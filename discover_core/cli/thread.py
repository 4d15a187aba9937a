"""`discover thread`."""

import logging
from argparse import Namespace
from collections import Counter
from pathlib import Path

import discover_core as api
from discover_core.cli.arguments import (
    Commands,
    building,
    command,
    method,
    options_of,
    resources,
    searching,
    supplying,
)

log = logging.getLogger(__name__)


def thread(arguments: Namespace) -> int:
    """Find each sequence's templates, align it to them and build a model."""
    rows = api.thread_to_folder(arguments.queries, arguments.out, options_of(arguments), overwrite=arguments.overwrite)
    statuses = Counter(row["status"] for row in rows)
    log.info(
        "Wrote summary.tsv, domains.tsv and report.html in %s: %s",
        arguments.out,
        ", ".join(f"{n} {status}" for status, n in statuses.items()),
    )
    return int("error" in statuses)


def register(group: Commands) -> None:
    """Add these commands."""
    parser = command(group, "thread", thread, searching, supplying, method, building, resources)
    parser.add_argument(
        "queries", type=Path, metavar="QUERIES.fasta", help="sequences, or one query's alignment (A3M, Stockholm)"
    )
    parser.add_argument("-o", "--out", type=Path, required=True, help="the output folder")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace these queries' earlier results; files that you changed are kept under another name",
    )
    parser.add_argument("--no-model", dest="model", action="store_false", help="stop at the alignments")
