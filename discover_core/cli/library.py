"""`discover library`."""

import logging
import re
import sys
from argparse import ArgumentTypeError, Namespace
from datetime import date
from pathlib import Path
from typing import Any

from discover_core.api import libraries as api
from discover_core.cli.arguments import (
    Commands,
    Parser,
    command,
    options_of,
    resources,
)
from discover_core.formats.tables import as_text, format_table
from discover_core.library.build import BuildReport
from discover_core.library.clusters import IDENTITIES
from discover_core.library.named import IDENTITY, NAMES, cached_folder
from discover_core.library.starter import starter_folder
from discover_core.library.store import Structures

log = logging.getLogger(__name__)


def _tell(report: BuildReport, library: Path, profiles: Path | None = None) -> None:
    given = f", {report.with_profile} with a profile" if profiles else ""
    log.info("%s: %d templates added, %d skipped%s", library, report.added, len(report.skipped), given)
    if report.unsure_residues:
        log.info("Predictions lost %s residues under a pLDDT of 70", f"{report.unsure_residues:,}")


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise ArgumentTypeError(f"{text!r} is not of the form 2/10")
    return int(found[1]), int(found[2])


def _labelling(parser: Parser) -> None:
    parser.add_argument("--labels", type=Path, metavar="TABLE", help="SCOPe or CATH labels: the columns id and label")
    parser.add_argument(
        "--names", type=Path, metavar="TABLE", help="cath-names, dir.des, or the columns label and name"
    )


def _writing(parser: Parser) -> None:
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="LIB")


def _annotating(parser: Parser) -> None:
    _labelling(parser)
    parser.add_argument("--profiles", type=Path, metavar="FOLDER", help="profiles or alignments, named after templates")
    parser.add_argument("--predicted", action="store_true", help="all are predictions, with pLDDT for B-factors")


def _annotations(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("labels", "names", "profiles", "predicted")}


def build(arguments: Namespace) -> None:
    """Make a library from structure files: alone, or in folders, tar archives, Foldcomp databases or lists of paths."""
    report = api.build_library(
        arguments.sources, arguments.out, options_of(arguments), arguments.shard, **_annotations(arguments)
    )
    _tell(report, arguments.out, arguments.profiles)


def add(arguments: Namespace) -> int:
    """Add structures to a library."""
    report = api.add_to_library(arguments.library, arguments.sources, options_of(arguments), **_annotations(arguments))
    _tell(report, arguments.library, arguments.profiles)
    return int(not report.added)


def annotate(arguments: Namespace) -> None:
    """Add labels and names to a library from tables."""
    count = api.annotate_library(arguments.library, arguments.labels, arguments.names)
    log.info("%s: %d templates annotated", arguments.library, count)


def merge(arguments: Namespace) -> None:
    """Make one library of several, such as the shards of a large one."""
    options = options_of(arguments)
    _tell(
        api.merge_libraries(arguments.libraries, arguments.out, options, arguments.labels, arguments.names),
        arguments.out,
    )


def download(arguments: Namespace) -> None:
    """Make a library from CATH, SCOPe, the clustered PDB, AlphaFold DB or a list of PDB ids."""
    _tell(api.download_library(arguments.name, arguments.out, options_of(arguments), arguments.identity), arguments.out)


def update(arguments: Namespace) -> None:
    """Bring a pdb library up to date: fetch what is new, and retire what is obsolete or outdone."""
    report = api.update_library(arguments.library, options_of(arguments))
    counts = (report.added, report.retired, len(report.skipped))
    log.info("%s: %d templates added, %d retired, %d skipped", arguments.library, *counts)


def info(arguments: Namespace) -> None:
    """Describe a library."""
    options = options_of(arguments)
    folder = cached_folder(arguments.library) if arguments.library else starter_folder(options.bundle, options.threads)
    library = Structures(folder)
    source = library.columns.manifest.get("source", {})
    days = library.released[library.released > 0]
    facts = [
        ("folder", as_text(str(folder))),
        ("format", library.format),
        ("templates", len(library)),
        ("residues", library.lengths.sum()),
        ("dated", len(days)),
        ("newest", date.fromordinal(days.max()) if len(days) else ""),
        *((f"source_{key}", source[key]) for key in ("name", "fetched", "identity", "before") if source.get(key)),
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
    parser = command(library, "build", build, _writing, _annotating, resources)
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    parser.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="take one share, for a later merge")
    parser = command(library, "add", add, _annotating, resources)
    parser.add_argument("library", type=Path, metavar="LIB")
    parser.add_argument("sources", type=Path, nargs="+", metavar="SOURCE")
    command(library, "annotate", annotate, _labelling).add_argument("library", type=Path, metavar="LIB")
    parser = command(library, "merge", merge, _writing, _labelling, resources)
    parser.add_argument("libraries", type=Path, nargs="+", metavar="LIB")
    parser = command(library, "download", download, _writing, resources)
    parser.add_argument("name", metavar="NAME", help=f"{', '.join(NAMES)}, or a file of PDB ids")
    parser.add_argument("--identity", type=int, choices=IDENTITIES, help=f"of pdb's clusters (default: {IDENTITY})")
    parser.add_argument(
        "--before", type=date.fromisoformat, metavar="DATE", help="choose pdb's chains among those released before"
    )
    command(library, "update", update, resources).add_argument("library", type=Path, metavar="LIB")
    command(library, "info", info).add_argument(
        "library", type=Path, nargs="?", metavar="LIB", help="default: the starter library"
    )
