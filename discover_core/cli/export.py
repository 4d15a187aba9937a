"""`discover export`."""

import logging
from argparse import Namespace
from pathlib import Path

import discover_core as api
from discover_core.cli.arguments import Commands, command
from discover_core.report.export import FORMATS

log = logging.getLogger(__name__)


def export(arguments: Namespace) -> None:
    """Write a finished run's alignments in another format, or its templates for a folding network."""
    chosen = {key: getattr(arguments, key) for key in ("top", "min_probability", "max_evalue", "library")}
    count = api.export(arguments.folder, arguments.format, arguments.out, **chosen)
    log.info("Wrote %d queries to %s", count, arguments.out)


def register(group: Commands) -> None:
    """Add these commands."""
    parser = command(group, "export", export)
    parser.add_argument("folder", type=Path, metavar="RUN", help="what `discover thread` wrote")
    parser.add_argument("--format", choices=FORMATS, required=True)
    parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--top", type=int, metavar="N", help="default: all hits, and 4 for a folding network")
    parser.add_argument("--min-probability", type=float, metavar="P", help="default: 0, and 0.5 for a folding network")
    parser.add_argument("--max-evalue", type=float, metavar="E", help="default: any")
    parser.add_argument("--library", type=Path, metavar="LIB", help="the run's library, if it has moved")
