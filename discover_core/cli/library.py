"""`discover library`."""

import logging
import sys
from argparse import Namespace
from datetime import date
from pathlib import Path
from typing import Any

import discover_core as api
from discover_core.cli.arguments import (
    Commands,
    Parser,
    command,
    options_of,
    resources,
)
from discover_core.formats.tables import as_text, format_table
from discover_core.library.build import BuildReport
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures

log = logging.getLogger(__name__)


def _tell(report: BuildReport, library: Path, profiles: Path | None = None) -> None:
    given = f", {report.with_profile} with a profile" if profiles else ""
    log.info("%s: %d templates added, %d skipped%s", library, report.added, len(report.skipped), given)
    if report.unsure_residues:
        log.info("Predictions lost %s residues under a pLDDT of 70", f"{report.unsure_residues:,}")


def _annotating(parser: Parser) -> None:
    parser.add_argument("--labels", type=Path, metavar="TABLE", help="SCOPe or CATH labels: the columns id and label")
    parser.add_argument("--profiles", type=Path, metavar="FOLDER", help="profiles or alignments, named after templates")
    parser.add_argument("--predicted", action="store_true", help="all are predictions, with pLDDT for B-factors")


def _annotations(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("labels", "profiles", "predicted")}


def build(arguments: Namespace) -> None:
    """Make a library from PDB and mmCIF files, and from folders and tar archives of them."""
    report = api.build_library(arguments.sources, arguments.out, options_of(arguments), **_annotations(arguments))
    _tell(report, arguments.out, arguments.profiles)


def add(arguments: Namespace) -> int:
    """Add structures to a library."""
    report = api.add_to_library(arguments.library, arguments.sources, options_of(arguments), **_annotations(arguments))
    _tell(report, arguments.library, arguments.profiles)
    return int(not report.added)


def download(arguments: Namespace) -> None:
    """Make a library from SCOPe40, CATH S40 or a list of PDB ids."""
    _tell(api.download_library(arguments.name, arguments.out, options_of(arguments)), arguments.out)


def info(arguments: Namespace) -> None:
    """Describe a library."""
    options = options_of(arguments)
    folder = arguments.library or starter_folder(options.bundle, options.threads)
    library = Structures(folder)
    days = library.released[library.released > 0]
    facts = [
        ("folder", as_text(str(folder))),
        ("format", library.format),
        ("templates", len(library)),
        ("residues", library.lengths.sum()),
        ("dated", len(days)),
        ("newest", date.fromordinal(days.max()) if len(days) else ""),
        *(("weights", index.name.removeprefix("index-")) for index in sorted(folder.glob("index-*"))),
        ("skipped", len(library.skipped)),
        *(("skipped_entry", as_text(reason)) for reason in library.skipped),
    ]
    sys.stdout.write(format_table(["key", "value"], ({"key": key, "value": value} for key, value in facts)))


def register(group: Commands) -> None:
    """Add these commands."""
    library = group.add_parser("library", help="Make, download, extend or describe a template library.").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = command(library, "build", build, _annotating, resources)
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")
    parser = command(library, "add", add, _annotating, resources)
    parser.add_argument("library", type=Path, metavar="LIB")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser = command(library, "download", download, resources)
    parser.add_argument("name", metavar="scope40|cath40|IDS.txt")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")
    command(library, "info", info).add_argument(
        "library", type=Path, nargs="?", metavar="LIB", help="default: the starter library"
    )
